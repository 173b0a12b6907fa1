#include <atomic>
#include <ctime>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

constexpr int kEveryStream = DAT_EVD_SOFTWARE_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_DTO_FLAG |
                             DAT_EVD_CONNECTION_FLAG | DAT_EVD_RMR_BIND_FLAG;

// Waits until `count` events are queued, taking none. The EVD must be longer than that.
bool holds_eventually(DAT_EVD_HANDLE evd, DAT_COUNT count) {
    return eventually([=] {
        DAT_EVENT event{};
        DAT_COUNT queued = 0;
        const DAT_RETURN status = dat_evd_wait(evd, 0, count + 1, &event, &queued);
        return DAT_GET_TYPE(status) == DAT_TIMEOUT_EXPIRED && queued == count;
    });
}

TEST_CASE_FIXTURE(Node, "EVD: a query shows how it was made and its state") {
    const DAT_CNO_HANDLE notifier = cno();
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG, 10, notifier);
    const DAT_EVD_PARAM param = query_evd(queue);
    CHECK(param.ia_handle == ia);
    CHECK(param.evd_qlen >= 10);
    CHECK(param.cno_handle == notifier);
    CHECK(param.evd_flags == (DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG));

    const auto state = [&] { return query_evd(queue).evd_state & 0xF; };
    CHECK(state() == (DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE));
    ok(dat_evd_disable(queue));
    ok(dat_evd_disable(queue));
    CHECK(state() == (DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_WAITABLE));
    ok(dat_evd_set_unwaitable(queue));
    CHECK(state() == (DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_UNWAITABLE));
    ok(dat_evd_enable(queue));
    ok(dat_evd_clear_unwaitable(queue));
    CHECK(state() == (DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE));
}

TEST_CASE_FIXTURE(Node, "EVD: events come out in order, then a bare DAT_QUEUE_EMPTY") {
    for (const int flags : {int{DAT_EVD_SOFTWARE_FLAG}, kEveryStream}) {
        const DAT_EVD_HANDLE queue = evd(flags, 5);
        DAT_EVENT event{};
        for (std::uintptr_t lap = 0; lap < 30; lap += 3) {
            for (std::uintptr_t i = 0; i < 3; ++i) ok(post_software(queue, ~(lap + i)));
            for (std::uintptr_t i = 0; i < 3; ++i) {
                ok(dat_evd_dequeue(queue, &event));
                CHECK(event.event_number == DAT_SOFTWARE_EVENT);
                CHECK(event.evd_handle == queue);
                CHECK(software_value(event) == ~(lap + i));
            }
            CHECK(dat_evd_dequeue(queue, &event) == DAT_QUEUE_EMPTY);
        }
    }
}

TEST_CASE_FIXTURE(Node, "EVD: a wait below its threshold times out and takes nothing") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8);
    DAT_EVENT event{};
    DAT_COUNT more = -1;
    fails(dat_evd_wait(queue, 0, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
    CHECK(more == 0);
    ok(post_software(queue, 1));
    ok(post_software(queue, 2));

    const std::uint64_t start = now_us();
    fails(dat_evd_wait(queue, kMoment, 3, &event, &more), DAT_TIMEOUT_EXPIRED);
    CHECK(now_us() - start >= kMoment);
    CHECK(more == 2);

    ok(dat_evd_wait(queue, DAT_TIMEOUT_INFINITE, 2, &event, &more));
    CHECK(software_value(event) == 1);
    CHECK(more == 1);
}

TEST_CASE_FIXTURE(Node, "EVD: a waiter sleeps until its threshold is met") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG);
    Waiter waiter(queue, 3);
    ok(post_software(queue, 1));
    ok(post_software(queue, 2));
    waiter.task.await_sleep();
    ok(post_software(queue, 3));
    ok(waiter.task.result());
    CHECK(software_value(waiter.event) == 1);
    CHECK(waiter.more == 2);
}

TEST_CASE_FIXTURE(Pair, "EVD: a threshold counts completions") {
    const Region sink = far.region(8);
    const Region source = near.region(8);
    for (int i = 0; i < 3; ++i) ok(server.receive(sink, i));
    Waiter waiter(server.receives, 3);
    for (int i = 0; i < 3; ++i) {
        waiter.task.await_sleep();
        ok(client.send(source));
        expect_success(client.requests, 0);
    }
    ok(waiter.task.result());
    CHECK(waiter.event.event_data.dto_completion_event_data.user_cookie.as_64 == 0);
    CHECK(waiter.more == 2);
}

