#include "dapl/events/evd.h"

#include "base/log.h"
#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/events/install.h"

// The flags that the data path reads are written only under the mutex, so they are relaxed here,
// except `listening_`.
namespace dapple {
namespace {

constexpr unsigned kCompletionStreams = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG;
constexpr unsigned kAllStreams =
    DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG | DAT_EVD_EXTENSION_BASE;

// Many programs never read their asynchronous EVD, so it cannot keep everything.
constexpr std::size_t kMostAsyncEventsHeld = 1 << 16;

std::atomic<std::uint64_t> evds_made = 0;

}  // namespace

void Evd::require_length(DAT_COUNT length) {
    require_argument(length > 0, 2);
    if (length > kMaxLength) throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEVD);
}

Evd* Evd::null_or_require_for(const Ia& owner, DAT_EVD_HANDLE handle, DAT_EVD_FLAGS stream,
                              DAT_RETURN_SUBTYPE subtype) {
    if (handle == DAT_HANDLE_NULL) return nullptr;
    Evd& evd = require_in(owner, handle, subtype);
    if ((evd.flags_ & stream) == 0) throw Error(DAT_INVALID_HANDLE, subtype);
    return &evd;
}

Evd::Evd(Ia& owner, DAT_COUNT length, DAT_EVD_FLAGS flags, Cno* cno)
    : Pooled(owner), flags_(flags), ring_(length), serial_(++evds_made) {
    if ((flags & kCompletionStreams) != 0) {
        completions_ = owner.transport().create_completion_queue(length, *this);
        source_ = (flags & DAT_EVD_SOFTWARE_FLAG) != 0 ? Source::both : Source::completions;
    }
    set_cno(cno);
}

Evd::~Evd() {
    if (cno_) {
        cno_->remove_trigger(*this);
        cno_->detach(*this);
    }
    completions_.reset();  // while this is still a whole observer
}

DAT_EVD_PARAM Evd::parameters() const noexcept {
    const bool waitable = waitable_.load(std::memory_order_relaxed);
    const unsigned state = (enabled_ ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED) |
                           (waitable ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE);
    return {.ia_handle = ia().public_handle(),
            .evd_qlen = static_cast<DAT_COUNT>(ring_.capacity()),
            .evd_state = static_cast<DAT_EVD_STATE>(state),
            .cno_handle = cno_.handle(),
            .evd_flags = flags_};
}

void Evd::resize(DAT_COUNT length, std::size_t completions) {
    const auto wanted = static_cast<std::size_t>(length);
    const std::size_t previous = ring_.capacity();
    const std::size_t outside = completions + spilled_.load(std::memory_order_relaxed);
    const auto require_fit = [](bool fits) {
        if (!fits) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
    };
    require_fit(ring_.size() + outside <= wanted);

    // The completion queue goes first. Its size is only a hint, so there is nothing to undo.
    if (completions_ && wanted != previous) completions_->resize(wanted);
    require_fit(ring_.resize(wanted));
    move_held_to_ring();
}

void Evd::make_room() {
    const std::size_t wanted = 2 * (std::size_t{users()} + 1);
    if (room_ >= wanted) return;
    held_.reserve(held_.size() + wanted);
    if (completions_) completions_->reserve_markers(wanted);
    room_ = wanted;
}

void Evd::deliver(const Event& event) noexcept {
    counters.add(DCNT_EVD_CONN_CALLBACK, is_async(event) ? 0 : 1);
    if (!completions_ && held_.empty() && ring_.push(event)) {
        notify_later();
        return;
    }
    if (is_async(event) && held_.size() >= kMostAsyncEventsHeld) return;

    try {
        make_room();
    } catch (const std::bad_alloc&) {
        if (room_ == 0) return log_problem("out of memory: an event was lost");
    }
    --room_;
    held_.push() = event;
    if (completions_) {
        completions_->append_marker();  // which notifies, if anyone listens
    } else {
        move_held_to_ring();
        notify_later();
    }
    // Requests beyond the length are a backlog, not a fault.
    const bool over = completions_ ? held_.size() > ring_.capacity() : !held_.empty();
    if (over && !is_request(event) && !is_async(event)) report_overflow();
}

void Evd::move_held_to_ring() noexcept {
    if (completions_) return;
    while (!held_.empty() && ring_.push(held_.front())) held_.pop();
    spilled_.store(held_.size(), std::memory_order_relaxed);
}

void Evd::refill_ring() noexcept {
    const std::lock_guard lock(ia().mutex());
    move_held_to_ring();
}

DAT_RETURN Evd::refuse_software_event() noexcept {
    // A producer may spin here, so it keeps off the mutex unless there is news and room for it.
    if (ia().has_room_for_reports() &&
        overflow_reported_at_.load(std::memory_order_relaxed) != ring_.popped()) {
        const std::lock_guard lock(ia().mutex());
        report_overflow();
    }
    return failure(DAT_QUEUE_FULL);
}

// Once, until something is dequeued.
void Evd::report_overflow() noexcept {
    const std::uint64_t position = ring_.popped();
    if (overflow_reported_at_.exchange(position, std::memory_order_relaxed) == position) return;
    ia().report(DAT_ASYNC_ERROR_EVD_OVERFLOW, handle(), DAT_EVD_OVERFLOW_ERROR);
}

bool Evd::wants_cno_trigger() const noexcept {
    return cno_ && enabled_ && (!triggered_.load(std::memory_order_relaxed) || cno_->has_agent());
}

void Evd::update_listening() noexcept {
    const bool listening = asleep_ || wants_cno_trigger();
    // Sequentially consistent, as is the ring's tail: either a producer sees this, or the caller's
    // next look at the ring sees the producer's event.
    listening_.store(listening);
    if (completions_ && (listening || !watching_.empty())) completions_->arm();
}

