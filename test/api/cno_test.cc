// Notification: CNOs, and completions that notify nobody.

#include <fcntl.h>
#include <poll.h>

#include <atomic>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

DAT_EVD_HANDLE next_trigger(DAT_CNO_HANDLE cno, Where where = Where::current()) {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    ok(dat_cno_wait(cno, kPatience, &evd), where);
    return evd;
}

DAT_EVD_HANDLE pending_trigger(DAT_CNO_HANDLE cno) {
    DAT_EVD_HANDLE evd = &evd;
    ok(dat_cno_trigger(cno, &evd));
    return evd;
}

DAT_CNO_PARAM query_cno(DAT_CNO_HANDLE cno) {
    DAT_CNO_PARAM param{};
    ok(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &param));
    return param;
}

bool readable(int fd, DAT_TIMEOUT timeout = 0) {
    pollfd entry{.fd = fd, .events = POLLIN};
    return poll(&entry, 1, timeout / 1000) == 1 && entry.revents == POLLIN;
}

// Declared before the IA, so that it outlives every call.
struct Agent {
    DAT_OS_WAIT_PROXY_AGENT proxy() {
        return {this, [](void* self, DAT_EVD_HANDLE source) {
                    static_cast<Agent*>(self)->evd = source;
                    ++static_cast<Agent*>(self)->calls;
                }};
    }
    bool reaches(int count) const {
        return eventually([&] { return calls == count; });
    }

    std::atomic<DAT_EVD_HANDLE> evd = DAT_HANDLE_NULL;
    std::atomic<int> calls = 0;
};

TEST_CASE_FIXTURE(Node, "CNO: a wait gives each triggered EVD that still has events once") {
    const DAT_CNO_HANDLE notifier = cno();
    CHECK(query_cno(notifier).ia_handle == ia);
    CHECK(query_cno(notifier).proxy_type == DAT_PROXY_TYPE_NONE);
    const DAT_EVD_HANDLE first = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    const DAT_EVD_HANDLE second = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    const DAT_EVD_HANDLE drained = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    expect_no_trigger(notifier);

    for (const DAT_EVD_HANDLE queue : {drained, first, second, first}) ok(post_software(queue, 1));
    expect_software(drained, 1);
    const DAT_EVD_HANDLE one = next_trigger(notifier);
    CHECK((one == first || one == second));
    CHECK(next_trigger(notifier) == (one == first ? second : first));
    expect_no_trigger(notifier);
}

TEST_CASE_FIXTURE(Node, "CNO: an EVD that a take leaves with events is triggered again") {
    const DAT_CNO_HANDLE notifier = cno();
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    for (int i = 0; i < 4; ++i) ok(post_software(queue, i));
    for (int i = 0; i < 4; ++i) {
        REQUIRE(pending_trigger(notifier) == queue);
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        ok(i % 2 == 0 ? dat_evd_dequeue(queue, &event) : dat_evd_wait(queue, 0, 1, &event, &more));
    }
    expect_no_trigger(notifier);
}