TEST_CASE_FIXTURE(Node, "EVD: a waiter has it to itself") {
    const DAT_EVD_HANDLE queue = evd(kEveryStream);
    Waiter waiter(queue);
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    fails(dat_evd_wait(queue, 0, 1, &event, &more), DAT_INVALID_STATE);
    fails(dat_evd_dequeue(queue, &event), DAT_INVALID_STATE);
    ok(post_software(queue, 1));
    ok(waiter.task.result());
    CHECK(dat_evd_dequeue(queue, &event) == DAT_QUEUE_EMPTY);
}

TEST_CASE_FIXTURE(Node, "EVD: unwaitable ends present and future waits, but not dequeues") {
    const DAT_EVD_HANDLE queue = evd(kEveryStream);
    Waiter waiter(queue);
    ok(dat_evd_set_unwaitable(queue));
    fails(waiter.task.result(), DAT_INVALID_STATE);

    DAT_EVENT event{};
    DAT_COUNT more = 0;
    ok(post_software(queue, 1));
    ok(post_software(queue, 2));
    fails(dat_evd_wait(queue, 0, 1, &event, &more), DAT_INVALID_STATE);
    ok(dat_evd_dequeue(queue, &event));
    ok(dat_evd_clear_unwaitable(queue));
    expect_software(queue, 2);
}

TEST_CASE_FIXTURE(Node, "EVD: freeing it aborts its waiter") {
    for (const int flags : {int{DAT_EVD_SOFTWARE_FLAG}, kEveryStream}) {
        const DAT_EVD_HANDLE queue = evd(flags);
        const Waiter waiter(queue);
        ok(dat_evd_free(queue));
        fails(waiter.task.result(), DAT_ABORT);
    }
}

TEST_CASE_FIXTURE(Node, "EVD: an overflow is reported once until something is dequeued") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 5);
    const DAT_COUNT length = query_evd(queue).evd_qlen;
    for (int i = 0; i < length; ++i) ok(post_software(queue, i));
    expect_no_event(async);

    fails(post_software(queue, 100), DAT_QUEUE_FULL);
    fails(post_software(queue, 101), DAT_QUEUE_FULL);
    CHECK(expect_async(async, DAT_ASYNC_ERROR_EVD_OVERFLOW, queue) == DAT_EVD_OVERFLOW_ERROR);
    expect_no_event(async);

    expect_software(queue, 0);
    ok(post_software(queue, length));
    fails(post_software(queue, 102), DAT_QUEUE_FULL);
    expect_async(async, DAT_ASYNC_ERROR_EVD_OVERFLOW, queue);
    for (int i = 1; i <= length; ++i) expect_software(queue, i);
    expect_no_event(queue);
}

TEST_CASE_FIXTURE(Pair, "EVD: completions beyond its length wait, and are no overflow") {
    ok(dat_evd_resize(server.receives, 1));
    ok(dat_evd_resize(client.requests, 1));
    const Region sink = far.region(50);
    const Region source = near.region_with(1, 50);
    for (int i = 0; i < 50; ++i) ok(server.receive(sink.part(i, 1), i));
    for (int i = 0; i < 50; ++i) ok(client.send(source.part(i, 1), i));
    REQUIRE(eventually([&] { return sink.holds(1); }));
    for (int i = 0; i < 50; ++i) expect_success(server.receives, i);
    for (int i = 0; i < 50; ++i) expect_success(client.requests, i);
    expect_no_event(near.async);
    expect_no_event(far.async);
}

TEST_CASE_FIXTURE(Nodes, "EVD: connection events beyond its length wait, and report the overflow") {
    const DAT_EVD_HANDLE queue = near.evd(DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, 1);
    const Listener listener = far.listen();
    Endpoint clients[3];
    for (Endpoint& client : clients) {
        client = near.endpoint_on(queue);
        ok(client.connect(listener));
        ok(dat_cr_accept(listener.next_request(), far.endpoint().handle, 0, nullptr));
        REQUIRE(eventually([&] { return client.state() == DAT_EP_STATE_CONNECTED; }));
    }
    expect_async(near.async, DAT_ASYNC_ERROR_EVD_OVERFLOW, queue);
    for (const Endpoint& client : clients) client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
}

