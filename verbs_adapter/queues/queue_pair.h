#pragma once

#include <memory>
#include <optional>

#include "adapter/queues.h"
#include "verbs_adapter/connection_manager.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/queues/health.h"
#include "verbs_adapter/queues/receive_queue.h"
#include "verbs_adapter/queues/send_queue.h"
#include "verbs_adapter/queues/shared_queue.h"

namespace dapple::verbs {

// What connected and datagram queue pairs have in common: the work queues, and the life of the
// hardware queue pair behind them.
class QueuePair : public adapter::QueuePair, AsyncTarget {
public:
    // How much of a queue the device can hold. The rest waits in software.
    static std::uint32_t widest_window(const Device& device) noexcept;

    DAT_RETURN post(const adapter::Request& request) noexcept final {
        return requests_.post(request);
    }
    DAT_RETURN post(const adapter::Receive& receive) noexcept final {
        return receives_.post(receive);
    }
    adapter::RemoteKey bind(const adapter::Bind& bind) final { return requests_.bind(bind); }
    void adopt_receives(adapter::QueuePair& other) final;
    Load load() noexcept final;

protected:
    // Both completion queues in `config` are set.
    QueuePair(Device& device, const adapter::QueuePairConfig& config);

    // Runs on the service thread whenever `health_` or `faulted_` may have changed.
    virtual void review() noexcept = 0;

    void create_hardware();
    // For an attempt that never connected. The receives stay posted.
    void discard_hardware() noexcept;

    // Lets the completions of receives through.
    void open_receives() noexcept;

    // A close is these two. Afterwards all work has its completion, and later work is flushed.
    void stop_posting() noexcept;
    void finish_work() noexcept;

    Device& device_;
    const adapter::QueuePairConfig config_;
    Health health_;
    SendQueue requests_;
    ReceiveQueue receives_;  // of depth 0 if there is a shared queue
    std::shared_ptr<ibv_qp> hardware_;
    bool faulted_ = false;  // the device said so in an event

private:
    void on_report() noexcept;
    void on_async_event(ibv_event_type event) noexcept final;
    void await_flush() noexcept;
    void release_hardware() noexcept;

    std::optional<SharedQueue::Member> shared_;
    bool has_drawn_last_ = false;  // from the shared queue
};

}  // namespace dapple::verbs