TEST_CASE_FIXTURE(Pair, "CNO: completions and connection events wake its waiter") {
    const DAT_CNO_HANDLE notifier = far.cno();
    ok(dat_evd_modify_cno(server.receives, notifier));
    ok(dat_evd_modify_cno(server.connections, notifier));
    const Region sink = far.region(8);
    const Region source = near.region(8);
    for (int i = 0; i < 4; ++i) {
        const bool sending = i < 3;
        if (sending) ok(server.receive(sink, i));
        DAT_EVD_HANDLE source_evd = DAT_HANDLE_NULL;
        const Task waiter([&] { return dat_cno_wait(notifier, 2 * kPatience, &source_evd); });
        waiter.await_sleep();
        ok(sending ? client.send(source) : dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
        ok(waiter.result());
        CHECK(source_evd == (sending ? server.receives : server.connections));
        DAT_EVENT event{};
        ok(dat_evd_dequeue(source_evd, &event));
    }
}

TEST_CASE_FIXTURE(Pair, "CNO: no wake-up is lost in a long exchange") {
    const DAT_CNO_HANDLE notifier = far.cno();
    ok(dat_evd_modify_cno(server.receives, notifier));
    const Region sink = far.region(8);
    const Region source = near.region(8);
    for (int i = 0; i < rounds(500); ++i) {
        ok(server.receive(sink, i));
        ok(client.send(source, i));
        REQUIRE(next_trigger(notifier) == server.receives);
        DAT_EVENT event{};
        ok(dat_evd_dequeue(server.receives, &event));
        expect_success(client.requests, i);
    }
}

TEST_CASE_FIXTURE(Node, "CNO: an EVD that is disabled or has a waiter does not trigger it") {
    const DAT_CNO_HANDLE notifier = cno();
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    ok(dat_evd_disable(queue));
    ok(post_software(queue, 1));
    expect_no_trigger(notifier);
    expect_software(queue, 1);
    ok(dat_evd_enable(queue));

    const Waiter waiter(queue, 2);
    ok(post_software(queue, 2));
    expect_no_trigger(notifier);
    ok(post_software(queue, 3));
    ok(waiter.task.result());

    ok(post_software(queue, 4));
    CHECK(next_trigger(notifier) == queue);
}

TEST_CASE_FIXTURE(Node, "CNO: an EVD moves to another, or to none") {
    const DAT_CNO_HANDLE first = cno();
    const DAT_CNO_HANDLE second = cno();
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8, first);
    fails(dat_cno_free(first), DAT_INVALID_STATE);
    ok(dat_evd_modify_cno(queue, second));
    CHECK(query_evd(queue).cno_handle == second);
    ok(post_software(queue, 1));
    expect_no_trigger(first);
    CHECK(next_trigger(second) == queue);
    ok(dat_cno_free(first));

    ok(dat_evd_modify_cno(queue, DAT_HANDLE_NULL));
    ok(post_software(queue, 2));
    expect_no_trigger(second);
    ok(dat_cno_free(second));
}

TEST_CASE_FIXTURE(Node, "CNO: triggers come oldest first") {
    const DAT_CNO_HANDLE notifier = cno();
    const auto make = [&] { return evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier); };
    const DAT_EVD_HANDLE queues[] = {make(), make(), make()};
    for (const int index : {1, 2, 0, 1}) ok(post_software(queues[index], 1));
    for (const int index : {1, 2, 0}) CHECK(pending_trigger(notifier) == queues[index]);
}

TEST_CASE_FIXTURE(Node, "CNO: it may be replaced and freed while another thread posts") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG);
    std::atomic<bool> done = false;
    const Task poster([&] {
        DAT_RETURN status = DAT_SUCCESS;
        for (DAT_EVENT event{}; !done && status == DAT_SUCCESS;) {
            status = post_software(queue, 1);
            if (status == DAT_SUCCESS) status = dat_evd_dequeue(queue, &event);
        }
        return status;
    });
    // Each takes the number of the last one's descriptor, so a late write would show.
    DAT_RETURN status = DAT_SUCCESS;
    bool any_readable = false;
    for (int i = 0; i < rounds(2000) && status == DAT_SUCCESS; ++i) {
        DAT_FD fd = -1;
        DAT_CNO_HANDLE notifier = DAT_HANDLE_NULL;
        status = dat_cno_fd_create(ia, &fd, &notifier);
        any_readable |= readable(fd);
        status |= dat_evd_modify_cno(queue, notifier);
        status |= dat_evd_modify_cno(queue, DAT_HANDLE_NULL);
        status |= dat_cno_free(notifier);
    }
    done = true;
    ok(status);
    ok(poster.result());
    CHECK_FALSE(any_readable);
}

TEST_CASE_FIXTURE(Node, "CNO: it never gives an EVD that has been freed") {
    const DAT_CNO_HANDLE notifier = cno();
    evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    ok(post_software(queue, 1));
    ok(dat_evd_free(queue));
    expect_no_trigger(notifier);
}

TEST_CASE_FIXTURE(Node, "CNO: freeing its last EVD aborts its waiter") {
    const DAT_CNO_HANDLE notifier = cno();
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    DAT_EVD_HANDLE source = queue;
    const Task waiter([&] { return dat_cno_wait(notifier, 2 * kPatience, &source); });
    waiter.await_sleep();
    ok(dat_evd_free(queue));
    fails(waiter.result(), DAT_ABORT);
    CHECK(source == nullptr);
}