TEST_CASE_FIXTURE(Nodes, "EVD: one queue carries every stream, flushes before the disconnect") {
    const DAT_EVD_HANDLE merged = far.evd(kEveryStream);
    Listener listener{.evd = merged, .address = far.address};
    ok(dat_psp_create_any(far.ia, &listener.qualifier, merged, DAT_PSP_CONSUMER_FLAG,
                          &listener.psp));
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint_on(merged);
    const Region buffer = far.region(64);
    for (int i = 0; i < 4; ++i) ok(server.receive(buffer, i));

    ok(client.connect(listener));
    ok(dat_cr_accept(listener.next_request(), server.handle, 0, nullptr));
    client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ok(client.send(near.region(8)));
    expect_success(client.requests, 0);
    server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    expect_success(merged, 0);
    ok(post_software(merged, 7));
    expect_software(merged, 7);
    if (device().windows) server.expose(far.rmr(), buffer, DAT_MEM_PRIV_REMOTE_READ_FLAG);

    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
    REQUIRE(eventually([&] { return server.state() == DAT_EP_STATE_DISCONNECTED; }));
    for (int i = 1; i < 4; ++i) expect_flush(merged, i);
    server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_no_event(merged);
}

TEST_CASE_FIXTURE(Pair, "EVD: an idle process sleeps") {
    expect_traffic(client, server);
    const Waiter waiter(server.receives);
    pause_for(5 * kMoment);
    const std::clock_t before = std::clock();
    pause_for(10 * kMoment);
    const std::clock_t used = std::clock() - before;
    CHECK(used < 5 * kMoment * (CLOCKS_PER_SEC / kSecond));
    ok(dat_evd_set_unwaitable(server.receives));
}

TEST_CASE_FIXTURE(Node, "EVD resize: it grows and shrinks around its events") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 4);
    for (int i = 0; i < 3; ++i) ok(post_software(queue, i));
    expect_software(queue, 0);
    for (int i = 3; i < 5; ++i) ok(post_software(queue, i));

    ok(dat_evd_resize(queue, 100));
    CHECK(query_evd(queue).evd_qlen == 100);
    for (int i = 5; i <= 100; ++i) ok(post_software(queue, i));
    fails(post_software(queue, 0), DAT_QUEUE_FULL);
    for (int i = 1; i <= 94; ++i) expect_software(queue, i);

    fails(dat_evd_resize(queue, 5), DAT_INVALID_STATE);
    CHECK(query_evd(queue).evd_qlen == 100);
    ok(dat_evd_resize(queue, 6));
    fails(post_software(queue, 0), DAT_QUEUE_FULL);
    for (int i = 95; i <= 100; ++i) expect_software(queue, i);
}

TEST_CASE_FIXTURE(Node, "EVD resize: a length beyond the IA's limit is refused, as on creation") {
    const DAT_COUNT too_long = device().limits.max_evd_qlen + 1;
    DAT_EVD_HANDLE queue = DAT_HANDLE_NULL;
    fails(dat_evd_create(ia, too_long, DAT_HANDLE_NULL, DAT_EVD_SOFTWARE_FLAG, &queue),
          DAT_INSUFFICIENT_RESOURCES);
    queue = evd(DAT_EVD_SOFTWARE_FLAG, 4);
    fails(dat_evd_resize(queue, too_long), DAT_INSUFFICIENT_RESOURCES);
    CHECK(query_evd(queue).evd_qlen == 4);
}

TEST_CASE_FIXTURE(Pair, "EVD resize: completions count as pending") {
    const Region sink = far.region(8);
    const Region source = near.region(8);
    for (int i = 0; i < 6; ++i) ok(server.receive(sink, i));
    for (int i = 0; i < 6; ++i) ok(client.send(source));
    REQUIRE(holds_eventually(server.receives, 6));
    fails(dat_evd_resize(server.receives, 5), DAT_INVALID_STATE);
    ok(dat_evd_resize(server.receives, 6));
    for (int i = 0; i < 6; ++i) expect_success(server.receives, i);
}

