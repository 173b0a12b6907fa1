#pragma once

#include <boost/intrusive/list.hpp>
#include <map>
#include <memory>

#include "soft_adapter/completion_queue.h"
#include "soft_adapter/work_queue.h"

namespace dapple::soft {

// Whoever may have to wait in line for a receive. It leaves the line when destroyed.
class ReceiveWaiter : public boost::intrusive::list_base_hook<
                          boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    virtual void on_receive_posted() noexcept = 0;

protected:
    ~ReceiveWaiter() = default;
};

class SharedReceiveQueue final : public adapter::SharedReceiveQueue {
public:
    SharedReceiveQueue(Engine& engine, adapter::QueueShape shape,
                       adapter::SharedReceiveObserver& observer);

    std::uint32_t segments() const noexcept { return segments_; }

    // Room in a completion queue, which all the queue pairs that report there share.
    std::shared_ptr<CompletionQueue::Reservation> reserve_in(adapter::CompletionQueue* queue);

    // Moves the oldest receive to a queue pair's own queue. If there is none, the waiter hears
    // when its turn comes.
    bool draw(ReceiveWaiter& waiter, WorkQueue<adapter::Receive>& into) noexcept;

    DAT_RETURN post(const adapter::Receive& receive) noexcept override;
    Load load() noexcept override { return {receives_.size(), quota_.used}; }
    void resize(std::uint32_t depth) override;
    void set_low_watermark(std::uint32_t level) override { low_watermark_ = level; }

private:
    BiasedMutex& mutex_;
    adapter::SharedReceiveObserver& observer_;
    std::uint32_t segments_;
    std::uint32_t low_watermark_ = 0;
    Quota quota_;
    WorkQueue<adapter::Receive> receives_;
    std::map<adapter::CompletionQueue*, std::weak_ptr<CompletionQueue::Reservation>> reservations_;
    boost::intrusive::list<ReceiveWaiter, boost::intrusive::constant_time_size<false>> starved_;
};

}  // namespace dapple::soft
