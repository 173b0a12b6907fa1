// The fault hook's delayed completions. One is taken from the provider and held until it is due.
// Everything behind it on its EVD waits too, so the order is kept.

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>

#include "adapter/error.h"
#include "dapl/hooks/fault.h"
#include "dapl/hooks/layer.h"
#include "dapl/hooks/work.h"

namespace dapple::hooks {
namespace {

constexpr DAT_RETURN kHasWaiter = failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
constexpr DAT_RETURN kUnwaitable = failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE);

class Gate;

struct Delays {
    Faults& faults;
    DAPPLE_CALLS below;
    std::map<DAT_EVD_HANDLE, std::shared_ptr<Gate>> gates;  // under state_mutex()
};

// Set before the first open, and never destroyed.
Delays* delays = nullptr;

// Stands before one EVD that takes completions.
class Gate : NonMovable {
public:
    Gate(DAT_IA_HANDLE owner, DAT_EVD_HANDLE evd, bool has_cno)
        : ia(owner), evd_(evd), has_cno_(has_cno) {}

    DAT_RETURN dequeue(DAT_EVENT& event) {
        std::unique_lock lock(mutex_);
        if (has_waiter_) return kHasWaiter;
        if (held_.empty()) {
            // Under the lock, or another thread could overtake this event.
            if (const DAT_RETURN status = delays->below.evd_dequeue(evd_, &event)) return status;
            if (!hold(event, CallId::evd_dequeue)) return DAT_SUCCESS;
        }
        while (!held_.empty() && !gone_ && Clock::now() < held_.front().due) {
            if (!has_cno_) return DAT_QUEUE_EMPTY;
            changed_.wait_until(lock, Deadline(held_.front().due));
        }
        if (held_.empty() || gone_) return DAT_QUEUE_EMPTY;
        release(event);
        return DAT_SUCCESS;
    }

    DAT_RETURN wait(DAT_TIMEOUT timeout, std::size_t threshold, DAT_EVENT& event,
                    DAT_COUNT& nmore) {
        const Deadline deadline = timeout == DAT_TIMEOUT_INFINITE
                                      ? kNever
                                      : Clock::now() + std::chrono::microseconds(timeout);
        std::unique_lock lock(mutex_);
        if (has_waiter_) return kHasWaiter;
        const Waiter waiter(*this, lock);

        DAT_COUNT behind = 0;
        if (held_.size() < threshold) {
            const auto wanted = static_cast<DAT_COUNT>(threshold - held_.size());
            lock.unlock();
            const DAT_RETURN status =
                delays->below.evd_wait(evd_, timeout, wanted, &event, &behind);
            lock.lock();
            nmore = behind + static_cast<DAT_COUNT>(held_.size());
            if (status != DAT_SUCCESS || !hold(event, CallId::evd_wait)) return status;
        }

        const DAT_RETURN status = await_due(lock, has_cno_ ? kNever : deadline);
        if (status == DAT_SUCCESS) release(event);
        nmore = status == DAT_SUCCESS ? behind + static_cast<DAT_COUNT>(held_.size()) : 0;
        return status;
    }

    void set_has_cno(bool has_cno) { change(has_cno_, has_cno); }
    void set_waitable(bool waitable) { change(waitable_, waitable); }
    void close() { change(gone_, true); }

    const DAT_IA_HANDLE ia;

private:
    struct Held {
        DAT_EVENT event;
        Deadline due;
    };

    // Marks the EVD as waited on, until the wait ends in whatever way.
    class Waiter : NonMovable {
    public:
        Waiter(Gate& gate, std::unique_lock<std::mutex>& lock) : gate_(gate), lock_(lock) {
            gate_.has_waiter_ = true;
        }
        ~Waiter() {
            if (!lock_.owns_lock()) lock_.lock();
            gate_.has_waiter_ = false;
        }

    private:
        Gate& gate_;
        std::unique_lock<std::mutex>& lock_;
    };

    // False if the event is to go straight to the program.
    bool hold(const DAT_EVENT& event, CallId call) try {
        const FaultRule* rule =
            Completion::of(event) ? delays->faults.draw(FaultRule::Action::delay, call) : nullptr;
        if (rule == nullptr && held_.empty()) return false;
        held_.push_back({event, rule != nullptr ? Clock::now() + rule->delay : Deadline{}});
        return true;
    } catch (const std::bad_alloc&) {
        return false;
    }

    void release(DAT_EVENT& event) noexcept {
        event = held_.front().event;
        held_.pop_front();
    }

