// A thread that is held inside a call on one connection holds up no connection that shares no EVD
// with it. A page fault does the holding, so no test here depends on a speed.

#include <unistd.h>

#include <new>
#include <optional>

#include "test/api/threads/hold.h"
#include "test/api/threads/neighbours.h"
#include "test/faults/child.h"

namespace dapple::test {
namespace {

// A device uses the pages that it pinned, so no thread would touch the new one.
bool copies_in_hardware() {
    const bool is_software = device().unlisted || (device().reaches_by_tcp && !device().iwarp);
    return skips(!is_software, "the device does the copying");
}

struct HeldCall {
    // All that the other connection's owner might do, and then the held thread is let go.
    void expect_no_hold_up() {
        other.expect_traffic();
        other.expect_time_outs();
        const Waiter waiter(other.server.receives);
        ok(other.server.receive(other.sink));
        ok(other.client.send(other.source.part(0, 8)));
        ok(waiter.task.result());
        expect_success(other.client.requests, 0);
        const Connection fresh(nodes);
        fresh.expect_traffic();
        const bool was_held_throughout = page.release();
        REQUIRE(was_held_throughout);
    }

    PageHold page;  // outlives the IAs
    Nodes nodes;
    Connection held{nodes};
    Connection other{nodes};
};

DAT_RETURN poll_for_event(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
    DAT_RETURN status = DAT_QUEUE_EMPTY;
    for (const auto end = now_us() + 2 * kPatience; status == DAT_QUEUE_EMPTY && now_us() < end;) {
        status = dat_evd_dequeue(evd, event);
    }
    return status;
}

TEST_CASE("held call: a post that is reading its segments") {
    if (PageHold::is_unavailable()) return;
    HeldCall test;
    const Connection& held = test.held;
    auto* segment = new (test.page.bytes().data) DAT_LMR_TRIPLET(held.source.part(0, 32).local());
    ok(held.server.receive(held.sink, 1));
    test.page.arm();
    const Task post(
        [&] { return dat_ep_post_send(held.client.handle, 1, segment, cookie(2), kNoFlags); });
    test.page.await();
    test.expect_no_hold_up();
    ok(post.result());
    CHECK(expect_success(held.server.receives, 1).transfered_length == 32);
    expect_success(held.client.requests, 2);
}

TEST_CASE("held call: a poll that is storing its event") {
    if (PageHold::is_unavailable()) return;
    HeldCall test;
    const Connection& held = test.held;
    auto* event = new (test.page.bytes().data) DAT_EVENT{};
    ok(held.server.receive(held.sink, 1));
    ok(held.client.send(held.source.part(0, 32), 2));
    expect_success(held.client.requests, 2);
    test.page.arm();
    const Task poll([&] { return poll_for_event(held.server.receives, event); });
    test.page.await();
    test.expect_no_hold_up();
    ok(poll.result());
    CHECK(event->event_data.dto_completion_event_data.user_cookie.as_64 == 1);
}

// The service thread may be the one to copy, and nothing is promised while that is held. So
// `attempt` says whether it held the thread that it meant to, and is repeated until it has.
void until_the_caller_copies(const std::function<bool(HeldCall&)>& attempt) {
    if (copies_in_hardware() || PageHold::is_unavailable()) return;
    REQUIRE(eventually([&] {
        HeldCall test;
        return attempt(test);
    }));
}

TEST_CASE("held call: a post that is copying its message") {
    until_the_caller_copies([](HeldCall& test) {
        const Connection& held = test.held;
        const Region message = test.nodes.near.enrol(test.page.bytes()).part(0, 1000);
        message.fill(7);
        ok(held.server.receive(held.sink, 1));
        test.page.arm();
        std::atomic<int> caller = 0;
        const Task post([&] {
            caller = gettid();
            return held.client.send(message, 2);
        });
        const bool holds_caller = test.page.await() == caller;
        if (holds_caller) test.expect_no_hold_up();
        test.page.release();
        ok(post.result());
        expect_success(held.server.receives, 1);
        expect_success(held.client.requests, 2);
        CHECK(held.sink.part(0, message.size).holds(7));
        return holds_caller;
    });
}

TEST_CASE("held call: a poll that is placing a message") {
    until_the_caller_copies([](HeldCall& test) {
        const Connection& held = test.held;
        const Region sink = test.nodes.far.enrol(test.page.bytes()).part(0, 1000);
        ok(held.server.receive(sink, 1));
        test.page.arm();
        std::atomic<int> caller = 0;
        const Task poll([&] {
            caller = gettid();
            // While a thread polls, the work is left to it.
            for (int polls = 0; polls < 1000; ++polls) {
                if (const DAT_RETURN status = poll_empty(held.server.receives)) return status;
            }
            const DAT_RETURN status = held.client.send(held.source.part(0, sink.size), 2);
            DAT_EVENT event{};
            return status != DAT_SUCCESS ? status : poll_for_event(held.server.receives, &event);
        });
        const bool holds_caller = test.page.await() == caller;
        if (holds_caller) test.expect_no_hold_up();
        test.page.release();
        ok(poll.result());
        expect_success(held.client.requests, 2);
        CHECK(sink.holds(1));
        return holds_caller;
    });
}

// `revoke` is given an RMR whose key a held thread is writing under. It returns once it is revoked.
void expect_revocation_to_wait(
    const std::function<DAT_RETURN(HeldCall&, DAT_RMR_HANDLE, DAT_RMR_CONTEXT)>& revoke,
    const std::function<void(HeldCall&, DAT_RMR_HANDLE)>& first = {}) {
    until_the_caller_copies([&](HeldCall& test) {
        const Connection& held = test.held;
        const Region range = test.nodes.far.enrol(test.page.bytes()).part(0, 1000);
        DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
        ok(dat_rmr_create(test.nodes.far.pz, &rmr));
        const DAT_RMR_TRIPLET window =
            held.server.expose(rmr, range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
        test.page.arm();
        std::atomic<int> caller = 0;
        const Task write([&] {
            caller = gettid();
            for (int polls = 0; polls < 1000; ++polls) poll_empty(held.server.receives);
            DAT_RETURN status = held.client.write(held.source.part(0, range.size), window);
            DAT_EVENT event{};
            for (const auto end = now_us() + 2 * kPatience;
                 status == DAT_SUCCESS && now_us() < end;) {
                if (dat_evd_dequeue(held.client.requests, &event) == DAT_SUCCESS) break;
                status = poll_empty(held.server.receives);
            }
            return status;
        });
        const bool holds_caller = test.page.await() == caller;
        if (first) first(test, rmr);
        const Task revocation([&] { return revoke(test, rmr, window.rmr_context); });
        pause_for(kSecond / 20);
        CHECK_FALSE(revocation.finished());
        test.page.release();
        ok(revocation.result());
        CHECK(range.holds(1));
        ok(write.result());
        return holds_caller;
    });
}

TEST_CASE("held call: freeing an RMR waits for a write that is being placed") {
    expect_revocation_to_wait(
        [](HeldCall&, DAT_RMR_HANDLE rmr, DAT_RMR_CONTEXT) { return dat_rmr_free(rmr); });
}

TEST_CASE("held call: so does a send that invalidates it on another connection") {
    expect_revocation_to_wait([](HeldCall& test, DAT_RMR_HANDLE, DAT_RMR_CONTEXT key) {
        const Connection& other = test.other;
        DAT_LMR_TRIPLET note = other.source.part(0, 8).local();
        DAT_EVENT event{};
        const bool arrived =
            other.server.receive(other.sink) == DAT_SUCCESS &&
            dat_ep_post_send_with_invalidate(other.client.handle, 1, &note, cookie(0), kNoFlags,
                                             DAT_TRUE, key) == DAT_SUCCESS &&
            poll_for_event(other.server.receives, &event) == DAT_SUCCESS;
        const auto& received = event.event_data.dto_completion_event_data;
        return arrived && received.status == DAT_DTO_SUCCESS && received.rmr_context == key
                   ? DAT_RETURN{DAT_SUCCESS}
                   : kWrongResult;
    });
}

TEST_CASE("held call: so does an unbind, and a reset of its EP waits for that") {
    // If the poller is preempted, the write may become a copy by the peer. An unbind gives up on
    // that after a second, which may be before it has been seen asleep.
    const Setting rings_only("DAPPLE_SHM_DIRECT_COPY", "0");
    std::optional<Task> unbind;
    const auto start_to_unbind = [&](HeldCall& test, DAT_RMR_HANDLE rmr) {
        unbind.emplace([ep = test.other.server.handle, rmr] {
            const DAT_LMR_TRIPLET nothing{};
            return dat_rmr_bind(rmr, nullptr, &nothing, DAT_MEM_PRIV_NONE_FLAG, DAT_VA_TYPE_VA, ep,
                                cookie(0), kNoFlags, nullptr);
        });
        unbind->await_sleep();
    };
    const auto reset = [](HeldCall& test, DAT_RMR_HANDLE rmr, DAT_RMR_CONTEXT) {
        DAT_EP_HANDLE ep = test.other.server.handle;
        DAT_RMR_PARAM afterwards{};
        const bool is_unbound = dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS &&
                                dat_ep_reset(ep) == DAT_SUCCESS &&
                                dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &afterwards) == DAT_SUCCESS &&
                                afterwards.rmr_context == 0;
        return is_unbound ? DAT_RETURN{DAT_SUCCESS} : kWrongResult;
    };
    expect_revocation_to_wait(reset, start_to_unbind);
    if (unbind) ok(unbind->result());
}

TEST_CASE("a poll that finds a flush finds the EP disconnected") {
    if (copies_in_hardware()) return;
    Nodes nodes;
    for (int round = 0; round < 20; ++round) {
        const Connection connection(nodes);
        const Endpoint& server = connection.server;
        ok(server.receive(connection.sink.part(0, 8)));
        ok(server.receive(connection.sink));
        for (int polls = 0; polls < 1000; ++polls) ok(poll_empty(server.receives));
        ok(connection.client.send(connection.source.part(0, 16)));  // too long
        DAT_EVENT event{};
        ok(poll_for_event(server.receives, &event));
        ok(poll_for_event(server.receives, &event));
        REQUIRE(event.event_data.dto_completion_event_data.status == DAT_DTO_ERR_FLUSHED);
        DAT_EP_PARAM parameters{};
        if (round % 2 == 0) {
            ok(dat_ep_query(server.handle, DAT_EP_FIELD_ALL, &parameters));
            CHECK(parameters.ep_state == DAT_EP_STATE_DISCONNECTED);
        }
        ok(dat_ep_reset(server.handle));
    }
}

}  // namespace
}  // namespace dapple::test