TEST_CASE_FIXTURE(Node, "CNO: dat_cno_trigger takes a trigger without blocking") {
    const DAT_CNO_HANDLE notifier = cno();
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    CHECK(pending_trigger(notifier) == nullptr);
    ok(post_software(queue, 1));
    CHECK(pending_trigger(notifier) == queue);
    CHECK(pending_trigger(notifier) == nullptr);
    expect_software(queue, 1);
}

TEST_CASE("CNO: an agent is called once, with no DAT call made, and then removed") {
    Agent agent;
    Pair pair;
    DAT_CNO_HANDLE notifier = DAT_HANDLE_NULL;
    ok(dat_cno_create(pair.far.ia, agent.proxy(), &notifier));
    CHECK(query_cno(notifier).proxy_type == DAT_PROXY_TYPE_AGENT);
    CHECK(query_cno(notifier).proxy.agent.instance_data == &agent);
    const DAT_EVD_HANDLE queue = pair.far.evd(DAT_EVD_SOFTWARE_FLAG, 8, notifier);
    ok(dat_evd_modify_cno(pair.server.receives, notifier));

    ok(pair.server.receive(pair.far.region(8)));
    ok(pair.client.send(pair.near.region(8)));
    REQUIRE(agent.reaches(1));
    CHECK(agent.evd.load() == pair.server.receives);
    CHECK(query_cno(notifier).proxy_type == DAT_PROXY_TYPE_NONE);
    expect_success(pair.server.receives, 0);

    ok(post_software(queue, 1));
    CHECK(next_trigger(notifier) == queue);
    expect_software(queue, 1);
    pause_for(kMoment);
    CHECK(agent.calls.load() == 1);

    ok(dat_cno_modify_agent(notifier, agent.proxy()));
    ok(post_software(queue, 2));
    REQUIRE(agent.reaches(2));
    CHECK(agent.evd.load() == queue);
    expect_software(queue, 2);

    ok(dat_cno_modify_agent(notifier, agent.proxy()));
    ok(dat_cno_modify_agent(notifier, DAT_OS_WAIT_PROXY_AGENT_NULL));
    ok(post_software(queue, 3));
    pause_for(kMoment);
    CHECK(agent.calls.load() == 2);
}

TEST_CASE("CNO: an agent may call back into the library") {
    struct Drainer {
        static void run(void* self, DAT_EVD_HANDLE evd) {
            auto& drainer = *static_cast<Drainer*>(self);
            dat_cno_modify_agent(drainer.cno, {self, run});
            for (DAT_EVENT event{}; dat_evd_dequeue(evd, &event) == DAT_SUCCESS;) ++drainer.taken;
        }
        DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;
        std::atomic<int> taken = 0;
    } drainer;
    Pair pair;
    drainer.cno = pair.far.cno();
    ok(dat_cno_modify_agent(drainer.cno, {&drainer, Drainer::run}));
    ok(dat_evd_modify_cno(pair.server.receives, drainer.cno));
    const Region sink = pair.far.region(8);
    const Region source = pair.near.region(8);
    for (int i = 1; i <= 5; ++i) {
        ok(pair.server.receive(sink));
        ok(pair.client.send(source));
        REQUIRE(eventually([&] { return drainer.taken == i; }));
    }
}

