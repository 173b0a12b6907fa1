#pragma once

#include <map>

#include "test/soak/conversation.h"

namespace dapple::soak {

// One thread's EVDs, listener and connections. It keeps one call going to each worker, its own
// included, and answers all that come.
//
// Lane 0 has one EVD, which it polls or waits on. Lane 1 has two, behind a CNO. Neither wakes by
// the clock, so a lost wake-up can stall it.
class Lane {
public:
    Lane(const Site& site, unsigned index);
    Lane(const Lane&) = delete;
    ~Lane();

    // Until the run closes.
    void run();

    // For another thread. It posts software events and resizes the EVDs, if the lane has been
    // active or there is news for it.
    void disturb(Dice& dice);
    bool has_finished() const { return finished_.load(std::memory_order_relaxed); }

private:
    void call_workers();
    bool advance_conversations();
    void await_event();
    void drain();
    bool take_from(DAT_EVD_HANDLE evd);
    void dispatch(const DAT_EVENT& event);
    void answer(DAT_CR_HANDLE request);
    Conversation& start(const Hello& hello, unsigned side, Counter* successes);

    const Site& site_;
    Ledger::Lane& record_;
    DAT_CNO_HANDLE cno_ = DAT_HANDLE_NULL;
    Dispatchers evds_{};
    DAT_PSP_HANDLE psp_ = DAT_HANDLE_NULL;

    Dice timing_;
    std::vector<Dice> scripts_;                    // for the calls to each worker
    std::array<std::uint32_t, kWorkers> calls_{};  // their conversations' numbers
    std::map<std::uint32_t, Conversation> conversations_;
    std::uint32_t last_number_ = 0;
    std::uintptr_t software_events_taken_ = 0;

    // Relaxed, as Counter is. Joining the thread orders what follows.
    std::atomic<bool> finished_ = false;
    Counter activity_;

    // The other thread's.
    std::uint64_t changes_seen_ = 0;
    std::uintptr_t software_events_posted_ = 0;
};

}  // namespace dapple::soak
