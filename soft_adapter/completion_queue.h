#pragma once

#include <atomic>
#include <vector>

#include "adapter/queues/completion_queue.h"
#include "soft_adapter/progress/scheduler.h"
#include "soft_adapter/progress/yield_policy.h"

namespace dapple::soft {

// A link that can give a poll its next message with no detour through the queue.
class DirectSource {
protected:
    ~DirectSource() = default;
};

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

    // The short path: see dapl/data_path/transport.h. It takes only a completion that is waiting
    // and of a usual kind, and so calls nothing.
    template <typename Take>
    [[gnu::always_inline]] adapter::Polled try_poll(const Take& give) noexcept {
        queues::DomainMember::Shortcut lock(domain());
        if (!lock || empty() || takes_left_ <= 0) return adapter::Polled::declined;
        const adapter::Completion& waiting = oldest();
        const adapter::Operation operation = waiting.operation;
        // Field by field, as they were stored: a wider load would wait for those stores.
        const auto give_as = [&](adapter::Operation known) {
            give(adapter::Completion{waiting.owner, waiting.cookie, waiting.length, 0,
                                     waiting.status, known});
        };
        if (operation == adapter::Operation::send) {
            give_as(adapter::Operation::send);
        } else if (operation == adapter::Operation::receive) {
            give_as(adapter::Operation::receive);
        } else if (operation == adapter::Operation::write) {
            give_as(adapter::Operation::write);
        } else if (is_tagged(operation)) {
            --takes_left_;
            take_tagged(give);
            return adapter::Polled::taken;
        } else {
            return adapter::Polled::declined;
        }
        --takes_left_;
        drop_oldest();
        return adapter::Polled::taken;
    }

    // For a poll that it declined. `Direct` is the class of any DirectSource.
    template <typename Direct, typename Take>
    [[gnu::always_inline]] adapter::Polled poll_further(const Take& give) noexcept {
        {
            queues::DomainMember::Shortcut lock(domain());
            const auto try_latest_source = [&] {
                return latest_source_ != nullptr && empty() &&
                       static_cast<Direct*>(latest_source_)->try_take(give);
            };
            if (lock && takes_left_ > 0 && (try_latest_source() || try_take_tagged(give)))
                [[likely]] {
                --takes_left_;
                yield_policy_.start_over();
                return adapter::Polled::taken;
            }
        }
        adapter::PolledCompletion fresh;
        if (poll(fresh) == 0) return adapter::Polled::empty;
        give(fresh);
        return adapter::Polled::taken;
    }

    // Under the lock. A poll looks first where the last message came from.
    void set_latest_source(DirectSource* source) noexcept { latest_source_ = source; }

    std::size_t poll(adapter::PolledCompletion& out) noexcept override;
    std::size_t pending() noexcept override;
    // Relaxed: it only makes a waiter look at its clock.
    std::uint32_t long_polls() const noexcept override {
        return long_polls_.load(std::memory_order_relaxed);
    }
    void resize(std::size_t /*entries*/) override {}

    // For a post that waits for a credit. Under the lock, drive() polls the queue's own groups.
    void drive(std::uint32_t weight = 1) noexcept;
    // Under the lock. It may be null. Only a caller that will help asks: otherwise a regular
    // pattern of polls could pass over the same group every time.
    PollGroup* next_to_help() noexcept;
    // Without the lock.
    void help(PollGroup* group) noexcept {
        if (group != nullptr && scheduler_.help(*group)) count_long_poll();
    }
    // All three, under the lock.
    void drive_all() noexcept;
    // Under the lock, for a post that has polled the group. It may have left no work for the
    // program's own polls, by which the scheduler would have known of it.
    void count_watch(const PollGroup& group) noexcept;

private:
    struct Source {
        PollGroup* group;
        std::uint32_t feeds;
    };

    template <typename Take>
    [[gnu::always_inline]] bool try_take_tagged(const Take& give) noexcept {
        if (empty() || !is_tagged(oldest().operation)) return false;
        take_tagged(give);
        return true;
    }
    // The slot outlasts the drop, which would otherwise load the queue's ends a second time.
    template <typename Take>
    [[gnu::always_inline]] void take_tagged(const Take& give) noexcept {
        const adapter::Completion& completion = oldest();
        const adapter::Envelope& envelope = oldest_envelope();
        drop_oldest();
        give(completion, envelope);
    }

    void lock_for_poll() noexcept;
    void count_long_poll() noexcept { long_polls_.fetch_add(1, std::memory_order_relaxed); }

    int takes_left_ = Scheduler::kPollsPerReview;  // until they count as polls
    DirectSource* latest_source_ = nullptr;
    Scheduler& scheduler_;
    Scheduler::Pace pace_;
    std::vector<Source> sources_;
    YieldPolicy yield_policy_;
    std::atomic<std::uint32_t> long_polls_ = 0;
    PollGroup* own_group_ = nullptr;
    std::size_t feeds_ = 0;
};

}  // namespace dapple::soft
