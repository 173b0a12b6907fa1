#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "adapter/queues.h"
#include "base/fifo.h"
#include "dapl/core/ia.h"
#include "dapl/events/detours.h"
#include "dapl/events/event.h"
#include "ring_buffer/ring.h"

namespace dapple {

// Where an EVD's events wait: a lock-free ring, plus the adapter's completion queue if it takes
// DTOs.
//
// Only software events are ever refused. Completions wait in the adapter. The provider's other
// events are held under a leaf lock: on a DTO EVD always, with a marker in the completion queue
// that keeps each in its place among the completions, and on any other while the ring is full.
class EventQueue : NonMovable {
public:
    using Ring = ring_buffer::Ring<Event>;

    // `completions` may be null.
    EventQueue(const Object& evd, Detours& detours, std::size_t length, bool takes_software_events,
               std::unique_ptr<adapter::CompletionQueue> completions);

    Ring& ring() noexcept { return ring_; }
    std::size_t capacity() const noexcept { return ring_.capacity(); }
    adapter::CompletionQueue* completions() const noexcept { return completions_.get(); }

    // Polls the completion queue, so the caller holds no lock.
    std::size_t pending() noexcept;
    // Leaves completions out.
    bool is_full() const noexcept {
        return spilled_.load() + ring_.least_size() >= ring_.capacity();
    }

    // For a dequeue that meets Detours::kHeldEvents.
    [[gnu::cold]] void refill_ring() noexcept;
    // The event that the marker just polled stands for.
    [[gnu::cold]] Event take_marked() noexcept;
    // Reports the overflow when the ring has refused a software event.
    [[gnu::cold]] void note_refusal() noexcept;

    // With a completion queue, the rest need the control lock.

    // Sets memory aside for the start and the end of a connection on each of the EVD's users, since
    // neither event has a call that could fail instead.
    void make_room();
    // Queues one of the provider's events. True if the caller must notify the listeners, which the
    // completion queue does otherwise.
    [[nodiscard]] bool deliver(const Event& event) noexcept;
    // `completions` were pending a moment ago. It always needs the control lock.
    void resize(std::size_t length, std::size_t completions);
    void close_completions() noexcept { completions_.reset(); }

private:
    static constexpr std::uint64_t kNeverReported = ~std::uint64_t{0};

    using Lock = std::unique_lock<std::mutex>;
    void make_room(Lock& lock);
    std::size_t hold(const Event& event) noexcept;
    void move_held_to_ring(const Lock& lock) noexcept;
    void report_overflow() noexcept;

    // Read by the data path, and seldom written.
    std::unique_ptr<adapter::CompletionQueue> completions_;
    const Object& evd_;
    Detours& detours_;
    const bool takes_software_events_;
    // How many are held for want of room in the ring. Sequentially consistent, as is a push on the
    // ring, since a sleeper's last look must see either.
    std::atomic<std::size_t> spilled_ = 0;

    Ring ring_;

    std::atomic<std::uint64_t> overflow_reported_at_ = kNeverReported;
    std::atomic<bool> refilling_ = false;
    std::mutex mutex_;  // a leaf lock, for what follows
    Fifo<Event> held_;
    std::size_t room_ = 0;  // for more of them, with their markers
};

}  // namespace dapple
