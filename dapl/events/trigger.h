#pragma once

#include <dat2/udat.h>

#include <atomic>
#include <cstdint>
#include <deque>

#include "adapter/queues.h"
#include "base/non_movable.h"

// What an EVD and its CNO share. It has no lock, and every access that names no ordering is
// sequentially consistent, as is a push on the ring: of an arrival and a change here, one sees the
// other.
namespace dapple {

// Whether one EVD has triggered its CNO. It lies in the EVD, whose memory is never returned, so a
// thread that finds it late may still read it.
class Trigger : NonMovable {
public:
    enum class Phase : std::uint8_t {
        idle,
        raised,    // it stands, but an arrival may not rely on that, and raises it again
        announced  // it stands, and the CNO's waiters have been woken
    };

    // A phase, and a version that grows with every change, so that a late exchange fails.
    class State {
    public:
        Phase phase() const noexcept { return static_cast<Phase>(word_ & kPhaseMask); }
        bool stands() const noexcept { return phase() != Phase::idle; }

    private:
        friend class Trigger;
        explicit State(std::uint64_t word) noexcept : word_(word) {}
        std::uint64_t word_;
    };

    // `completions` may be null.
    Trigger(DAT_EVD_HANDLE evd, adapter::CompletionQueue* completions) noexcept
        : evd_(evd), completions_(completions) {}

    DAT_EVD_HANDLE evd() const noexcept { return evd_; }
    adapter::CompletionQueue* completions() const noexcept { return completions_; }

    State state() const noexcept { return State(word_.load()); }
    // Fails if `state` is stale. Either way, `state` is then the present one.
    bool advance(State& state, Phase phase) noexcept {
        const std::uint64_t next = (state.word_ | kPhaseMask) + 1 + static_cast<unsigned>(phase);
        if (!word_.compare_exchange_strong(state.word_, next)) return false;
        state.word_ = next;
        return true;
    }
    void reset() noexcept {
        for (State seen = state(); !advance(seen, Phase::idle);) {
        }
    }

    // When it was raised, in its CNO's order. Relaxed: the advance that follows publishes it.
    std::uint64_t stamp() const noexcept { return stamp_.load(std::memory_order_relaxed); }
    void set_stamp(std::uint64_t stamp) noexcept { stamp_.store(stamp, std::memory_order_relaxed); }

    // Until its CNO has had an agent, an arrival on a triggered EVD need not borrow the CNO to ask.
    bool may_have_agent() const noexcept { return may_have_agent_.load(); }
    void set_may_have_agent(bool may) noexcept { may_have_agent_.store(may); }

private:
    static constexpr std::uint64_t kPhaseMask = 3;

    std::atomic<std::uint64_t> word_ = 0;
    std::atomic<std::uint64_t> stamp_ = 0;
    std::atomic<bool> may_have_agent_ = false;
    DAT_EVD_HANDLE evd_;
    adapter::CompletionQueue* completions_;
};

// The triggers of a CNO's EVDs. Any thread may search it. Changes need the control lock.
class TriggerList : NonMovable {
public:
    struct Slot {
        std::atomic<Trigger*> trigger = nullptr;
        Slot* older = nullptr;
        Slot* next_free = nullptr;
    };

    // The trigger that has stood longest, if `trigger` is not null.
    struct Oldest {
        const Slot* slot;
        Trigger* trigger;
    };

    // An empty slot, for the caller to fill.
    Slot& claim();
    void release(Slot& slot) noexcept;
    bool has_claims() const noexcept { return claims_ != 0; }

    Oldest oldest() const noexcept;
    bool any_stands() const noexcept;
    bool contains(DAT_EVD_HANDLE evd) const noexcept;

    // Calls `test` with each slot and its trigger, until that returns true.
    template <typename Test>
    bool any_of(const Test& test) const noexcept {
        for (const Slot* slot = newest_.load(); slot != nullptr; slot = slot->older) {
            Trigger* trigger = slot->trigger.load();
            if (trigger != nullptr && test(*slot, *trigger)) return true;
        }
        return false;
    }

private:
    std::atomic<Slot*> newest_ = nullptr;
    std::deque<Slot> slots_;
    Slot* free_ = nullptr;
    std::size_t claims_ = 0;
};

}  // namespace dapple
