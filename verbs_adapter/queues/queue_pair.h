#pragma once

#include <memory>
#include <optional>

#include "adapter/queues.h"
#include "adapter/queues/progress_domain.h"
#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/queues/health.h"
#include "verbs_adapter/queues/receive_queue.h"
#include "verbs_adapter/queues/send_queue.h"
#include "verbs_adapter/queues/shared_queue.h"

namespace dapple::verbs {

// What connected and datagram queue pairs have in common: the work queues, and the life of the
// hardware queue pair behind them. That is made and destroyed outside the domain's lock.
class alignas(kCacheLinePair) QueuePair : public adapter::QueuePair, AsyncTarget {
public:
    DAT_RETURN post(const adapter::Request& request) noexcept final {
        return requests_.post(request);
    }
    DAT_RETURN post(const adapter::Receive& receive) noexcept final {
        return receives_.post(receive);
    }
    // The short paths, as dapl/data_path/transport.h describes them.
    template <typename Accepted>
    bool try_post(const adapter::Request& request, const Accepted& accepted) noexcept {
        return requests_.try_post(request, accepted);
    }
    template <typename Accepted>
    bool try_post(const adapter::Receive& receive, const Accepted& accepted) noexcept {
        return receives_.try_post(receive, accepted);
    }

    // For a lane, under the domain's lock.
    void start(const adapter::Request& request) noexcept { requests_.enqueue(request); }
    void start(const adapter::Receive& receive) noexcept { receives_.enqueue(receive); }

    void await_credit() noexcept final { requests_.await_credit(); }
    adapter::RemoteKey bind(const adapter::Bind& bind) final { return requests_.bind(bind); }
    void adopt_receives(adapter::QueuePair& other) final;
    Load load() noexcept final;
    void set_high_watermark(std::uint32_t level) noexcept final;

protected:
    QueuePair(Device& device, queues::DomainPool& domains, const adapter::QueuePairConfig& config);

    // Runs on the service thread whenever `health_` or `fault_` may have changed.
    virtual void review() noexcept = 0;

    queues::DomainMember& domain() const noexcept { return request_completions_.domain(); }
    // Gives the work queues all the CQEs that have come.
    void catch_up() noexcept;

    void create_hardware();
    // For an attempt that never connected. The receives stay posted.
    void discard_hardware() noexcept;

    // A close is these two. Afterwards all work has its completion, and later work is flushed.
    // The second may give up the control lock, and review() may then run.
    void stop_posting() noexcept;
    void finish_work() noexcept;

    Device& device_;
    const adapter::QueuePairConfig config_;

private:
    // The device wants a CQ even for a queue of depth 0. That uses the other queue's, or this one.
    const std::unique_ptr<CompletionQueue> own_completions_;
    CompletionQueue& request_completions_;
    CompletionQueue& receive_completions_;
    const queues::DomainTie tie_;

protected:
    Health health_;
    SendQueue requests_;
    ReceiveQueue receives_;
    std::shared_ptr<ibv_qp> hardware_;
    std::optional<ibv_event_type> fault_;  // that the device told of

private:
    CompletionQueue& completions_or_other(adapter::CompletionQueue* wanted,
                                          adapter::CompletionQueue* other) const noexcept;
    void on_report() noexcept;
    void on_async_event(ibv_event_type event) noexcept final;
    void await_flush() noexcept;
    bool is_flushed() noexcept;
    void release_hardware() noexcept;

    CompletionQueue::HardwareRoom receive_room_;  // unused if there is a shared queue
    std::optional<SharedQueue::Member> shared_;
    bool has_drawn_last_ = false;  // from the shared queue
};

}  // namespace dapple::verbs