TEST_CASE_FIXTURE(Pair, "EVD resize: it may be longer than the device's queues") {
    ok(dat_evd_resize(server.receives, 100'000));
    CHECK(query_evd(server.receives).evd_qlen >= 100'000);
    expect_traffic(client, server);
    ok(dat_evd_resize(server.receives, 2));
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Node, "EVD resize: a sleeping waiter still wakes, on the async EVD too") {
    const DAT_EVD_HANDLE queue = evd(kEveryStream, 1);
    const Waiter waiter(queue);
    const Waiter async_waiter(async);
    ok(dat_evd_resize(queue, 300));
    ok(dat_evd_resize(queue, 1));
    ok(dat_evd_resize(async, 300));
    ok(post_software(queue, 1));
    ok(waiter.task.result());
    ok(post_software(queue, 2));
    fails(post_software(queue, 3), DAT_QUEUE_FULL);
    ok(async_waiter.task.result());
    CHECK(async_waiter.event.event_number == DAT_ASYNC_ERROR_EVD_OVERFLOW);
}

// Keeps changing an EVD's length, from a thread of its own.
class Resizer {
public:
    explicit Resizer(DAT_EVD_HANDLE evd) : task_([this, evd] { return run(evd); }) {}
    ~Resizer() { stopping_ = true; }

    int resizes() const { return resizes_; }
    DAT_RETURN stop() {
        stopping_ = true;
        return task_.result();
    }

private:
    DAT_RETURN run(DAT_EVD_HANDLE evd) {
        constexpr DAT_COUNT kLengths[] = {3, 500, 17, 64, 1, 2000, 40};
        for (unsigned i = 0; !stopping_; ++i) {
            const DAT_RETURN status = dat_evd_resize(evd, kLengths[i % 7]);
            if (status == DAT_SUCCESS) {
                ++resizes_;
            } else if (DAT_GET_TYPE(status) != DAT_INVALID_STATE) {
                return status;
            }
            pause_for(device().emulated ? 2000 : 50);
        }
        return DAT_SUCCESS;
    }

    std::atomic<bool> stopping_ = false;
    std::atomic<int> resizes_ = 0;
    Task task_;
};

TEST_CASE_FIXTURE(Node, "EVD resize: nothing is lost, doubled or reordered under producers") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 16);
    std::atomic<bool> enough = false;
    std::uintptr_t posted[2] = {};
    const auto produce = [&](std::uintptr_t producer) -> DAT_RETURN {
        for (const std::uint64_t end = now_us() + kPatience; !enough && now_us() < end;) {
            const DAT_RETURN status = post_software(queue, 2 * posted[producer] + producer);
            if (status == DAT_SUCCESS) {
                ++posted[producer];
            } else if (DAT_GET_TYPE(status) == DAT_QUEUE_FULL) {
                pause_for(20);
            } else {
                return status;
            }
        }
        return DAT_SUCCESS;
    };
    const Task first([&] { return produce(0); });
    const Task second([&] { return produce(1); });
    Resizer resizer(queue);

    std::uintptr_t taken[2] = {};
    const auto take = [&](const DAT_EVENT& event) {
        const std::uintptr_t value = software_value(event);
        REQUIRE(value / 2 == taken[value % 2]++);
    };
    while (resizer.resizes() < rounds(500) || taken[0] < 1000 || taken[1] < 1000) {
        take(next_event(queue));
    }
    enough = true;
    ok(first.result());
    ok(second.result());
    for (DAT_EVENT event{}; dat_evd_dequeue(queue, &event) == DAT_SUCCESS;) take(event);
    ok(resizer.stop());
    CHECK(taken[0] == posted[0]);
    CHECK(taken[1] == posted[1]);
}

TEST_CASE_FIXTURE(Pair, "EVD resize: no completion is lost under a live endpoint") {
    constexpr int kBurst = 24;
    const Region sink = far.region(kBurst * 16);
    const Region source = near.region(kBurst * 16);
    Resizer receive_resizer(server.receives);
    Resizer request_resizer(client.requests);
    for (int lap = 0; lap < rounds(100) || receive_resizer.resizes() < rounds(200); ++lap) {
        source.fill(lap);
        for (int i = 0; i < kBurst; ++i) {
            ok(server.receive(sink.part(i * 16, 16), lap * kBurst + i));
            ok(client.send(source.part(i * 16, 16), lap * kBurst + i));
        }
        for (int i = 0; i < kBurst; ++i) {
            expect_success(server.receives, lap * kBurst + i);
            expect_success(client.requests, lap * kBurst + i);
        }
        REQUIRE(sink.holds(lap));
    }
    ok(receive_resizer.stop());
    ok(request_resizer.stop());
    expect_no_event(server.receives);
    expect_no_event(client.requests);
}

TEST_CASE_FIXTURE(Node, "EVD: two threads that dequeue share the events exactly") {
    constexpr std::uintptr_t kEvents = 20'000;
    const DAT_EVD_HANDLE queue = evd(kEveryStream, kEvents);
    for (std::uintptr_t i = 1; i <= kEvents; ++i) ok(post_software(queue, i));
    std::atomic<std::uintptr_t> sum = 0;
    const auto drain = [&] {
        DAT_EVENT event{};
        DAT_RETURN status = DAT_SUCCESS;
        while ((status = dat_evd_dequeue(queue, &event)) == DAT_SUCCESS) {
            sum += software_value(event) * software_value(event);
        }
        return status;
    };
    const Task other(drain);
    CHECK(drain() == DAT_QUEUE_EMPTY);
    CHECK(other.result() == DAT_QUEUE_EMPTY);
    CHECK(sum.load() == kEvents * (kEvents + 1) * (2 * kEvents + 1) / 6);
}

}  // namespace
}  // namespace dapple::test