bool Evd::notify() noexcept {
    bool agent_is_due = false;
    if (std::exchange(asleep_, false)) {
        counters.add(DCNT_EVD_WAIT_NOTIFY);
        sleepers_.wake();
    } else if (!waiter_takes_arrivals_.load() && wants_cno_trigger()) {
        set_trigger();
        agent_is_due = cno_->make_agent_due(*this);
    }
    update_listening();
    return agent_is_due;
}

void Evd::notify_later() noexcept {
    if (notify()) cno_->call_agent_later();
}

void Evd::announce() noexcept {
    std::unique_lock lock(ia().mutex());
    if (notify()) cno_->call_agent(lock);
}

bool Evd::on_completion() noexcept {
    counters.add(DCNT_EVD_DTO_CALLBACK);
    std::erase_if(watching_, [](ArrivalWatcher* ep) { return !ep->check_watermarks(); });
    notify_later();
    return false;
}

void Evd::clear_trigger() noexcept {
    if (!triggered_.exchange(false, std::memory_order_relaxed)) return;
    cno_->remove_trigger(*this);
    update_listening();
}

// After the program has taken an event. An EVD that it emptied has nothing to tell the CNO. One
// that still has events is triggered again, since programs wait on the CNO before every dequeue.
void Evd::match_trigger_to_events() noexcept {
    const bool has_events = pending() != 0;
    if (has_events == triggered_.load(std::memory_order_relaxed)) return;
    if (!has_events) {
        std::unique_lock lock(ia().mutex());
        clear_trigger();
        lock.unlock();
        if (pending() == 0) return;  // or else one came while the old trigger stood
    }
    const std::lock_guard lock(ia().mutex());
    if (!waiter_takes_arrivals_.load() && wants_cno_trigger()) set_trigger();
    update_listening();
}

void Evd::set_trigger() noexcept {
    if (!triggered_.exchange(true, std::memory_order_relaxed)) cno_->add_trigger(*this);
}

void Evd::set_cno(Cno* cno) {
    if (cno != nullptr) cno->attach();
    clear_trigger();
    if (cno_) cno_->detach(*this);
    cno_ = Use(cno);
    has_cno_.store(cno != nullptr, std::memory_order_relaxed);
    update_listening();
}

void Evd::set_enabled(bool enabled) noexcept {
    enabled_ = enabled;
    update_listening();
}

void Evd::set_waitable(bool waitable) noexcept {
    waitable_.store(waitable, std::memory_order_relaxed);
    if (waitable) return;
    // A count, so that the waiter leaves even if the EVD is made waitable again at once.
    // Release pairs with the acquire in await(), which then sees `waitable_`.
    interruptions_.fetch_add(1, std::memory_order_release);
    sleepers_.wake();
}

void Evd::watch(ArrivalWatcher& ep) {
    unwatch(ep);
    watching_.push_back(&ep);
    update_listening();
}

namespace {

void evd_create(DAT_IA_HANDLE ia_handle, DAT_COUNT length, DAT_CNO_HANDLE cno_handle,
                DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    Evd::require_length(length);
    Cno* cno = Cno::null_or_require_in(*ia, cno_handle);
    require_argument((flags & ~kAllStreams) == 0, 4);
    require_argument(out != nullptr, 5);
    ia->require_room(Kind::evd, ia->capabilities().max_completion_queues, DAT_RESOURCE_TEVD);
    *out = ia->create<Evd>(length, flags, cno).handle();
}

void evd_query(DAT_EVD_HANDLE handle, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* out) {
    const Locked<Evd> evd(handle);
    require_query(mask, DAT_EVD_FIELD_ALL, out);
    *out = evd->parameters();
}

void evd_resize(DAT_EVD_HANDLE handle, DAT_COUNT length) {
    adapter::CompletionQueue* completions = Evd::require(handle).completions();
    Evd::require_length(length);
    const std::size_t finished = completions != nullptr ? completions->pending() : 0;
    Locked<Evd>(handle)->resize(length, finished);
}

void evd_modify_cno(DAT_EVD_HANDLE handle, DAT_CNO_HANDLE cno) {
    const Locked<Evd> evd(handle);
    evd->set_cno(Cno::null_or_require_in(evd->ia(), cno));
}

template <void (Evd::*kSetter)(bool) noexcept, bool kValue>
void evd_set(DAT_EVD_HANDLE handle) {
    (*Locked<Evd>(handle).*kSetter)(kValue);
}

void evd_free(DAT_EVD_HANDLE handle) {
    Evd& evd = Evd::require(handle);
    {
        const Locked<Evd> lock(handle);
        if (evd.in_use()) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
        evd.retire();
        evd.abort_waiters();
    }
    evd.await_no_waiters();
    evd.await_no_borrowers();
    const ForkGuard no_fork;
    const std::lock_guard lock(evd.ia().mutex());
    evd.ia().destroy(evd);
}

}  // namespace

void install_evd_calls(DAT_PROVIDER& table) {
    table.evd_create_func = kGuarded<evd_create>;
    table.evd_query_func = kGuarded<evd_query>;
    table.evd_resize_func = kGuarded<evd_resize>;
    table.evd_modify_cno_func = kGuarded<evd_modify_cno>;
    table.evd_enable_func = kGuarded<evd_set<&Evd::set_enabled, true>>;
    table.evd_disable_func = kGuarded<evd_set<&Evd::set_enabled, false>>;
    table.evd_clear_unwaitable_func = kGuarded<evd_set<&Evd::set_waitable, true>>;
    table.evd_set_unwaitable_func = kGuarded<evd_set<&Evd::set_waitable, false>>;
    table.evd_free_func = kGuarded<evd_free>;
}

}  // namespace dapple
