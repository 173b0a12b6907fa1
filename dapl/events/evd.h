#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "adapter/queues.h"
#include "base/fifo.h"
#include "dapl/core/counters.h"
#include "dapl/core/object.h"
#include "dapl/events/cno.h"
#include "dapl/events/event.h"
#include "dapl/events/sleepers.h"
#include "ring_buffer/ring.h"

namespace dapple {

// INTERIM: an EP that checks its watermarks whenever a completion comes.
class ArrivalWatcher {
public:
    // False to watch no longer.
    virtual bool check_watermarks() noexcept = 0;

protected:
    ~ArrivalWatcher() = default;
};

// An event dispatcher: a lock-free ring, plus the adapter's completion queue if it takes DTOs.
//
// Only software events are ever refused. Completions wait in the adapter. The provider's other
// events wait in `held_`: on a DTO EVD always, with a marker in the completion queue that keeps
// each in its place among the completions, and on any other while the ring is full.
class Evd final : public Pooled<Evd, Kind::evd>, adapter::CompletionObserver {
public:
    static constexpr DAT_COUNT kMaxLength = ring_buffer::Ring<Event>::kMaxCapacity;

    // Throws unless an EVD can be that long. The length is argument 2 of every call that takes one.
    static void require_length(DAT_COUNT length);

    // Finds an EVD that takes `stream`. A null handle gives null.
    static Evd* null_or_require_for(const Ia& owner, DAT_EVD_HANDLE handle, DAT_EVD_FLAGS stream,
                                    DAT_RETURN_SUBTYPE subtype);

    Evd(Ia& owner, DAT_COUNT length, DAT_EVD_FLAGS flags, Cno* cno = nullptr);
    ~Evd() override;

    // The data path, in evd_data_path.cc. Call these without the mutex.
    DAT_RETURN post_software_event(const DAT_EVENT& event) noexcept;
    DAT_RETURN dequeue(DAT_EVENT& out) noexcept;
    DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& out, DAT_COUNT& remaining);
    std::size_t pending() noexcept;
    bool is_full() const noexcept { return ring_.size() >= ring_.capacity(); }
    void await_no_waiters() const noexcept { sleepers_.await_none(); }

    // Sets memory aside for the start and the end of a connection on each of its users, since
    // neither event has a call that could fail instead.
    void make_room();
    // Queues one of the provider's events.
    void deliver(const Event& event) noexcept;

    // `completions` were pending a moment ago.
    void resize(DAT_COUNT length, std::size_t completions);
    void set_cno(Cno* cno);
    void set_enabled(bool enabled) noexcept;
    void set_waitable(bool waitable) noexcept;
    void abort_waiters() noexcept { sleepers_.abort(); }

    // For the CNO.
    void clear_trigger() noexcept;
    void update_listening() noexcept;

    // Has the EP check its watermarks whenever a completion comes, or no longer.
    void watch(ArrivalWatcher& ep);
    void unwatch(ArrivalWatcher& ep) noexcept { std::erase(watching_, &ep); }

    DAT_EVD_PARAM parameters() const noexcept;
    adapter::CompletionQueue* completions() const noexcept { return completions_.get(); }
    bool takes(DAT_EVD_FLAGS stream) const noexcept { return (flags_ & stream) != 0; }
    // No other EVD of this process ever has the same.
    std::uint64_t serial() const noexcept { return serial_; }

    alignas(kCacheLinePair) EvdCounters counters;

private:
    // Where events can be. An EVD that takes DTOs has only software events in its ring.
    enum class Source : std::uint8_t { ring, completions, both };

    static constexpr std::size_t kNothing = 0;

    template <Source kSource>
    DAT_RETURN dequeue_from(DAT_EVENT& out) noexcept;
    DAT_RETURN dequeue_software_event(DAT_EVENT& out) noexcept;

    // Returns kNothing, or 1 plus the number of completions known to remain.
    template <Source kSource>
    std::size_t take(DAT_EVENT& out) noexcept;
    bool take_from_ring(DAT_EVENT& out) noexcept;
    std::size_t take_completion(DAT_EVENT& out) noexcept;
    std::size_t take_when(std::size_t threshold, DAT_EVENT& out) noexcept;
    void expand_software_event(const Event& event, DAT_EVENT& out) noexcept;
    void expand(const adapter::Completion& completion, DAT_EVENT& out) noexcept;
    DAT_RETURN await(const Sleepers::Visit& visit, DAT_TIMEOUT timeout, std::size_t threshold,
                     DAT_EVENT& out, std::size_t& found);
    bool sleep(const Sleepers::Visit& visit, Deadline deadline, std::size_t threshold,
               std::uint32_t interruptions);
    void end_wait() noexcept;

    // These take the mutex, so the data path calls them only when a flag tells it to.
    [[gnu::cold]] void expand_provider_event(Event event, DAT_EVENT& out) noexcept;
    [[gnu::cold]] void take_marked(DAT_EVENT& out) noexcept;
    [[gnu::cold]] void refill_ring() noexcept;
    [[gnu::cold]] void match_trigger_to_events() noexcept;
    [[gnu::cold]] DAT_RETURN refuse_software_event() noexcept;
    [[gnu::noinline]] void announce() noexcept;

    // True if that makes the CNO's agent due.
    [[nodiscard]] bool notify() noexcept;
    void notify_later() noexcept;
    void set_trigger() noexcept;
    void move_held_to_ring() noexcept;
    bool wants_cno_trigger() const noexcept;
    void report_overflow() noexcept;
    bool on_completion() noexcept override;

    // Read by the data path, and seldom written.
    alignas(kCacheLinePair) const DAT_EVD_FLAGS flags_;
    std::unique_ptr<adapter::CompletionQueue> completions_;
    Source source_ = Source::ring;
    std::atomic<bool> listening_ = false;  // a sleeper or the CNO wants to hear of an arrival
    std::atomic<bool> has_cno_ = false;
    std::atomic<bool> triggered_ = false;  // in the CNO's list
    std::atomic<bool> waitable_ = true;
    std::atomic<std::size_t> spilled_ = 0;  // held for want of room in the ring
    std::atomic<std::uint32_t> interruptions_ = 0;
    std::atomic<std::uint64_t> overflow_reported_at_ = ~std::uint64_t{0};

    alignas(kCacheLinePair) Sleepers sleepers_;
    std::atomic<bool> waiter_takes_arrivals_ = false;  // and so the CNO is not told of them
    ring_buffer::Ring<Event> ring_;

    Fifo<Event> held_;
    std::size_t room_ = 0;  // for more of them, with their markers
    Use<Cno> cno_;
    bool enabled_ = true;
    bool asleep_ = false;
    std::vector<ArrivalWatcher*> watching_;
    const std::uint64_t serial_;
};

}  // namespace dapple
