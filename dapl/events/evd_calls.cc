#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/events/evd.h"
#include "dapl/events/install.h"

// The calls on an EVD, other than those of the data path.
namespace dapple {
namespace {

constexpr unsigned kAllStreams =
    DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG | DAT_EVD_EXTENSION_BASE;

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
    Locked<Evd>(handle)->queue().resize(length, finished);
}

void evd_modify_cno(DAT_EVD_HANDLE handle, DAT_CNO_HANDLE cno) {
    const Locked<Evd> evd(handle);
    evd->cno_link().attach(Cno::null_or_require_in(evd->ia(), cno));
}

template <bool kEnabled>
void evd_set_enabled(DAT_EVD_HANDLE handle) {
    Locked<Evd>(handle)->cno_link().set_enabled(kEnabled);
}

template <bool kWaitable>
void evd_set_waitable(DAT_EVD_HANDLE handle) {
    Locked<Evd>(handle)->waiter().set_waitable(kWaitable);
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
    destroy_when_returned(evd);
}

}  // namespace

void install_evd_calls(DAT_PROVIDER& table) {
    table.evd_create_func = kGuarded<evd_create>;
    table.evd_query_func = kGuarded<evd_query>;
    table.evd_resize_func = kGuarded<evd_resize>;
    table.evd_modify_cno_func = kGuarded<evd_modify_cno>;
    table.evd_enable_func = kGuarded<evd_set_enabled<true>>;
    table.evd_disable_func = kGuarded<evd_set_enabled<false>>;
    table.evd_clear_unwaitable_func = kGuarded<evd_set_waitable<true>>;
    table.evd_set_unwaitable_func = kGuarded<evd_set_waitable<false>>;
    table.evd_free_func = kGuarded<evd_free>;
}

}  // namespace dapple
