#include "dapl/data_path/install.h"
#include "dapl/data_path/transport.h"
#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/lane.h"
#include "soft_adapter/shm/requester.h"
#include "soft_adapter/shm/responder.h"

namespace dapple {
namespace {

// One IA may have links of both kinds. A short send goes straight into a shared-memory ring. Other
// work makes one virtual call, which costs nothing beside a copy or a system call.
struct SoftTransport {
    template <typename Accepted>
    static bool try_post(adapter::QueuePair& queue, const adapter::Request& work,
                         const Accepted& accepted) noexcept {
        return static_cast<soft::ConnectedQueuePair&>(queue).try_post<soft::shm::Requester>(
            work, accepted);
    }

    template <typename Accepted>
    static bool try_post(adapter::QueuePair& queue, const adapter::Receive& work,
                         const Accepted& accepted) noexcept {
        return static_cast<soft::ConnectedQueuePair&>(queue).try_post(work, accepted);
    }

    static adapter::Sent try_send(adapter::Lane& lane, const adapter::MessageHead& head,
                                  std::span<const std::byte> rest) noexcept {
        auto* link = static_cast<soft::shm::Requester*>(static_cast<soft::Lane&>(lane).idle_link());
        return link != nullptr ? link->try_short_send(head, rest) : adapter::Sent::declined;
    }

    static DAT_RETURN post(adapter::SharedReceiveQueue& queue,
                           const adapter::Receive& work) noexcept {
        return static_cast<soft::SharedReceiveQueue&>(queue).post(work);
    }

    template <typename Take>
    static adapter::Polled try_poll(adapter::CompletionQueue& queue, const Take& take) noexcept {
        return static_cast<soft::CompletionQueue&>(queue).try_poll(take);
    }

    template <typename Take>
    static adapter::Polled poll_further(adapter::CompletionQueue& queue,
                                        const Take& take) noexcept {
        return static_cast<soft::CompletionQueue&>(queue).poll_further<soft::shm::Responder>(take);
    }
};

}  // namespace

void install_soft_data_path(DAT_PROVIDER& table) { install_data_path<SoftTransport>(table); }

}  // namespace dapple
