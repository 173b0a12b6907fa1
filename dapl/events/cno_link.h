#pragma once

#include <atomic>

#include "dapl/events/cno.h"
#include "dapl/events/event_queue.h"
#include "dapl/events/trigger.h"
#include "dapl/events/waiter.h"

namespace dapple {

// An EVD's side of its CNO: when its trigger goes up and comes down.
//
// A thread may stop anywhere in here and no other is left waiting for it. An arrival relies only on
// a trigger that has been announced, and a dequeue takes that mark off before it looks whether it
// may lower the trigger. Accesses are sequentially consistent, as Trigger's are.
class CnoLink : NonMovable {
public:
    enum class AgentCall : bool { on_this_thread, on_service_thread };

    CnoLink(const Object& evd, EventQueue& queue, const Waiter& waiter, Detours& detours,
            Listeners& listeners) noexcept;
    ~CnoLink() { leave(); }

    // These need the control lock. `cno` may be null.
    void attach(Cno* cno);
    void set_enabled(bool enabled) noexcept;

    DAT_CNO_HANDLE cno() const noexcept { return handle_.load(); }
    bool is_enabled() const noexcept { return enabled_.load(); }
    bool is_triggered() const noexcept { return trigger_.state().stands(); }
    // Whether an arrival could change anything.
    bool wants_arrivals() noexcept;

    // After an agent's call on this thread, the EVD and its IA may be gone.
    void on_arrival(AgentCall where) noexcept;

    // After the program has taken an event. An EVD that it emptied has nothing to tell the CNO. One
    // that still has events is triggered again, since programs wait on the CNO before every
    // dequeue. The caller holds no lock.
    [[gnu::cold]] void match_trigger_to_events() noexcept;

private:
    template <typename Action>
    void with_cno(const Action& action) noexcept;
    bool may_trigger() const noexcept { return is_enabled() && !waiter_.takes_arrivals(); }
    bool raise(Cno& cno) noexcept;
    void lower_if_empty(Cno& cno) noexcept;
    void leave() noexcept;
    void update_listening() noexcept;

    Trigger trigger_;
    std::atomic<DAT_CNO_HANDLE> handle_ = DAT_HANDLE_NULL;
    std::atomic<bool> enabled_ = true;
    EventQueue& queue_;
    const Waiter& waiter_;
    Detours& detours_;
    Listeners& listeners_;

    // Under the control lock.
    Use<Cno> cno_;
    TriggerList::Slot* slot_ = nullptr;
};

}  // namespace dapple
