#pragma once

#include <mutex>
#include <vector>

#include "base/biased_mutex.h"
#include "base/fd.h"
#include "dapl/core/object.h"
#include "dapl/events/sleepers.h"

namespace dapple {

class Evd;

// A consumer notification object: one place to wait for several EVDs.
class Cno final : public Pooled<Cno, Kind::cno, DAT_INVALID_HANDLE_CNO> {
public:
    // With a descriptor, that is readable while any EVD is triggered.
    Cno(Ia& owner, DAT_OS_WAIT_PROXY_AGENT agent, Fd descriptor);

    DAT_CNO_PARAM parameters() const noexcept;
    bool has_descriptor() const noexcept { return static_cast<bool>(descriptor_); }
    bool has_agent() const noexcept {
        return agent_.proxy_agent_func != nullptr && agent_due_for_ == nullptr;
    }
    bool has_waiters() const noexcept { return sleepers_.any(); }
    // A call that is due goes to the new agent, if there is one.
    void set_agent(DAT_OS_WAIT_PROXY_AGENT agent) noexcept;

    // For an EVD. Attaching makes room, so that triggering cannot fail.
    void attach();
    // Its trigger has been removed.
    void detach(const Evd& evd) noexcept;
    void add_trigger(Evd& evd) noexcept;
    void remove_trigger(Evd& evd) noexcept;

    // An agent serves once. If this is true, one of the next two must follow.
    [[nodiscard]] bool make_agent_due(Evd& evd) noexcept;
    // Releases the mutex if a call is due. The CNO and its IA may be gone afterwards.
    void call_agent(std::unique_lock<BiasedMutex>& lock);
    // On the service thread, for callers that must keep the mutex.
    void call_agent_later() noexcept;

    // The EVD that was triggered first, or null.
    DAT_EVD_HANDLE take_trigger() noexcept;

    // These take the mutex themselves.
    DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd);
    void await_no_waiters() const noexcept { sleepers_.await_none(); }

    void abort_waiters() noexcept { sleepers_.abort(); }

private:
    DAT_OS_WAIT_PROXY_AGENT agent_;
    Evd* agent_due_for_ = nullptr;
    Fd descriptor_;
    std::vector<Evd*> triggered_;  // oldest first
    std::size_t attached_ = 0;
    std::uint32_t desertions_ = 0;  // how often its last EVD has left
    Sleepers sleepers_;
};

}  // namespace dapple
