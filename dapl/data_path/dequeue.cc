#include "dapl/data_path/dequeue.h"

#include "dapl/core/calls.h"
#include "dapl/data_path/install.h"
#include "dapl/data_path/translate.h"

// dat_evd_dequeue. An EVD with one source of events, no CNO and no waiter has a short path.
namespace dapple {
namespace {

[[gnu::always_inline]] inline std::size_t take_completion(Evd& evd, DAT_EVENT& out) noexcept {
    adapter::Completion completion;
    const std::size_t found = evd.completions()->poll(completion);
    if (found != 0) translate(evd, completion, out);
    return found;
}

[[gnu::always_inline]] inline bool take_from_ring(Evd& evd, DAT_EVENT& out) noexcept {
    Event event;
    if (!evd.queue().ring().pop(event)) return false;
    is_software(event) ? translate_software_event(evd, event, out)
                       : translate_provider_event(evd, event, out);
    return true;
}

[[gnu::always_inline]] inline DAT_RETURN count_dequeue(Evd& evd, bool found) noexcept {
    evd.counters.add(DCNT_EVD_DEQUEUE);
    if (!found) {
        evd.counters.add(DCNT_EVD_DEQUEUE_NOT_FOUND);
        return DAT_QUEUE_EMPTY;  // with no class bit: programs compare it with ==
    }
    evd.counters.add(DCNT_EVD_DEQUEUE_FOUND);
    return DAT_SUCCESS;
}

// One function for each path, so that none saves registers for another's code.
[[gnu::noinline]] DAT_RETURN dequeue_completion(Evd& evd, DAT_EVENT& out) noexcept {
    return count_dequeue(evd, take_completion(evd, out) != 0);
}

// It takes the handle, which leaves evd_dequeue() one more register and so no frame.
[[gnu::noinline]] DAT_RETURN dequeue_from_ring(DAT_EVD_HANDLE handle, DAT_EVENT& out) noexcept {
    Evd* evd = Evd::find(handle);
    return evd != nullptr ? count_dequeue(*evd, take_from_ring(*evd, out)) : Evd::kInvalidHandle;
}

[[gnu::noinline]] DAT_RETURN dequeue_with_detours(Evd& evd, DAT_EVENT& out) noexcept {
    if (evd.detours().has(Detours::kWaiter)) {
        return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    }
    return count_dequeue(evd, take_event(evd, out) != 0);
}

DAT_RETURN evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT* out) noexcept {
    Evd* evd = Evd::find(handle);
    if (evd == nullptr) [[unlikely]] {
        return Evd::kInvalidHandle;
    }
    if (out == nullptr) [[unlikely]] {
        return bad_argument(2);
    }
    // Software events fall through, since a taken branch is a large part of their cost.
    const std::uint32_t detours = evd->detours().all();
    if (detours != 0) [[unlikely]] {
        return detours == Detours::kCompletionQueue ? dequeue_completion(*evd, *out)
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

}  // namespace

std::size_t take_event(Evd& evd, DAT_EVENT& out) noexcept {
    const std::uint32_t detours = evd.detours().all();
    if ((detours & Detours::kHeldEvents) != 0) [[unlikely]] {
        evd.queue().refill_ring();
    }
    const bool polls = (detours & Detours::kCompletionQueue) != 0;
    const bool pops = !polls || (detours & Detours::kBothSources) != 0;
    std::size_t found = pops && take_from_ring(evd, out) ? 1 : 0;
    if (polls && found == 0) found = take_completion(evd, out);

    if ((detours & Detours::kCno) != 0 && (found != 0 || evd.cno_link().is_triggered()))
        [[unlikely]] {
        evd.cno_link().match_trigger_to_events();
    }
    return found;
}

void install_dequeue_call(DAT_PROVIDER& table) { table.evd_dequeue_func = evd_dequeue; }

}  // namespace dapple
