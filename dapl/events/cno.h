#pragma once

#include <atomic>
#include <mutex>

#include "base/fd.h"
#include "dapl/core/object.h"
#include "dapl/events/sleep.h"
#include "dapl/events/trigger.h"

namespace dapple {

// A consumer notification object: one place to wait for several EVDs. Triggering and waiting take
// no lock; only a call to the agent does. Accesses that name no ordering are sequentially
// consistent, as those of Trigger and EventCount are.
class Cno final : public Pooled<Cno, Kind::cno, DAT_INVALID_HANDLE_CNO> {
public:
    // With a descriptor, that is readable while any EVD is triggered.
    Cno(Ia& owner, DAT_OS_WAIT_PROXY_AGENT agent, Fd descriptor);

    // These need the control lock.
    DAT_CNO_PARAM parameters() noexcept;
    // A call that is due goes to the new agent, if there is one.
    void set_agent(DAT_OS_WAIT_PROXY_AGENT agent) noexcept;
    TriggerList::Slot& attach() { return triggers_.claim(); }
    void detach(TriggerList::Slot& slot) noexcept;
    void abort_waiters() noexcept;

    // The rest are called without it.
    bool has_descriptor() const noexcept { return static_cast<bool>(descriptor_); }
    bool has_waiters() const noexcept { return waiters_.load() != 0; }
    void await_no_waiters() const noexcept;

    DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd);
    // The EVD that was triggered first, or null.
    DAT_EVD_HANDLE take_trigger() noexcept;

    // For an EVD. Relaxed: a stamp only orders triggers.
    std::uint64_t next_stamp() noexcept { return stamps_.fetch_add(1, std::memory_order_relaxed); }
    // After a trigger has been raised.
    void announce() noexcept;
    // After one has been lowered.
    void update_descriptor() const noexcept;

    bool has_agent() const noexcept { return agent_state_.load() != nullptr; }
    // Whether an arrival would make the agent due.
    bool has_idle_agent() const noexcept { return agent_state_.load() == this; }
    // An agent serves once. If this is true, one of the next two must follow.
    [[nodiscard]] bool make_agent_due(DAT_EVD_HANDLE evd) noexcept;
    // Ends the caller's borrow of the CNO. The CNO and its IA may be gone afterwards.
    void call_agent(Borrow& borrow);
    // On the service thread, for callers that hold a lock.
    void call_agent_later() noexcept;

private:
    class Visit;

    void wake_waiters() noexcept;
    void listen_for_agent() noexcept;
    DAT_EVD_HANDLE settle_due_call() noexcept;

    Fd descriptor_;
    TriggerList triggers_;
    // Null with no agent, `this` while it is idle, or the EVD that it is due for.
    std::atomic<void*> agent_state_;

    alignas(kCacheLinePair) std::atomic<std::uint64_t> stamps_ = 0;
    EventCount wakeups_;
    std::atomic<std::uint32_t> waiters_ = 0;
    std::atomic<std::uint32_t> desertions_ = 0;  // how often its last EVD has left
    std::atomic<bool> aborted_ = false;

    std::mutex agent_mutex_;  // before AgentCalls' own lock, and after any other
    DAT_OS_WAIT_PROXY_AGENT agent_;
};

}  // namespace dapple
