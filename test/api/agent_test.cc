// Once a call has taken a CNO's agent away, the program may free what the agent uses.

#include <atomic>
#include <functional>
#include <utility>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

// An agent that stays in each call until it is let go. Declare it before the IA.
class SlowAgent {
public:
    DAT_OS_WAIT_PROXY_AGENT proxy() {
        return {this, [](void* self, DAT_EVD_HANDLE source) {
                    auto& agent = *static_cast<SlowAgent*>(self);
                    agent.evd = source;
                    ++agent.begun;
                    eventually([&] { return agent.may_go.load(); });
                    if (agent.last_act) agent.last_act();
                    ++agent.ended;
                }};
    }
    void await_calls(int count) const {
        REQUIRE(eventually([&] { return begun == count; }));
    }

    std::function<void()> last_act;
    std::atomic<bool> may_go = false;
    std::atomic<DAT_EVD_HANDLE> evd = DAT_HANDLE_NULL;
    std::atomic<int> begun = 0;
    std::atomic<int> ended = 0;
};

// A CNO with one EVD.
struct Notifier {
    Notifier(Node& owner, SlowAgent& agent) : node(owner) {
        ok(dat_cno_create(node.ia, agent.proxy(), &cno));
        evd = node.evd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, 8, cno);
    }

    // The service thread calls the agent for a completion, here a flush.
    void complete_something() const {
        const Endpoint ep = node.endpoint_on(evd);
        ok(ep.receive(node.region(8)));
        ok(dat_ep_free(ep.handle));
    }

    DAT_RETURN free() const {
        const DAT_RETURN status = dat_evd_free(evd);
        return status != DAT_SUCCESS ? status : dat_cno_free(cno);
    }
    DAT_RETURN remove_agent() const {
        return dat_cno_modify_agent(cno, DAT_OS_WAIT_PROXY_AGENT_NULL);
    }
    DAT_RETURN close() const { return node.close(DAT_CLOSE_ABRUPT_FLAG); }

    Node& node;
    DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
};

using Removal = DAT_RETURN (Notifier::*)() const;
constexpr std::pair<const char*, Removal> kRemovals[] = {
    {"dat_cno_free", &Notifier::free},
    {"dat_cno_modify_agent", &Notifier::remove_agent},
    {"dat_ia_close", &Notifier::close}};

TEST_CASE("agent: whatever takes it away waits for a call that is under way") {
    for (const auto& way : kRemovals) {
        for (const bool on_service_thread : {false, true}) {
            INFO(doctest::String(way.first), ", on the service thread: ", on_service_thread);
            SlowAgent agent;
            Node node;
            const Notifier notifier(node, agent);
            if (on_service_thread) notifier.complete_something();
            const Task poster([&]() -> DAT_RETURN {
                return on_service_thread ? DAT_RETURN{} : post_software(notifier.evd, 1);
            });
            agent.await_calls(1);

            const Task removal([&] { return (notifier.*way.second)(); });
            removal.await_sleep();
            agent.may_go = true;
            ok(removal.result());
            CHECK(agent.ended.load() == 1);
        }
    }
}

TEST_CASE("agent: whatever takes it away cancels a call that has not begun") {
    for (const auto& way : kRemovals) {
        INFO(doctest::String(way.first));
        SlowAgent ahead, agent, behind;
        agent.may_go = behind.may_go = true;
        Node node;
        Notifier(node, ahead).complete_something();
        ahead.await_calls(1);
        const Notifier notifier(node, agent);
        notifier.complete_something();

        const Task removal([&] { return (notifier.*way.second)(); });
        const bool closes = way.second == &Notifier::close;
        closes ? removal.await_sleep() : ok(removal.result());
        ahead.may_go = true;
        ok(removal.result());
        if (!closes) {
            Notifier(node, behind).complete_something();
            behind.await_calls(1);
        }
        CHECK(agent.begun.load() == 0);
    }
}

TEST_CASE("agent: a call that has not begun goes to its successor, and names no freed EVD") {
    SlowAgent ahead, first, second;
    first.may_go = second.may_go = true;
    Node node;
    Notifier(node, ahead).complete_something();
    ahead.await_calls(1);
    const Notifier notifier(node, first);
    notifier.complete_something();

    ok(dat_cno_modify_agent(notifier.cno, second.proxy()));
    const DAT_EVD_HANDLE other = node.evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier.cno);
    ok(post_software(other, 1));
    ok(dat_evd_free(notifier.evd));
    ahead.may_go = true;
    second.await_calls(1);
    CHECK(second.evd.load() == other);
    ok(notifier.close());
    CHECK(first.begun.load() == 0);
}

TEST_CASE("agent: it may take itself away") {
    for (const auto& way : kRemovals) {
        for (const bool on_service_thread : {false, true}) {
            INFO(doctest::String(way.first), ", on the service thread: ", on_service_thread);
            SlowAgent agent;
            DAT_RETURN status = DAT_INTERNAL_ERROR;
            Node node;
            const Notifier notifier(node, agent);
            agent.last_act = [&] { status = (notifier.*way.second)(); };
            if (on_service_thread) notifier.complete_something();
            agent.may_go = true;
            if (!on_service_thread) ok(post_software(notifier.evd, 1));
            REQUIRE(eventually([&] { return agent.ended == 1; }));
            const bool ends_own_thread = on_service_thread && way.second == &Notifier::close;
            ends_own_thread ? fails(status, DAT_INVALID_STATE) : ok(status);
        }
    }
}

TEST_CASE("agent: one that sets itself again stays away once it has been taken away") {
    SlowAgent agent;
    Node node;
    const Notifier notifier(node, agent);
    agent.last_act = [&] { dat_cno_modify_agent(notifier.cno, agent.proxy()); };
    notifier.complete_something();
    agent.await_calls(1);
    const Task removal([&] { return notifier.remove_agent(); });
    removal.await_sleep();
    agent.may_go = true;
    ok(removal.result());
    ok(post_software(notifier.evd, 1));
    CHECK(agent.begun.load() == 1);
}

TEST_CASE("agent: setting it again waits for nothing, and two calls may both take it away") {
    SlowAgent agent;
    std::atomic<int> removals = 0;
    Node node;
    const Notifier notifier(node, agent);
    agent.last_act = [&] { removals += notifier.remove_agent() == DAT_SUCCESS ? 1 : 0; };
    const Task first([&] { return post_software(notifier.evd, 1); });
    agent.await_calls(1);
    ok(dat_cno_modify_agent(notifier.cno, agent.proxy()));
    CHECK(agent.ended.load() == 0);
    const Task second([&] { return post_software(notifier.evd, 2); });
    agent.await_calls(2);
    agent.may_go = true;
    ok(first.result());
    ok(second.result());
    CHECK(removals.load() == 2);
}

}  // namespace
}  // namespace dapple::test
