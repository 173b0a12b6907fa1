#include "dapl/data_path/dequeue.h"

namespace dapple {
namespace {

[[gnu::always_inline]] inline std::size_t take_completion(Evd& evd, DAT_EVENT& out) noexcept {
    adapter::PolledCompletion completion;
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

}  // namespace

DAT_RETURN dequeue_any_completion(Evd& evd, DAT_EVENT& out) noexcept {
    return count_dequeue(evd, take_completion(evd, out) != 0);
}

DAT_RETURN dequeue_from_ring(DAT_EVD_HANDLE handle, DAT_EVENT& out) noexcept {
    Evd* evd = Evd::find(handle);
    return evd != nullptr ? count_dequeue(*evd, take_from_ring(*evd, out)) : Evd::kInvalidHandle;
}

DAT_RETURN dequeue_with_detours(Evd& evd, DAT_EVENT& out) noexcept {
    if (evd.detours().has(Detours::kWaiter)) {
        return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    }
    return count_dequeue(evd, take_event(evd, out) != 0);
}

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

}  // namespace dapple
