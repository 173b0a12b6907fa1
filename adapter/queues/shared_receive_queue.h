#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "adapter/queues/completion_queue.h"

namespace dapple::queues {

// The accounts of a shared receive queue, under its domain's lock. A transport adds the WQEs.
class alignas(kCacheLinePair) SharedReceiveQueue : public adapter::SharedReceiveQueue {
public:
    DomainMember& domain() noexcept { return domain_; }
    std::uint32_t segments() const noexcept { return segments_; }

    // Room in a completion queue, which all the queue pairs that report there share. It needs the
    // control lock, and a tie between the two.
    std::shared_ptr<CompletionQueue::Reservation> reserve_in(CompletionQueue& queue);

    Load load() noexcept final;
    void resize(std::uint32_t depth) final;
    void set_low_watermark(std::uint32_t level) final;

protected:
    static constexpr DAT_RETURN kFull = failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_SRQ);

    SharedReceiveQueue(DomainPool& domains, adapter::QueueShape shape,
                       adapter::SharedReceiveObserver& observer)
        : credits_{.limit = shape.depth},
          domain_(domains),
          segments_(shape.segments),
          observer_(observer) {}

    // Brings in draws that nobody has seen yet.
    virtual void catch_up() noexcept {}
    // Makes room for that many WQEs. A failure changes nothing.
    virtual void resize_storage(std::uint32_t depth) = 0;

    std::uint32_t depth() const noexcept { return credits_.limit; }
    std::uint32_t available() const noexcept { return available_; }

    // Counts a post. False if the queue is full.
    bool admit() noexcept {
        if (credits_.are_spent()) return false;
        ++credits_.used;
        ++available_;
        return true;
    }

    // A queue pair has taken a receive, and its credit with it.
    void count_draw() noexcept {
        if (--available_ >= low_watermark_) [[likely]] {
            return;
        }
        low_watermark_ = 0;
        observer_.on_low_watermark();
    }

private:
    Credits credits_;
    DomainMember domain_;
    std::uint32_t segments_;
    std::uint32_t available_ = 0;
    std::uint32_t low_watermark_ = 0;
    adapter::SharedReceiveObserver& observer_;
    std::map<CompletionQueue*, std::weak_ptr<CompletionQueue::Reservation>> reservations_;
};

}  // namespace dapple::queues
