#include "dapl/core/agent_calls.h"

#include <algorithm>

namespace dapple {
namespace {

bool same_agent(AgentCalls::Agent one, AgentCalls::Agent other) noexcept {
    return one.proxy_agent_func == other.proxy_agent_func &&
           one.instance_data == other.instance_data;
}

bool is_this_thread(std::thread::id thread) noexcept {
    return thread == std::this_thread::get_id();
}

}  // namespace

AgentCalls::Call::Call(AgentCalls& calls, const Object& notifier, Agent callee) noexcept
    : owner(calls.shared_from_this()), cno(&notifier), agent(callee) {
    const std::lock_guard lock(owner->mutex_);
    owner->calls_.push_back(*this);
    too_late = owner->closed_;
}

AgentCalls::Call::~Call() {
    const std::lock_guard lock(owner->mutex_);
    owner->calls_.erase(owner->calls_.iterator_to(*this));
    owner->changed_.notify_all();
}

// Programs set the same agent again while they hold a lock that it takes, so that must not wait.
void AgentCalls::dismiss(const Object& cno, Agent successor) noexcept {
    const std::lock_guard lock(mutex_);
    for (Call& call : calls_) {
        if (call.cno != &cno || is_this_thread(call.thread)) continue;
        call.dismissed = !same_agent(call.agent, successor);
    }
    changed_.notify_all();
}

bool AgentCalls::is_dismissed(const Object& cno, Agent agent) noexcept {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(calls_, [&](const Call& call) {
        return call.dismissed && call.cno == &cno && is_this_thread(call.thread) &&
               same_agent(call.agent, agent);
    });
}

void AgentCalls::close() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = true;
}

// Returns whether this thread is in any call.
bool AgentCalls::set_awaits_others(bool awaits) noexcept {
    bool is_agent = false;
    for (Call& call : calls_) {
        if (!is_this_thread(call.thread)) continue;
        call.awaits_others = awaits;
        is_agent = true;
    }
    if (is_agent) changed_.notify_all();
    return is_agent;
}

template <typename Matters>
void AgentCalls::await(const Matters& matters) noexcept {
    std::unique_lock lock(mutex_);
    const bool is_agent = set_awaits_others(true);
    changed_.wait(lock, [&] {
        return std::ranges::none_of(calls_, [&](const Call& call) {
            return !is_this_thread(call.thread) && matters(call, is_agent);
        });
    });
    set_awaits_others(false);
}

// Two agents must not wait for each other.
void AgentCalls::await_dismissed(const Object* cno) noexcept {
    await([cno](const Call& call, bool is_agent) {
        return call.cno == cno && call.dismissed && !(is_agent && call.awaits_others);
    });
}

void AgentCalls::await_all() noexcept {
    await([](const Call&, bool) { return true; });
}

}  // namespace dapple
