#include "dapl/events/cno.h"

#include <sys/eventfd.h>

#include "base/log.h"
#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/events/evd.h"
#include "dapl/events/install.h"

namespace dapple {

Cno::Cno(Ia& owner, DAT_OS_WAIT_PROXY_AGENT agent, Fd descriptor)
    : Pooled(owner), agent_(agent), descriptor_(std::move(descriptor)) {}

DAT_CNO_PARAM Cno::parameters() const noexcept {
    DAT_CNO_PARAM result{.ia_handle = ia().public_handle(), .proxy_type = DAT_PROXY_TYPE_NONE};
    if (descriptor_) {
        result.proxy_type = DAT_PROXY_TYPE_FD;
        result.proxy.fd = descriptor_.get();
    } else if (has_agent()) {
        result.proxy_type = DAT_PROXY_TYPE_AGENT;
        result.proxy.agent = agent_;
    }
    return result;
}

void Cno::set_agent(DAT_OS_WAIT_PROXY_AGENT agent) noexcept {
    // An agent that is being taken away may be setting itself again, as agents do.
    if (ia().agent_calls()->is_dismissed(*this, agent)) return;
    ia().agent_calls()->dismiss(*this, agent);
    agent_ = agent;
    if (agent.proxy_agent_func == nullptr) agent_due_for_ = nullptr;
    for (Evd* evd : triggered_) evd->update_listening();
}

bool Cno::make_agent_due(Evd& evd) noexcept {
    if (!has_agent()) return false;
    agent_due_for_ = &evd;
    return true;
}

void Cno::call_agent(std::unique_lock<BiasedMutex>& lock) {
    const Evd* evd = std::exchange(agent_due_for_, nullptr);
    if (evd == nullptr) return;
    ia().agent_calls()->run(*this, std::exchange(agent_, {}), evd->handle(), lock);
}

void Cno::call_agent_later() noexcept try {
    ia().reactor().defer([&owner = ia(), self = this] {
        std::unique_lock lock(owner.mutex());
        if (owner.objects(Kind::cno).contains(self)) self->call_agent(lock);
    });
} catch (const std::exception& error) {
    agent_due_for_ = nullptr;  // the next arrival tries again
    log_problem("a CNO's agent was not called: %s", error.what());
}

void Cno::attach() {
    triggered_.reserve(std::bit_ceil(attached_ + 1));
    ++attached_;
}

void Cno::detach(const Evd& evd) noexcept {
    if (agent_due_for_ == &evd) agent_due_for_ = triggered_.empty() ? nullptr : triggered_.front();
    if (--attached_ != 0) return;
    // With no EVD left, nothing could wake a waiter.
    ++desertions_;
    sleepers_.wake();
}

void Cno::add_trigger(Evd& evd) noexcept {
    triggered_.push_back(&evd);
    if (descriptor_) ::eventfd_write(descriptor_.get(), 1);
    sleepers_.wake();
}

void Cno::remove_trigger(Evd& evd) noexcept {
    std::erase(triggered_, &evd);
    eventfd_t count = 0;
    if (descriptor_ && triggered_.empty()) ::eventfd_read(descriptor_.get(), &count);
}

DAT_EVD_HANDLE Cno::take_trigger() noexcept {
    if (triggered_.empty()) return DAT_HANDLE_NULL;
    Evd& evd = *triggered_.front();
    evd.clear_trigger();
    return evd.handle();
}

DAT_RETURN Cno::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd) {
    const Sleepers::Visit visit(sleepers_);
    const Deadline deadline = deadline_after(timeout);
    evd = DAT_HANDLE_NULL;
    std::unique_lock lock(ia().mutex());
    for (const std::uint32_t desertions = desertions_;; lock.lock()) {
        if (sleepers_.aborted() || desertions_ != desertions) return failure(DAT_ABORT);
        if (triggered_.empty()) ia().transport().hand_over();
        evd = take_trigger();
        if (evd != DAT_HANDLE_NULL) return DAT_SUCCESS;
        if (Clock::now() >= deadline) return DAT_QUEUE_EMPTY;
        const std::uint32_t ticket = sleepers_.ticket();
        lock.unlock();
        visit.sleep(ticket, deadline);
    }
}

namespace {

void cno_create(DAT_IA_HANDLE ia_handle, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    require_argument(out != nullptr, 3);
    *out = ia->create<Cno>(agent, Fd{}).handle();
}

void cno_fd_create(DAT_IA_HANDLE ia_handle, DAT_FD* fd, DAT_CNO_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    require_argument(fd != nullptr, 2);
    require_argument(out != nullptr, 3);
    Fd descriptor(checked(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd"));
    const Cno& cno = ia->create<Cno>(DAT_OS_WAIT_PROXY_AGENT{}, std::move(descriptor));
    *fd = cno.parameters().proxy.fd;
    *out = cno.handle();
}

// Makes a change under the mutex, and then waits for the calls to an agent that it dismissed.
template <typename Change>
void change_agent(DAT_CNO_HANDLE handle, const Change& change) {
    const Cno* changed = nullptr;
    std::shared_ptr<AgentCalls> calls;
    {
        const Locked<Cno> cno(handle);
        changed = &*cno;
        calls = cno->ia().agent_calls();
        change(*cno);
    }
    calls->await_dismissed(changed);
}

void cno_modify_agent(DAT_CNO_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent) {
    change_agent(handle, [&](Cno& cno) {
        require_argument(!cno.has_descriptor() || agent.proxy_agent_func == nullptr, 2);
        cno.set_agent(agent);
    });
}

void cno_query(DAT_CNO_HANDLE handle, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* out) {
    const Locked<Cno> cno(handle);
    // DAT_CNO_FIELD_ALL is a bit of its own, not the union of the others.
    require_query(mask, DAT_CNO_FIELD_ALL | DAT_CNO_FIELD_PROXY, out);
    *out = cno->parameters();
}

DAT_RETURN cno_wait(DAT_CNO_HANDLE handle, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
    Cno* cno = Cno::find(handle);
    if (cno == nullptr) return Cno::kInvalidHandle;
    return evd != nullptr ? cno->wait(timeout, *evd) : bad_argument(3);
}

void cno_trigger(DAT_CNO_HANDLE handle, DAT_EVD_HANDLE* evd) {
    const Locked<Cno> cno(handle);
    require_argument(evd != nullptr, 2);
    *evd = cno->take_trigger();
}

void cno_free(DAT_CNO_HANDLE handle) {
    change_agent(handle, [](Cno& cno) {
        if (cno.in_use() || cno.has_waiters()) {
            throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_IN_USE);
        }
        cno.set_agent({});
        cno.ia().destroy(cno);
    });
}

}  // namespace

void install_cno_calls(DAT_PROVIDER& table) {
    table.cno_create_func = kGuarded<cno_create>;
    table.cno_fd_create_func = kGuarded<cno_fd_create>;
    table.cno_modify_agent_func = kGuarded<cno_modify_agent>;
    table.cno_query_func = kGuarded<cno_query>;
    table.cno_wait_func = cno_wait;
    table.cno_trigger_func = kGuarded<cno_trigger>;
    table.cno_free_func = kGuarded<cno_free>;
}

}  // namespace dapple
