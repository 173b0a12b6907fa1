#include <sys/eventfd.h>

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/events/cno.h"
#include "dapl/events/install.h"

// The calls on a CNO.
namespace dapple {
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
    Cno& cno = ia->create<Cno>(DAT_OS_WAIT_PROXY_AGENT{}, std::move(descriptor));
    *fd = cno.parameters().proxy.fd;
    *out = cno.handle();
}

void cno_modify_agent(DAT_CNO_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent) {
    Cno& cno = Cno::require(handle);
    std::shared_ptr<AgentCalls> calls;
    {
        const Locked<Cno> lock(handle);
        require_argument(!cno.has_descriptor() || agent.proxy_agent_func == nullptr, 2);
        calls = cno.ia().agent_calls();
        cno.set_agent(agent);
    }
    calls->await_dismissed(&cno);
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
    Cno& cno = Cno::require(handle);
    const Borrow borrow(handle);
    if (!borrow.is_live()) throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_CNO);
    require_argument(evd != nullptr, 2);
    *evd = cno.take_trigger();
}

void cno_free(DAT_CNO_HANDLE handle) {
    Cno& cno = Cno::require(handle);
    std::shared_ptr<AgentCalls> calls;
    {
        const Locked<Cno> lock(handle);
        if (cno.in_use() || cno.has_waiters()) {
            throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_IN_USE);
        }
        calls = cno.ia().agent_calls();
        cno.set_agent({});
        cno.retire();
    }
    destroy_when_returned(cno);
    calls->await_dismissed(&cno);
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
