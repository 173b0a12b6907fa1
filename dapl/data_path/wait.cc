#include <sched.h>

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/data_path/dequeue.h"
#include "dapl/data_path/install.h"

// dat_evd_wait: it polls for a while, and then sleeps. A cancellation unwinds through here.
namespace dapple {
namespace {

// A spinning waiter reads the clock once in this many polls, and after any that did long work.
constexpr unsigned kPollsPerClockReading = 32;
// After this long it starts to yield, in case whoever it waits for needs its core.
constexpr std::chrono::microseconds kSpinBeforeYielding{10};

// While it lives, arrivals are the waiter's and do not trigger the CNO.
class TakingArrivals : NonMovable {
public:
    TakingArrivals(Evd& evd, const Waiter::Stay& stay) noexcept : evd_(evd), stay_(stay) {
        stay.take_arrivals(true);
    }
    ~TakingArrivals() {
        stay_.take_arrivals(false);
        if (evd_.detours().has(Detours::kCno)) [[unlikely]] {
            // Either a producer sees that we have left, or we see its event.
            std::atomic_thread_fence(std::memory_order_seq_cst);
            evd_.cno_link().match_trigger_to_events();
        }
    }

private:
    Evd& evd_;
    const Waiter::Stay& stay_;
};

std::uint32_t long_polls_of(const Evd& evd) noexcept {
    return evd.completions() != nullptr ? evd.completions()->long_polls() : 0;
}

// False if a signal cut in.
bool sleep_for_events(Evd& evd, const Waiter::Stay& stay, std::size_t threshold,
                      Deadline deadline) {
    const Waiter::Sleep sleep(stay);
    if (stay.interruption() != DAT_SUCCESS) return true;
    if (evd.completions() != nullptr) evd.completions()->arm();
    evd.ia().hand_over();
    if (evd.queue().pending() >= threshold) return true;
    evd.counters.add(DCNT_EVD_WAIT_BLOCKED);
    return sleep.block(deadline);
}

// `found` is as take_event() returns it.
DAT_RETURN await_events(Evd& evd, const Waiter::Stay& stay, DAT_TIMEOUT timeout,
                        std::size_t threshold, DAT_EVENT& out, std::size_t& found) {
    const TakingArrivals taking(evd, stay);
    if (!evd.waiter().is_waitable()) return Waiter::Stay::kUnwaitable;
    const auto arrived = [&] {
        return (threshold == 1 || evd.queue().pending() >= threshold) &&
               (found = take_event(evd, out)) != 0;
    };
    if (arrived()) return DAT_SUCCESS;

    const Deadline start = Clock::now();
    const Deadline deadline = deadline_after(timeout, start);
    for (Deadline now = start; now < deadline; now = Clock::now()) {
        if (now - start >= evd.ia().spin_time()) {
            // As in OFA DAPL, a signal ends a wait for completions and no other.
            if (!sleep_for_events(evd, stay, threshold, deadline) && evd.completions() != nullptr) {
                return failure(DAT_INTERRUPTED_CALL);
            }
        } else if (now - start >= kSpinBeforeYielding) {
            ::sched_yield();
        }
        if (const DAT_RETURN status = stay.interruption()) return status;
        const std::uint32_t long_polls = long_polls_of(evd);
        for (unsigned poll = 0; poll < kPollsPerClockReading; ++poll) {
            if (arrived()) return DAT_SUCCESS;
            if (long_polls_of(evd) != long_polls) break;
        }
    }
    return failure(DAT_TIMEOUT_EXPIRED);
}

DAT_RETURN evd_wait(DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* out,
                    DAT_COUNT* remaining) {
    Evd* evd = Evd::find(handle);
    if (evd == nullptr) return Evd::kInvalidHandle;
    if (out == nullptr) return bad_argument(4);
    if (remaining == nullptr) return bad_argument(5);
    EventQueue& queue = evd->queue();
    if (threshold < 1 || static_cast<std::size_t>(threshold) > queue.capacity()) {
        return bad_argument(3);
    }
    const Waiter::Stay stay(evd->waiter());
    if (!stay.is_admitted()) return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    evd->counters.add(DCNT_EVD_WAIT);

    std::size_t found = 0;
    const DAT_RETURN status = await_events(*evd, stay, timeout, threshold, *out, found);
    // A poll that gave a completion has counted the rest already.
    const bool counted = status == DAT_SUCCESS && queue.completions() != nullptr &&
                         out->event_number != DAT_SOFTWARE_EVENT && threshold == 1;
    *remaining =
        static_cast<DAT_COUNT>(counted ? found - 1 + queue.ring().size() : queue.pending());
    return status;
}

}  // namespace

void install_wait_call(DAT_PROVIDER& table) { table.evd_wait_func = evd_wait; }

}  // namespace dapple
