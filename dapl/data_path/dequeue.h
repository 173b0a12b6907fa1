#pragma once

#include "dapl/core/calls.h"
#include "dapl/data_path/translate.h"
#include "dapl/events/evd.h"

// dat_evd_dequeue, from the transport's queue to the DAT_EVENT. An EVD with one source of events,
// no CNO and no waiter has a short path, which is compiled once for each Transport: see
// transport.h. Each path is a function, so that none saves registers for another's code.
namespace dapple {

// Takes an event from any kind of EVD. Returns 0 if there is none, and otherwise 1 plus the number
// of completions known to remain.
std::size_t take_event(Evd& evd, DAT_EVENT& out) noexcept;

[[gnu::noinline]] DAT_RETURN dequeue_with_detours(Evd& evd, DAT_EVENT& out) noexcept;
[[gnu::noinline]] DAT_RETURN dequeue_any_completion(Evd& evd, DAT_EVENT& out) noexcept;
// It takes the handle, which leaves evd_dequeue() one more register and so no frame.
[[gnu::noinline]] DAT_RETURN dequeue_from_ring(DAT_EVD_HANDLE handle, DAT_EVENT& out) noexcept;

// DCNT_EVD_DEQUEUE is worked out from these two when it is read.
[[gnu::always_inline]] inline DAT_RETURN count_dequeue(Evd& evd, bool found) noexcept {
    if (!found) {
        evd.counters.add(DCNT_EVD_DEQUEUE_NOT_FOUND);
        return DAT_QUEUE_EMPTY;  // with no class bit: programs compare it with ==
    }
    evd.counters.add(DCNT_EVD_DEQUEUE_FOUND);
    return DAT_SUCCESS;
}

template <typename Transport>
[[gnu::noinline, gnu::flatten, gnu::hot]] DAT_RETURN dequeue_further(Evd& evd,
                                                                     DAT_EVENT& out) noexcept {
    const auto take = [&](const auto&... completion) { translate(evd, completion..., out); };
    return count_dequeue(
        evd, Transport::poll_further(*evd.completions(), take) == adapter::Polled::taken);
}

template <typename Transport>
[[gnu::noinline, gnu::flatten]] DAT_RETURN dequeue_completion(DAT_EVD_HANDLE handle,
                                                              DAT_EVENT& out) noexcept {
    Evd& evd = Evd::behind(handle);
    const auto take = [&](const auto&... completion) { translate(evd, completion..., out); };
    const adapter::Polled polled = Transport::try_poll(*evd.completions(), take);
    if (polled == adapter::Polled::declined) [[unlikely]] {
        if constexpr (requires { Transport::poll_further(*evd.completions(), take); }) {
            return dequeue_further<Transport>(evd, out);
        }
        return dequeue_any_completion(evd, out);
    }
    return count_dequeue(evd, polled == adapter::Polled::taken);
}

template <typename Transport>
DAT_RETURN evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT* out) noexcept {
    Evd* evd = Evd::find_dispatched(handle);
    if (evd == nullptr) [[unlikely]] {
        return Evd::kInvalidHandle;
    }
    if (out == nullptr) [[unlikely]] {
        return bad_argument(2);
    }
    // Software events fall through, since a taken branch is a large part of their cost.
    const std::uint32_t detours = evd->detours().all();
    if (detours != 0) [[unlikely]] {
        return detours == Detours::kCompletionQueue ? dequeue_completion<Transport>(handle, *out)
                                                    : dequeue_with_detours(*evd, *out);
    }

    // The usual case of dequeue_from_ring(), which needs no stack frame.
    Event event;
    if (!evd->queue().ring().try_pop(event, is_software)) [[unlikely]] {
        return dequeue_from_ring(handle, *out);
    }
    translate_software_event(*evd, event, *out);
    return count_dequeue(*evd, true);
}

}  // namespace dapple
