#include "dapl/events/event_queue.h"

#include "base/log.h"

// `overflow_reported_at_` is relaxed: it only keeps a report from being repeated.
namespace dapple {
namespace {

// Many programs never read their asynchronous EVD, so it cannot keep everything.
constexpr std::size_t kMostAsyncEventsHeld = 1 << 16;

}  // namespace

EventQueue::EventQueue(const Object& evd, Detours& detours, std::size_t length,
                       bool takes_software_events,
                       std::unique_ptr<adapter::CompletionQueue> completions)
    : completions_(std::move(completions)),
      evd_(evd),
      detours_(detours),
      takes_software_events_(takes_software_events),
      ring_(length) {
    if (completions_) detours.add(Detours::kCompletionQueue);
    if (completions_ && takes_software_events) detours.add(Detours::kBothSources);
}

std::size_t EventQueue::pending() noexcept {
    // Held events move to the ring, so counting them first misses none.
    const std::size_t outside = completions_ ? completions_->pending() : spilled_.load();
    return outside + ring_.size();
}

void EventQueue::resize(std::size_t length, std::size_t completions) {
    const auto require_fit = [](bool fits) {
        if (!fits) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
    };
    require_fit(ring_.least_size() + spilled_.load() + completions <= length);

    // The completion queue goes first. Its size is only a hint, so there is nothing to undo.
    if (completions_ && length != ring_.capacity()) completions_->resize(length);
    require_fit(ring_.resize(length));
    if (spilled_.load() != 0) move_held_to_ring(Lock(mutex_));
}

void EventQueue::make_room() {
    Lock lock(mutex_);
    make_room(lock);
}

void EventQueue::make_room(Lock& lock) {
    const std::size_t wanted = 2 * (std::size_t{evd_.users()} + 1);
    if (room_ >= wanted) return;
    held_.reserve(held_.size() + wanted);
    if (completions_) {
        lock.unlock();  // the control lock keeps other deliveries out
        completions_->reserve_markers(wanted);
        lock.lock();
    }
    room_ = wanted;
}

bool EventQueue::deliver(const Event& event) noexcept {
    if (!completions_ && spilled_.load() == 0 && ring_.push(event)) return true;
    const std::size_t held = hold(event);
    if (held == 0) return false;
    if (completions_) completions_->append_marker();

    // Requests beyond the length are a backlog, not a fault.
    const bool over = completions_ ? held > ring_.capacity() : spilled_.load() != 0;
    if (over && !is_request(event) && !is_async(event)) report_overflow();
    return !completions_;
}

// Returns how many were held with this one, or 0 if it was dropped.
std::size_t EventQueue::hold(const Event& event) noexcept {
    Lock lock(mutex_);
    if (is_async(event) && held_.size() >= kMostAsyncEventsHeld) return 0;
    try {
        make_room(lock);
    } catch (const std::bad_alloc&) {
        if (!lock.owns_lock()) lock.lock();
        if (room_ == 0) {
            log_problem("out of memory: an event was lost");
            return 0;
        }
    }
    --room_;
    held_.push() = event;
    const std::size_t held = held_.size();
    if (!completions_) move_held_to_ring(lock);
    return held;
}

void EventQueue::move_held_to_ring(const Lock& /*lock*/) noexcept {
    while (!held_.empty() && ring_.push(held_.front())) held_.pop();
    // Whoever counts an event in `spilled_` must find the detour that leads to it.
    if (!held_.empty()) detours_.add(Detours::kHeldEvents);
    spilled_.store(held_.size());
    if (held_.empty()) detours_.remove(Detours::kHeldEvents);
}

void EventQueue::refill_ring() noexcept {
    // Software events must not wait for a dequeue that has stopped with the lock held, so only one
    // dequeue at a time goes for it. Relaxed: the lock orders the work itself.
    if (takes_software_events_ && refilling_.exchange(true, std::memory_order_relaxed)) return;
    move_held_to_ring(Lock(mutex_));
    refilling_.store(false, std::memory_order_relaxed);
}

Event EventQueue::take_marked() noexcept {
    const Lock lock(mutex_);
    const Event event = held_.front();
    held_.pop();
    if (held_.empty()) overflow_reported_at_.store(kNeverReported, std::memory_order_relaxed);
    return event;
}

// A producer may spin here. A report that finds room goes straight into a ring, with no lock.
void EventQueue::note_refusal() noexcept {
    if (overflow_reported_at_.load(std::memory_order_relaxed) != ring_.popped() &&
        evd_.ia().has_room_for_reports()) {
        report_overflow();
    }
}

// Once, until something is dequeued.
void EventQueue::report_overflow() noexcept {
    const std::uint64_t position = ring_.popped();
    if (overflow_reported_at_.exchange(position, std::memory_order_relaxed) == position) return;
    evd_.ia().report(DAT_ASYNC_ERROR_EVD_OVERFLOW, evd_.handle(), DAT_EVD_OVERFLOW_ERROR);
}

}  // namespace dapple