    DAT_RETURN await_due(std::unique_lock<std::mutex>& lock, Deadline deadline) {
        for (;;) {
            if (gone_) return failure(DAT_ABORT);
            if (!waitable_) return kUnwaitable;
            if (held_.empty()) return failure(DAT_TIMEOUT_EXPIRED);  // a slow dequeue had it first
            const Deadline now = Clock::now();
            if (now >= held_.front().due) return DAT_SUCCESS;
            if (now >= deadline) return failure(DAT_TIMEOUT_EXPIRED);
            changed_.wait_until(lock, Deadline(std::min(deadline, held_.front().due)));
        }
    }

    void change(bool& flag, bool value) {
        const std::lock_guard lock(mutex_);
        flag = value;
        changed_.notify_all();
    }

    DAT_EVD_HANDLE evd_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Held> held_;
    // A CNO would not trigger again for a held event, so then the call that takes it sits it out.
    bool has_cno_;
    bool has_waiter_ = false;
    bool waitable_ = true;
    bool gone_ = false;
};

std::shared_ptr<Gate> gate_of(DAT_EVD_HANDLE evd) {
    const std::lock_guard lock(state_mutex());
    const auto found = delays->gates.find(evd);
    return found != delays->gates.end() ? found->second : nullptr;
}

// By identity, since the handle may be a new EVD's by now.
void remove(DAT_EVD_HANDLE evd, const std::shared_ptr<Gate>& gate) {
    gate->close();
    const std::lock_guard lock(state_mutex());
    const auto found = delays->gates.find(evd);
    if (found != delays->gates.end() && found->second == gate) delays->gates.erase(found);
}

DAT_RETURN evd_create(DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
                      DAT_EVD_HANDLE* evd) {
    const DAT_RETURN status = delays->below.evd_create(ia, length, cno, flags, evd);
    if (status != DAT_SUCCESS || (flags & (DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)) == 0) {
        return status;
    }
    try {
        const std::lock_guard lock(state_mutex());
        delays->gates.insert_or_assign(*evd, std::make_shared<Gate>(ia, *evd, cno != nullptr));
        return DAT_SUCCESS;
    } catch (const std::bad_alloc&) {
        delays->below.evd_free(*evd);
        return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    }
}

DAT_RETURN evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
    const auto gate = gate_of(evd);
    return gate && event != nullptr ? gate->dequeue(*event) : delays->below.evd_dequeue(evd, event);
}

DAT_RETURN evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event,
                    DAT_COUNT* nmore) {
    const auto gate = gate_of(evd);
    if (gate && threshold > 0 && event != nullptr && nmore != nullptr) {
        return gate->wait(timeout, threshold, *event, *nmore);
    }
    return delays->below.evd_wait(evd, timeout, threshold, event, nmore);
}

DAT_RETURN evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) {
    const auto gate = gate_of(evd);
    const DAT_RETURN status = delays->below.evd_modify_cno(evd, cno);
    if (gate && status == DAT_SUCCESS) gate->set_has_cno(cno != nullptr);
    return status;
}

template <auto kEntry, bool kWaitable>
DAT_RETURN set_waitable(DAT_EVD_HANDLE evd) {
    const auto gate = gate_of(evd);
    const DAT_RETURN status = (delays->below.*kEntry)(evd);
    if (gate && status == DAT_SUCCESS) gate->set_waitable(kWaitable);
    return status;
}

DAT_RETURN evd_free(DAT_EVD_HANDLE evd) {
    const auto gate = gate_of(evd);
    const DAT_RETURN status = delays->below.evd_free(evd);
    if (gate && status == DAT_SUCCESS) remove(evd, gate);
    return status;
}

DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    decltype(Delays::gates) its_own;
    try {
        const std::lock_guard lock(state_mutex());
        for (const auto& entry : delays->gates) {
            if (entry.second->ia == ia) its_own.insert(entry);
        }
    } catch (const std::bad_alloc&) {
        return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    }
    const DAT_RETURN status = delays->below.ia_close(ia, flags);
    if (status != DAT_SUCCESS) return status;
    for (const auto& [evd, gate] : its_own) remove(evd, gate);
    return status;
}

}  // namespace

void start_delays(Faults& faults, DAPPLE_CALLS& calls) {
    delays = new Delays{faults, calls};
    calls.evd_create = evd_create;
    calls.evd_dequeue = evd_dequeue;
    calls.evd_wait = evd_wait;
    calls.evd_modify_cno = evd_modify_cno;
    calls.evd_set_unwaitable = set_waitable<&DAPPLE_CALLS::evd_set_unwaitable, false>;
    calls.evd_clear_unwaitable = set_waitable<&DAPPLE_CALLS::evd_clear_unwaitable, true>;
    calls.evd_free = evd_free;
    calls.ia_close = ia_close;
}

}  // namespace dapple::hooks
