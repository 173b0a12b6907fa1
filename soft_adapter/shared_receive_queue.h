#pragma once

#include <boost/intrusive/list.hpp>

#include "adapter/queues/receive_queue.h"
#include "adapter/queues/shared_receive_queue.h"

namespace dapple::soft {

using ReceiveQueue = queues::ReceiveQueue<adapter::Receive>;

// Completes the record of a receive, which is filled after its post has returned.
[[gnu::always_inline]] inline void keep_buffer(queues::WorkQueue<adapter::Receive>& queue,
                                               adapter::Receive& wqe,
                                               const adapter::Receive& posted) noexcept {
    wqe.length = posted.length;
    wqe.segments = queue.keep(wqe, posted.segments);
}

// Whoever may have to wait in line for a receive.
class ReceiveWaiter : public boost::intrusive::list_base_hook<
                          boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    virtual void on_receive_posted() noexcept = 0;

protected:
    ~ReceiveWaiter() = default;
};

class SharedReceiveQueue final : public queues::SharedReceiveQueue {
public:
    SharedReceiveQueue(queues::DomainPool& domains, adapter::QueueShape shape,
                       adapter::SharedReceiveObserver& observer)
        : queues::SharedReceiveQueue(domains, shape, observer), receives_(shape) {}

    DAT_RETURN post(const adapter::Receive& receive) noexcept override;

    // Moves the oldest receive to a queue pair's own queue. If there is none, the waiter hears
    // when its turn comes.
    bool draw(ReceiveWaiter& waiter, ReceiveQueue& into) noexcept;

private:
    using Storage = queues::WorkQueue<adapter::Receive>;

    static void store(Storage& storage, const adapter::Receive& receive) noexcept;
    void resize_storage(std::uint32_t depth) override;

    Storage receives_;
    boost::intrusive::list<ReceiveWaiter, boost::intrusive::constant_time_size<false>> starved_;
};

}  // namespace dapple::soft
