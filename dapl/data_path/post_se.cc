#include "dapl/core/calls.h"
#include "dapl/data_path/install.h"
#include "dapl/events/evd.h"

// dat_evd_post_se. It enters the kernel only if someone sleeps or a CNO listens.
namespace dapple {
namespace {

Event software_event(void* pointer) noexcept {
    return {.number = DAT_SOFTWARE_EVENT, .subject = pointer};
}

// These three end the call, so that the usual path needs no stack frame.
[[gnu::cold, gnu::noinline]] DAT_RETURN refuse_software_event(Evd& evd) noexcept {
    evd.queue().note_refusal();
    return failure(DAT_QUEUE_FULL);
}

[[gnu::noinline]] DAT_RETURN announce_software_event(Evd& evd) noexcept {
    evd.notify(CnoLink::AgentCall::on_this_thread);
    return DAT_SUCCESS;
}

[[gnu::noinline]] DAT_RETURN post_slowly(Evd& evd, void* pointer) noexcept {
    if (!evd.queue().ring().push(software_event(pointer))) return refuse_software_event(evd);
    if (evd.listeners().load().any()) return announce_software_event(evd);
    return DAT_SUCCESS;
}

DAT_RETURN evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT* event) noexcept {
    Evd* evd = Evd::find(handle);
    if (evd == nullptr) [[unlikely]] {
        return Evd::kInvalidHandle;
    }
    if (event == nullptr) [[unlikely]] {
        return bad_argument(2);
    }
    if (!evd->takes(DAT_EVD_SOFTWARE_FLAG)) [[unlikely]] {
        return bad_argument(1);
    }
    if (event->event_number != DAT_SOFTWARE_EVENT) [[unlikely]] {
        return bad_argument(2);
    }
    void* pointer = event->event_data.software_event_data.pointer;
    if (!evd->queue().ring().try_push(software_event(pointer))) [[unlikely]] {
        return post_slowly(*evd, pointer);
    }
    if (evd->listeners().load().any()) [[unlikely]] {
        return announce_software_event(*evd);
    }
    return DAT_SUCCESS;
}

}  // namespace

void install_post_se_call(DAT_PROVIDER& table) { table.evd_post_se_func = evd_post_se; }

}  // namespace dapple
