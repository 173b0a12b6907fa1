#include "dapl/events/cno.h"

#include <sys/eventfd.h>

#include "base/backoff.h"
#include "base/log.h"
#include "dapl/core/calls.h"
#include "dapl/core/ia.h"

namespace dapple {

// Counts a thread as a waiter, asleep or not. The CNO may be freed as soon as this ends.
class Cno::Visit : dapple::NonMovable {
public:
    explicit Visit(Cno& cno) noexcept : cno_(cno) { cno.waiters_.fetch_add(1); }
    ~Visit() { cno_.waiters_.fetch_sub(1); }

private:
    Cno& cno_;
};

Cno::Cno(Ia& owner, DAT_OS_WAIT_PROXY_AGENT agent, Fd descriptor)
    : Pooled(owner),
      descriptor_(std::move(descriptor)),
      agent_state_(agent.proxy_agent_func != nullptr ? this : nullptr),
      agent_(agent) {}

DAT_CNO_PARAM Cno::parameters() noexcept {
    DAT_CNO_PARAM result{.ia_handle = ia().public_handle(), .proxy_type = DAT_PROXY_TYPE_NONE};
    const std::lock_guard lock(agent_mutex_);
    if (descriptor_) {
        result.proxy_type = DAT_PROXY_TYPE_FD;
        result.proxy.fd = descriptor_.get();
    } else if (has_idle_agent()) {
        result.proxy_type = DAT_PROXY_TYPE_AGENT;
        result.proxy.agent = agent_;
    }
    return result;
}

void Cno::detach(TriggerList::Slot& slot) noexcept {
    triggers_.release(slot);
    update_descriptor();
    settle_due_call();
    if (triggers_.has_claims()) return;
    // With no EVD left, nothing could wake a waiter.
    desertions_.fetch_add(1);
    wake_waiters();
}

void Cno::abort_waiters() noexcept {
    aborted_.store(true);
    wake_waiters();
}

void Cno::await_no_waiters() const noexcept {
    for (Backoff backoff; has_waiters();) backoff.pause();
}

// A thread that is not yet counted has yet to look for what its caller changed.
void Cno::wake_waiters() noexcept {
    if (has_waiters()) wakeups_.wake_all();
}

void Cno::announce() noexcept {
    update_descriptor();
    wake_waiters();
}

// Threads do this at once, so each looks again afterwards. The last to act leaves it right.
void Cno::update_descriptor() const noexcept {
    if (!descriptor_) return;
    for (bool readable = triggers_.any_stands();; readable = !readable) {
        eventfd_t count = 0;
        readable ? ::eventfd_write(descriptor_.get(), 1)
                 : ::eventfd_read(descriptor_.get(), &count);
        if (triggers_.any_stands() == readable) return;
    }
}

DAT_EVD_HANDLE Cno::take_trigger() noexcept {
    for (;;) {
        const auto [slot, trigger] = triggers_.oldest();
        if (trigger == nullptr) return DAT_HANDLE_NULL;
        const Borrow evd(trigger->evd());
        // An EVD that leaves empties its slot and then resets its trigger, so one test fails.
        Trigger::State state = trigger->state();
        if (!state.stands() || slot->trigger.load() != trigger ||
            !trigger->advance(state, Trigger::Phase::idle)) {
            continue;
        }
        update_descriptor();
        if (!evd.is_live()) continue;
        if (trigger->completions() != nullptr) trigger->completions()->arm();
        return trigger->evd();
    }
}

DAT_RETURN Cno::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd) {
    const CancelOnlyAsleep cancellation;
    const std::uint32_t desertions = desertions_.load();
    const Visit visit(*this);
    const Deadline deadline = deadline_after(timeout);
    evd = DAT_HANDLE_NULL;
    for (;;) {
        const std::uint32_t epoch = wakeups_.epoch();
        if (aborted_.load() || desertions_.load() != desertions) return failure(DAT_ABORT);
        evd = take_trigger();
        if (evd == DAT_HANDLE_NULL) {
            ia().hand_over();  // which may itself bring a completion
            evd = take_trigger();
        }
        if (evd != DAT_HANDLE_NULL) return DAT_SUCCESS;
        if (Clock::now() >= deadline) return DAT_QUEUE_EMPTY;
        wakeups_.sleep(epoch, deadline, cancellation);
    }
}

void Cno::set_agent(DAT_OS_WAIT_PROXY_AGENT agent) noexcept {
    {
        const std::lock_guard lock(agent_mutex_);
        // An agent that is being taken away may be setting itself again, as agents do.
        if (ia().agent_calls()->is_dismissed(*this, agent)) return;
        ia().agent_calls()->dismiss(*this, agent);
        agent_ = agent;
        if (agent.proxy_agent_func == nullptr) return agent_state_.store(nullptr);
        void* none = nullptr;
        agent_state_.compare_exchange_strong(none, this);
    }
    listen_for_agent();
}

// An agent hears of arrivals on EVDs that are triggered already. The others are armed anyway.
void Cno::listen_for_agent() noexcept {
    triggers_.any_of([](const TriggerList::Slot&, Trigger& trigger) {
        trigger.set_may_have_agent(true);
        if (trigger.completions() != nullptr && trigger.state().stands())
            trigger.completions()->arm();
        return false;
    });
}

bool Cno::make_agent_due(DAT_EVD_HANDLE evd) noexcept {
    void* idle = this;
    return has_idle_agent() && agent_state_.compare_exchange_strong(idle, evd);
}

// The EVD that a call is due for, or null. One that has left gives way to another that is
// triggered, and failing that the agent stays for the next arrival.
DAT_EVD_HANDLE Cno::settle_due_call() noexcept {
    for (void* state = agent_state_.load();; state = agent_state_.load()) {
        if (state == nullptr || state == this) return DAT_HANDLE_NULL;
        if (triggers_.contains(state)) return state;
        const Trigger* other = triggers_.oldest().trigger;
        agent_state_.compare_exchange_strong(state, other != nullptr ? other->evd() : this);
    }
}

void Cno::call_agent(Borrow& borrow) {
    std::unique_lock lock(agent_mutex_);
    const DAT_EVD_HANDLE evd = settle_due_call();
    if (evd == DAT_HANDLE_NULL) return;
    agent_state_.store(nullptr);
    ia().agent_calls()->run(*this, std::exchange(agent_, {}), evd, [&] {
        lock.unlock();
        borrow.end();
    });
}

void Cno::call_agent_later() noexcept try {
    ia().reactor().defer([&owner = ia(), self = handle()] {
        Borrow borrow(self);
        Cno* cno = borrow.is_live() ? find(self) : nullptr;
        if (cno != nullptr && &cno->ia() == &owner) cno->call_agent(borrow);
    });
} catch (const std::exception& error) {
    const std::lock_guard lock(agent_mutex_);
    if (has_agent()) agent_state_.store(this);  // the next arrival tries again
    log_problem("a CNO's agent was not called: %s", error.what());
}

}  // namespace dapple
