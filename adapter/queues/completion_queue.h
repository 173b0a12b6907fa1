#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include "adapter/error.h"
#include "adapter/queues.h"
#include "adapter/queues/progress_domain.h"
#include "base/cpu.h"
#include "base/fifo.h"

namespace dapple::queues {

// A work queue's depth. Work holds a credit from its post until the program takes its completion,
// or until it succeeds without one. That is why a completion queue cannot overflow.
struct alignas(kCacheLinePair) Credits {
    std::uint32_t used = 0;
    std::uint32_t limit = 0;

    bool are_spent() const noexcept { return used >= limit; }
};

// Completions that wait for the program, and the notice that one has come. A transport adds the
// polling. Its domain's lock guards all of it.
class alignas(kCacheLinePair) CompletionQueue : public adapter::CompletionQueue {
public:
    class Reservation;
    class TaggedReservation;

    DomainMember& domain() noexcept { return domain_; }

    void arm() noexcept final;
    void reserve_markers(std::size_t count) final;
    void append_marker() noexcept final;

protected:
    // With no observer, it is never armed.
    CompletionQueue(DomainPool& domains, adapter::CompletionObserver* observer)
        : domain_(domains), observer_(observer) {}

    // Brings in what has finished unseen, which a marker must follow and a notice must not tell of.
    virtual void catch_up() noexcept {}
    // From now on, each completion must be pushed soon after it comes, though nobody polls.
    virtual void on_armed() noexcept {}

    bool is_armed() const noexcept { return armed_; }
    void notify() noexcept { armed_ = observer_->on_completion(); }

    bool empty() const noexcept { return entries_.empty(); }
    std::size_t size() const noexcept { return entries_.size(); }

    // While none waits, a poller may have a completion straight from its work queue's
    // hand_over_oldest(). That notifies nobody, and the queue stays armed.
    bool allows_hand_over() const noexcept { return entries_.empty(); }

    // Takes the oldest, and returns how many there were.
    [[gnu::always_inline]] std::size_t take(adapter::PolledCompletion& out) noexcept {
        const std::size_t at_hand = entries_.size();
        static_cast<adapter::Completion&>(out) = oldest();
        if (is_tagged(out.operation)) [[unlikely]] {
            out.envelope = oldest_envelope();
        }
        drop_oldest();
        return at_hand;
    }
    const adapter::Completion& oldest() noexcept { return entries_.front().completion; }
    [[gnu::always_inline]] void drop_oldest() noexcept {
        --entries_.front().credits->used;
        entries_.pop();
        entries_.rewind_if_empty();
    }

    // If that is tagged.
    const adapter::Envelope& oldest_envelope() noexcept {
        return envelopes_[entries_.slot_at(entries_.front_position())];
    }

private:
    struct Entry {
        adapter::Completion completion;
        Credits* credits;
    };

    void keep_room(std::size_t for_work, std::size_t for_markers);

    DomainMember domain_;
    Fifo<Entry> entries_;
    bool armed_ = false;
    adapter::CompletionObserver* observer_;
    std::size_t room_for_work_ = 0;
    std::size_t room_for_markers_ = 0;
    // One for each slot of `entries_`, once there has been a TaggedReservation.
    CacheAligned<adapter::Envelope> envelopes_;
    std::list<Credits> orphans_;  // of work queues that have gone and left completions here
    Credits unclaimed_;           // takes back those that nobody counts
};

// A work queue's way into a completion queue, where it keeps room for all its credits. Create,
// grow and destroy it under the control lock; it takes the domain's for that.
class CompletionQueue::Reservation : dapple::NonMovable {
public:
    // With credits of its own.
    Reservation(CompletionQueue& queue, std::uint32_t depth);
    // With those of a shared receive queue, which gets back any that are still here at the end.
    Reservation(CompletionQueue& queue, Credits& shared);
    ~Reservation();

    // A failure changes nothing.
    void grow_to(std::uint32_t depth);

    CompletionQueue& queue() const noexcept { return queue_; }
    Credits& credits() const noexcept { return credits_; }

    // Queues a completion, which then holds its work's credit.
    [[gnu::always_inline]] void push(const adapter::Completion& completion,
                                     bool notifies) const noexcept {
        CompletionQueue& queue = queue_;
        queue.entries_.push() = {completion, &credits_};
        if (queue.armed_ && notifies) queue.notify();
    }

private:
    CompletionQueue& queue_;
    std::list<Credits> own_;  // in a list, so that they can be handed over without failing
    Credits& credits_;
    std::uint32_t depth_ = 0;
};

// The same for tagged operations, whose completions have envelopes.
class CompletionQueue::TaggedReservation : dapple::NonMovable {
public:
    TaggedReservation(CompletionQueue& queue, std::uint32_t depth);

    CompletionQueue& queue() const noexcept { return entries_.queue(); }
    Credits& credits() const noexcept { return entries_.credits(); }

    [[gnu::always_inline]] void push(const adapter::Completion& completion,
                                     const adapter::Envelope& envelope) const noexcept {
        const Fifo<Entry>& entries = queue().entries_;
        queue().envelopes_[entries.slot_at(entries.end_position())] = envelope;
        entries_.push(completion, true);
    }

private:
    Reservation entries_;
};

}  // namespace dapple::queues
