#include "dapl/data_path/install.h"
#include "dapl/data_path/transport.h"
#include "verbs_adapter/queues/poll.h"
#include "verbs_adapter/queues/queue_pair.h"

namespace dapple {
namespace {

struct VerbsTransport {
    template <typename Work, typename Accepted>
    static bool try_post(adapter::QueuePair& queue, const Work& work,
                         const Accepted& accepted) noexcept {
        return static_cast<verbs::QueuePair&>(queue).try_post(work, accepted);
    }

    static DAT_RETURN post(adapter::SharedReceiveQueue& queue,
                           const adapter::Receive& work) noexcept {
        return static_cast<verbs::SharedQueue&>(queue).post(work);
    }

    template <typename Take>
    static adapter::Polled try_poll(adapter::CompletionQueue& queue, const Take& take) noexcept {
        return static_cast<verbs::CompletionQueue&>(queue).try_poll(take);
    }
};

}  // namespace

void install_verbs_data_path(DAT_PROVIDER& table) { install_data_path<VerbsTransport>(table); }

}  // namespace dapple
