#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "adapter/queues/completion_queue.h"
#include "adapter/queues/work_queue.h"
#include "base/backoff.h"
#include "base/clock.h"

namespace dapple::queues {

inline constexpr DAT_RETURN kQueueFull = failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);

// No event tells a program that suppressed requests have made room in a full queue, so a post waits
// this long for that.
inline constexpr std::chrono::milliseconds kWaitForRoom{100};

// A queue pair's requests, from the post to the completion, under its domain's lock.
//
// A Wqe has the `cookie`, `length`, `operation` and `flags` of its request, an `owner` for its
// completion, and whatever else its transport needs. Requests end in order, and all that follow a
// failure are flushed.
template <typename Wqe>
class SendQueue : public WorkQueue<Wqe> {
public:
    SendQueue(CompletionQueue& completions, adapter::QueueShape shape)
        : WorkQueue<Wqe>(shape), completions_(completions, shape.depth) {}

    DomainMember& domain() const noexcept { return completions_.queue().domain(); }
    Credits& credits() const noexcept { return completions_.credits(); }

    // Keeps a credit for a request that is posted later, after release_credit().
    void hold_credit() noexcept { ++credits().used; }
    void release_credit() noexcept { --credits().used; }

    // Records a request. The caller has seen that there is a credit for it.
    [[gnu::always_inline]] Wqe& post(const adapter::Request& request, DAT_HANDLE owner) noexcept {
        ++credits().used;
        Wqe& wqe = this->push();
        wqe.owner = owner;
        wqe.cookie = request.cookie;
        wqe.length = request.length;
        wqe.operation = request.operation;
        wqe.flags = request.flags;
        return wqe;
    }

    // The same for one that has none before it and has succeeded already, which needs no record.
    [[gnu::always_inline]] void post_finished(const adapter::Request& request,
                                              DAT_HANDLE owner) noexcept {
        ++credits().used;
        succeed(request, owner);
    }

    [[gnu::always_inline]] void finish_oldest(
        DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS) noexcept {
        const Wqe& wqe = this->front();
        if (status == DAT_DTO_SUCCESS && !has_failed_) [[likely]] {
            succeed(wqe, wqe.owner);
        } else {
            fail(wqe, has_failed_ ? DAT_DTO_ERR_FLUSHED : status);
        }
        this->pop();
        stalled_ = false;
    }

    // The same for a success that is not suppressed and follows no failure, when the completion
    // queue allows_hand_over(). The caller has taken the completion.
    [[gnu::always_inline]] adapter::Completion hand_over_oldest() noexcept {
        const Wqe& wqe = this->front();
        const adapter::Completion completion = success_of(wqe, wqe.owner);
        --credits().used;
        this->pop();
        return completion;
    }

    // For a failure that says nothing of the requests behind it, such as a datagram's.
    void drop_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept {
        finish_oldest(status);
        has_failed_ = false;
    }

    // Ends one that the transport pushed for its own ends, which has no credit and no completion.
    void skip_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept {
        if (status != DAT_DTO_SUCCESS) note_failure(status);
        this->pop();
        stalled_ = false;
    }

    void flush() noexcept {
        while (!this->empty()) finish_oldest(DAT_DTO_ERR_FLUSHED);
    }

    bool has_failed() const noexcept { return has_failed_; }
    // Other than a flush. DAT_DTO_SUCCESS if there has been none.
    DAT_DTO_COMPLETION_STATUS first_failure() const noexcept { return first_failure_; }

    // For a full queue. `poll` brings in what has finished, and `is_success_due` says whether the
    // oldest request can finish with nothing for either program to do. `pause` runs between polls,
    // without the domain's lock. One wait is enough while nothing moves, as when the peer is
    // stopped.
    template <typename Poll, typename IsSuccessDue, typename Pause>
    bool wait_for_credit(const Poll& poll, const IsSuccessDue& is_success_due,
                         const Pause& pause) noexcept {
        std::optional<Deadline> deadline;
        for (Backoff backoff;;) {
            poll();
            if (!credits().are_spent()) return true;
            if (stalled_ || this->empty() || !is_suppressed(this->front()) || !is_success_due()) {
                return false;
            }
            if (!deadline) deadline = Clock::now() + kWaitForRoom;
            stalled_ = Clock::now() >= *deadline;
            domain().unlock();
            pause();
            backoff.pause();
            domain().lock();
        }
    }

    template <typename Work>
    static bool is_suppressed(const Work& work) noexcept {
        return (work.flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0;
    }

private:
    template <typename Work>
    static adapter::Completion success_of(const Work& work, DAT_HANDLE owner) noexcept {
        return {owner, work.cookie, work.length, 0, DAT_DTO_SUCCESS, work.operation};
    }

    template <typename Work>
    [[gnu::always_inline]] void succeed(const Work& work, DAT_HANDLE owner) noexcept {
        if (is_suppressed(work)) {
            --credits().used;
            return;
        }
        completions_.push(success_of(work, owner),
                          (work.flags & DAT_COMPLETION_UNSIGNALLED_FLAG) == 0);
    }

    [[gnu::cold, gnu::noinline]] void fail(const Wqe& wqe,
                                           DAT_DTO_COMPLETION_STATUS status) noexcept {
        note_failure(status);
        completions_.push({wqe.owner, wqe.cookie, 0, 0, status, wqe.operation}, true);
    }

    void note_failure(DAT_DTO_COMPLETION_STATUS status) noexcept {
        if (!has_failed_ && status != DAT_DTO_ERR_FLUSHED) first_failure_ = status;
        has_failed_ = true;
    }

    CompletionQueue::Reservation completions_;
    bool has_failed_ = false;
    bool stalled_ = false;  // a wait for a credit has failed, and nothing has finished since
    DAT_DTO_COMPLETION_STATUS first_failure_ = DAT_DTO_SUCCESS;
};

}  // namespace dapple::queues
