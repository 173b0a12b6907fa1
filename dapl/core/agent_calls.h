#pragma once

#include <dat2/udat.h>

#include <boost/intrusive/list.hpp>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "base/non_movable.h"
#include "dapl/core/object.h"

namespace dapple {

// The calls to CNO agents that one IA has under way, so that whoever takes an agent away can wait
// for them. An agent may free its CNO or close the IA, so each call shares ownership of this.
class AgentCalls : public std::enable_shared_from_this<AgentCalls>, NonMovable {
public:
    using Agent = DAT_OS_WAIT_PROXY_AGENT;

    // Records the call, lets the caller release what it holds, and then calls the agent, unless the
    // IA is closing.
    template <typename Release>
    void run(const Object& cno, Agent agent, DAT_EVD_HANDLE evd, const Release& release) {
        const Call call(*this, cno, agent);
        release();
        if (!call.too_late) agent.proxy_agent_func(agent.instance_data, evd);
    }

    // Dismisses the CNO's calls that other threads are making to any agent but `successor`.
    void dismiss(const Object& cno, Agent successor) noexcept;
    // Whether this thread is in a call to that agent which has been dismissed.
    bool is_dismissed(const Object& cno, Agent agent) noexcept;
    void close() noexcept;

    // These wait for other threads' calls, without the control lock. `cno` may have been freed.
    void await_dismissed(const Object* cno) noexcept;
    void await_all() noexcept;

private:
    struct Call : boost::intrusive::list_base_hook<>, dapple::NonMovable {
        Call(AgentCalls& calls, const Object& notifier, Agent callee) noexcept;
        ~Call();

        const std::shared_ptr<AgentCalls> owner;
        const Object* const cno;
        const Agent agent;
        const std::thread::id thread = std::this_thread::get_id();
        bool too_late = false;
        bool dismissed = false;
        bool awaits_others = false;
    };

    template <typename Matters>
    void await(const Matters& matters) noexcept;
    bool set_awaits_others(bool awaits) noexcept;

    std::mutex mutex_;  // a leaf lock
    bool closed_ = false;
    std::condition_variable changed_;
    boost::intrusive::list<Call> calls_;
};

}  // namespace dapple
