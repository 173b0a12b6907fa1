#pragma once

#include <memory>

#include "adapter/queues.h"
#include "dapl/core/counters.h"
#include "dapl/core/object.h"
#include "dapl/events/cno_link.h"
#include "dapl/events/event_queue.h"
#include "dapl/events/waiter.h"

namespace dapple {

// An event dispatcher: a queue, and the waiter and the CNO that hear of its arrivals. Posting,
// dequeuing and waiting are in dapl/data_path/.
class Evd final : public Pooled<Evd, Kind::evd>, adapter::CompletionObserver {
public:
    static constexpr DAT_COUNT kMaxLength = EventQueue::Ring::kMaxCapacity;

    // Throws unless an EVD can be that long. The length is argument 2 of every call that takes one.
    static void require_length(DAT_COUNT length);

    // Finds an EVD that takes `stream`. A null handle gives null.
    static Evd* null_or_require_for(const Ia& owner, DAT_EVD_HANDLE handle, DAT_EVD_FLAGS stream,
                                    DAT_RETURN_SUBTYPE subtype);

    Evd(Ia& owner, DAT_COUNT length, DAT_EVD_FLAGS flags, Cno* cno = nullptr);
    ~Evd() override;

    bool takes(DAT_EVD_FLAGS stream) const noexcept { return (flags_ & stream) != 0; }
    // No other EVD of this process ever has the same.
    std::uint64_t serial() const noexcept { return serial_; }
    DAT_EVD_PARAM parameters() const noexcept;

    EventQueue& queue() noexcept { return queue_; }
    Waiter& waiter() noexcept { return waiter_; }
    CnoLink& cno_link() noexcept { return cno_link_; }
    const Detours& detours() const noexcept { return detours_; }
    const Listeners& listeners() const noexcept { return listeners_; }
    adapter::CompletionQueue* completions() const noexcept { return queue_.completions(); }

    // Tells the sleeper of an arrival, or failing that the CNO.
    void notify(CnoLink::AgentCall where) noexcept;

    // For the provider's own events. With a completion queue they need the control lock.
    void make_room() { queue_.make_room(); }
    void deliver(const Event& event) noexcept;

    void abort_waiters() noexcept { waiter_.abort(); }
    void await_no_waiters() const noexcept { waiter_.await_departure(); }

    alignas(kCacheLinePair) EvdCounters counters;

private:
    std::unique_ptr<adapter::CompletionQueue> create_completions(DAT_COUNT length);
    bool on_completion() noexcept override;

    // What posters read.
    alignas(kCacheLinePair) const DAT_EVD_FLAGS flags_;
    const std::uint64_t serial_;
    Listeners listeners_;

    // What every wait writes.
    alignas(kCacheLinePair) Detours detours_;
    Waiter waiter_{detours_, listeners_};

    EventQueue queue_;
    CnoLink cno_link_{*this, queue_, waiter_, detours_, listeners_};
};

}  // namespace dapple
