#include "dapl/events/evd.h"

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"

namespace dapple {
namespace {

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
    if (!evd.takes(stream)) throw Error(DAT_INVALID_HANDLE, subtype);
    return &evd;
}

Evd::Evd(Ia& owner, DAT_COUNT length, DAT_EVD_FLAGS flags, Cno* cno)
    : Pooled(owner),
      flags_(flags),
      serial_(++evds_made),
      queue_(*this, detours_, length, takes(DAT_EVD_SOFTWARE_FLAG), create_completions(length)) {
    cno_link_.attach(cno);
}

// The completion queue goes while this is still a whole observer.
Evd::~Evd() { queue_.close_completions(); }

std::unique_ptr<adapter::CompletionQueue> Evd::create_completions(DAT_COUNT length) {
    if (!takes(DAT_EVD_DTO_FLAG) && !takes(DAT_EVD_RMR_BIND_FLAG)) return nullptr;
    return ia().transport().create_completion_queue(length, *this);
}

DAT_EVD_PARAM Evd::parameters() const noexcept {
    const unsigned state =
        (cno_link_.is_enabled() ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED) |
        (waiter_.is_waitable() ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE);
    return {.ia_handle = ia().public_handle(),
            .evd_qlen = static_cast<DAT_COUNT>(queue_.capacity()),
            .evd_state = static_cast<DAT_EVD_STATE>(state),
            .cno_handle = cno_link_.cno(),
            .evd_flags = flags_};
}

// Another thread may take a software event and free the EVD before its poster gets here. So this
// touches only atomics in the EVD's slot, which is never returned, and a CNO that it has borrowed.
void Evd::notify(CnoLink::AgentCall where) noexcept {
    const Listeners::Snapshot seen = listeners_.load();
    if (seen.has_sleeper()) {
        counters.add(DCNT_EVD_WAIT_NOTIFY);
        waiter_.wake(seen);
    } else if (seen.has_cno()) {
        cno_link_.on_arrival(where);
    }
}

void Evd::deliver(const Event& event) noexcept {
    if (!is_async(event)) counters.add(DCNT_EVD_CONN_CALLBACK);
    if (queue_.deliver(event)) notify(CnoLink::AgentCall::on_service_thread);
}

bool Evd::on_completion() noexcept {
    counters.add(DCNT_EVD_DTO_CALLBACK);
    notify(CnoLink::AgentCall::on_service_thread);
    return cno_link_.wants_arrivals();  // a waiter arms the queue for each sleep
}

}  // namespace dapple