TEST_CASE_FIXTURE(Pair, "CNO: its descriptor becomes readable with no DAT call made") {
    DAT_FD fd = -1;
    DAT_CNO_HANDLE notifier = DAT_HANDLE_NULL;
    ok(dat_cno_fd_create(far.ia, &fd, &notifier));
    CHECK(query_cno(notifier).proxy_type == DAT_PROXY_TYPE_FD);
    CHECK(query_cno(notifier).proxy.fd == fd);
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC);
    ok(dat_evd_modify_cno(server.receives, notifier));
    const Region sink = far.region(8);
    const Region source = near.region(8);

    // Each of the three ways to clear it, twice, to show that it can be set again.
    for (int i = 0; i < 6; ++i) {
        INFO("round ", i);
        ok(server.receive(sink));
        CHECK_FALSE(readable(fd));
        ok(client.send(source));
        REQUIRE(readable(fd, kPatience));
        CHECK(readable(fd));

        DAT_EVENT event{};
        if (i % 3 < 2) {
            CHECK((i % 3 == 0 ? next_trigger(notifier) : pending_trigger(notifier)) ==
                  server.receives);
            CHECK_FALSE(readable(fd));
        }
        ok(dat_evd_dequeue(server.receives, &event));
        if (i % 3 == 2) CHECK(dat_evd_dequeue(server.receives, &event) == DAT_QUEUE_EMPTY);
    }
    CHECK_FALSE(readable(fd));
    ok(dat_evd_modify_cno(server.receives, DAT_HANDLE_NULL));
    ok(dat_cno_free(notifier));
    CHECK(fcntl(fd, F_GETFD) == -1);
}

// `post(id, loud)` makes one completion on `evd`.
void check_quiet_completions(const Node& node, DAT_EVD_HANDLE evd,
                             const std::function<void(int, bool)>& post) {
    {
        const Waiter waiter(evd);
        post(1, false);
        pause_for(2 * kMoment);
        CHECK_FALSE(waiter.task.finished());
        post(2, true);
        ok(waiter.task.result());
        CHECK(waiter.event.event_data.dto_completion_event_data.user_cookie.as_64 == 1);
        expect_success(evd, 2);
    }

    const DAT_CNO_HANDLE notifier = node.cno();
    ok(dat_evd_modify_cno(evd, notifier));
    post(3, false);
    expect_no_trigger(notifier);
    DAT_EVENT event{};
    REQUIRE(eventually([&] { return dat_evd_dequeue(evd, &event) == DAT_SUCCESS; }));
    CHECK(event.event_data.dto_completion_event_data.user_cookie.as_64 == 3);
    post(4, true);
    CHECK(next_trigger(notifier) == evd);
    expect_success(evd, 4);
}

TEST_CASE("notification: an unsignalled request is queued but wakes nobody") {
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
    Pair pair(attributes);
    const Region source = pair.near.region(8);
    const Region sink = pair.far.region(8);
    check_quiet_completions(pair.near, pair.client.requests, [&](int id, bool loud) {
        ok(pair.client.write(source, sink.remote(), id,
                             loud ? 0 : DAT_COMPLETION_UNSIGNALLED_FLAG));
    });
}

TEST_CASE("notification: an unsignalled receive is queued but wakes nobody") {
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.recv_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
    Pair pair(attributes);
    const Region source = pair.near.region(8);
    const Region sink = pair.far.region(8);
    check_quiet_completions(pair.far, pair.server.receives, [&](int id, bool loud) {
        ok(pair.server.receive(sink, id, loud ? 0 : DAT_COMPLETION_UNSIGNALLED_FLAG));
        ok(pair.client.send(source));
    });
}

TEST_CASE(
    "notification: only a solicited send, or a failure, wakes a receiver that asks for that") {
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    Pair pair(attributes);
    const Region source = pair.near.region(8);
    const Region sink = pair.far.region(8);
    const auto post = [&](int id, bool loud) {
        ok(pair.server.receive(sink, id));
        ok(pair.client.send(source, 0, loud ? DAT_COMPLETION_SOLICITED_WAIT_FLAG : 0));
    };
    if (device().all_sends_solicit) {
        const Waiter waiter(pair.server.receives);
        post(1, true);
        ok(waiter.task.result());
    } else {
        check_quiet_completions(pair.far, pair.server.receives, post);
    }

    ok(pair.server.receive(sink));
    const Waiter waiter(pair.server.receives);
    ok(dat_ep_disconnect(pair.client.handle, DAT_CLOSE_ABRUPT_FLAG));
    ok(waiter.task.result());
    CHECK(waiter.event.event_data.dto_completion_event_data.status == DAT_DTO_ERR_FLUSHED);
}

}  // namespace
}  // namespace dapple::test
