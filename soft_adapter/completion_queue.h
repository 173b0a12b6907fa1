#pragma once

#include <atomic>
#include <vector>

#include "adapter/queues/completion_queue.h"
#include "soft_adapter/progress/scheduler.h"
#include "soft_adapter/progress/yield_policy.h"

namespace dapple::soft {

// In software, whoever polls a completion queue does the work of the links that report to it.
class CompletionQueue final : public queues::CompletionQueue {
public:
    // A queue pair's use of the queue, which then polls that queue pair's group. Create and destroy
    // it under the control lock, while the two are tied.
    class Feed : dapple::NonMovable {
    public:
        Feed(CompletionQueue& queue, PollGroup& group);
        ~Feed();

    private:
        CompletionQueue& queue_;
        PollGroup& group_;
    };

    CompletionQueue(Scheduler& scheduler, adapter::CompletionObserver* observer)
        : queues::CompletionQueue(scheduler.domains(), observer),
          scheduler_(scheduler),
          pace_(scheduler.new_pace()) {}
    ~CompletionQueue() override;

    // The group for a queue pair that reports to these two. It belongs to the one with more users,
    // so that a queue which many share has few groups to poll. It needs the control lock.
    static PollGroup& group_for(CompletionQueue& requests, CompletionQueue& receives);

    // The short path: see dapl/data_path/transport.h.
    template <typename Take>
    [[gnu::always_inline]] adapter::Polled try_poll(const Take& give) noexcept {
        if (adapter::Completion waiting; try_take(waiting) != 0) [[likely]] {
            give(waiting);
        } else if (adapter::Completion fresh; poll_links(fresh) != 0) {
            give(fresh);
        } else {
            return adapter::Polled::empty;
        }
        return adapter::Polled::taken;
    }

    std::size_t poll(adapter::Completion& out) noexcept override {
        const std::size_t found = try_take(out);
        return found != 0 ? found : poll_links(out);
    }
    std::size_t pending() noexcept override;
    // Relaxed: it only makes a waiter look at its clock.
    std::uint32_t long_polls() const noexcept override {
        return long_polls_.load(std::memory_order_relaxed);
    }
    void resize(std::size_t /*entries*/) override {}

    // For a post that waits for a credit. Under the lock, it polls and returns a group to help, or
    // null. Without the lock, help() does that.
    PollGroup* drive(std::uint32_t weight = 1) noexcept;
    void help(PollGroup* group) noexcept {
        if (group != nullptr && scheduler_.help(*group)) count_long_poll();
    }

private:
    struct Source {
        PollGroup* group;
        std::uint32_t feeds;
    };

    [[gnu::always_inline]] std::size_t try_take(adapter::Completion& out) noexcept {
        queues::DomainMember::Shortcut lock(domain());
        return lock && !empty() && --takes_left_ > 0 ? take(out) : 0;
    }
    std::size_t poll_links(adapter::Completion& out) noexcept;
    void lock_for_poll() noexcept;
    void count_long_poll() noexcept { long_polls_.fetch_add(1, std::memory_order_relaxed); }

    int takes_left_ = Scheduler::kPollsPerReview;  // until they count as polls
    Scheduler& scheduler_;
    Scheduler::Pace pace_;
    std::vector<Source> sources_;
    YieldPolicy yield_policy_;
    std::atomic<std::uint32_t> long_polls_ = 0;
    PollGroup* own_group_ = nullptr;
    std::size_t feeds_ = 0;
};

}  // namespace dapple::soft
