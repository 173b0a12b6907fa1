#include "dapl/events/cno_link.h"

namespace dapple {

CnoLink::CnoLink(const Object& evd, EventQueue& queue, const Waiter& waiter, Detours& detours,
                 Listeners& listeners) noexcept
    : trigger_(evd.handle(), queue.completions()),
      queue_(queue),
      waiter_(waiter),
      detours_(detours),
      listeners_(listeners) {}

void CnoLink::attach(Cno* cno) {
    TriggerList::Slot* slot = cno != nullptr ? &cno->attach() : nullptr;
    leave();
    if (cno != nullptr) {
        cno_ = Use(cno);
        slot_ = slot;
        trigger_.set_may_have_agent(cno->has_agent());
        slot->trigger.store(&trigger_);
        detours_.add(Detours::kCno);
        handle_.store(cno->handle());
    }
    update_listening();
}

// The reset comes last. A thread that read the trigger before it fails to advance it, and one that
// reads it afterwards finds that the EVD has left.
void CnoLink::leave() noexcept {
    if (!cno_) return;
    handle_.store(DAT_HANDLE_NULL);
    detours_.remove(Detours::kCno);
    cno_->detach(*slot_);
    trigger_.reset();
    cno_ = {};
}

void CnoLink::set_enabled(bool enabled) noexcept {
    enabled_.store(enabled);
    update_listening();
}

void CnoLink::update_listening() noexcept {
    if (!cno_ || !is_enabled()) return listeners_.remove_cno();
    listeners_.add_cno();
    if (queue_.completions() != nullptr) queue_.completions()->arm();
}

template <typename Action>
void CnoLink::with_cno(const Action& action) noexcept {
    const DAT_CNO_HANDLE handle = cno();
    if (handle == DAT_HANDLE_NULL) return;
    Borrow borrow(handle);
    Cno* attached = borrow.is_live() ? Cno::find(handle) : nullptr;
    if (attached != nullptr) action(*attached, borrow);
}

bool CnoLink::wants_arrivals() noexcept {
    if (cno() == DAT_HANDLE_NULL || !is_enabled()) return false;
    bool wants = trigger_.state().phase() != Trigger::Phase::announced;
    if (!wants && trigger_.may_have_agent()) {
        with_cno([&](const Cno& cno, Borrow&) { wants = cno.has_idle_agent(); });
    }
    return wants;
}

void CnoLink::on_arrival(AgentCall where) noexcept {
    if (!wants_arrivals() || waiter_.takes_arrivals()) return;
    with_cno([&](Cno& cno, Borrow& borrow) {
        if (!raise(cno) || !cno.make_agent_due(trigger_.evd())) return;
        where == AgentCall::on_this_thread ? cno.call_agent(borrow) : cno.call_agent_later();
    });
}

// False if the EVD has left that CNO.
bool CnoLink::raise(Cno& cno) noexcept {
    Trigger::State state = trigger_.state();
    do {
        if (handle_.load() != cno.handle()) return false;
        if (state.phase() == Trigger::Phase::announced) return true;
        if (!state.stands()) trigger_.set_stamp(cno.next_stamp());
    } while (!trigger_.advance(state, Trigger::Phase::raised));
    cno.announce();
    trigger_.advance(state, Trigger::Phase::announced);  // unless someone has taken over
    return true;
}

void CnoLink::match_trigger_to_events() noexcept {
    if (queue_.pending() == 0) {
        if (is_triggered()) with_cno([this](Cno& cno, Borrow&) { lower_if_empty(cno); });
    } else if (trigger_.state().phase() != Trigger::Phase::announced && may_trigger()) {
        with_cno([this](Cno& cno, Borrow&) { raise(cno); });
    }
}

void CnoLink::lower_if_empty(Cno& cno) noexcept {
    Trigger::State state = trigger_.state();
    do {
        if (!state.stands() || handle_.load() != cno.handle()) return;
    } while (!trigger_.advance(state, Trigger::Phase::raised));

    // From here on an arrival raises the trigger again, and so makes the advance below fail.
    if (queue_.completions() != nullptr) queue_.completions()->arm();
    if (queue_.pending() == 0) {
        if (trigger_.advance(state, Trigger::Phase::idle)) cno.update_descriptor();
    } else if (may_trigger()) {
        raise(cno);
    }
}

}  // namespace dapple
