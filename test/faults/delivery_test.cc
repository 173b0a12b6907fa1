// A send may succeed while it is still in the ring. That must mean what it does on InfiniBand.

#include <unistd.h>

#include <csignal>

#include "test/faults/child.h"

namespace dapple::test {
namespace {

TEST_CASE("delivery: a send fails if its receive is too short, wherever that is in the queue") {
    for (const std::size_t size : {std::size_t{16}, kKiB, 20 * kKiB, kMiB}) {
        for (const std::uint64_t place : {0, 1, 5}) {
            INFO(size, " bytes, after ", place);
            Pair pair;
            pair.expect_traffic(pair.client, pair.server);
            const Region source = pair.near.region(size);
            const Region sink = pair.far.region(size);
            for (std::uint64_t i = 0; i < 8; ++i) {
                ok(pair.server.receive(i == place ? sink.from(1) : sink, i));
            }
            for (std::uint64_t i = 0; i < place; ++i) {
                ok(pair.client.send(source, i));
                expect_success(pair.client.requests, i);
            }
            ok(pair.client.send(source, place));
            CHECK(expect_completion(pair.client.requests, place).status ==
                  DAT_DTO_ERR_REMOTE_RESPONDER);
            pair.client.expect(DAT_CONNECTION_EVENT_BROKEN);
        }
    }
}

enum class End { disconnect, free_ep, close_ia, fail_a_request, exit, kill, exec };

constexpr std::uint64_t kMessages = 40;
constexpr std::size_t kMessageBytes = 5 * kKiB;

// A short receive comes first, and must not make later sends wait for a receiver that is stopped.
void receive_after_a_stop(const Channel& parent, const Channel& sender) {
    Node node;
    const Endpoint ep = accept_from(sender, node);
    const Region sink = node.region(kMessages * kMessageBytes);
    ok(ep.receive(sink.part(0, 1), kMessages));
    ok(ep.receive(sink, kMessages));
    for (std::uint64_t i = 0; i < kMessages; ++i) {
        ok(ep.receive(sink.part(i * kMessageBytes, kMessageBytes), i));
    }
    sender.tell(sink.remote());
    for (int i = 0; i < 2; ++i) expect_success(ep.receives, kMessages);
    parent.tell(true);

    for (std::uint64_t i = 0; i < kMessages; ++i) expect_success(ep.receives, i);
    REQUIRE(sink.holds(1));
    ep.expect_end();
}

void send_and_end(const Channel& receiver, End end) {
    Node node;
    const Endpoint ep = connect_to(receiver, node);
    const Region source = node.region_with(1, kMessages * kMessageBytes);
    const auto sink = receiver.hear<DAT_RMR_TRIPLET>();
    for (const std::size_t size : {std::size_t{1}, kMessageBytes}) {
        ok(ep.send(source.part(0, size)));
        expect_success(ep.requests, 0);
    }
    receiver.hear<bool>();  // from the parent, which has stopped it
    for (std::uint64_t i = 0; i < kMessages; ++i) {
        ok(ep.send(source.part(i * kMessageBytes, kMessageBytes), i));
        expect_success(ep.requests, i);
    }

    if (end == End::disconnect) ok(dat_ep_disconnect(ep.handle, DAT_CLOSE_ABRUPT_FLAG));
    if (end == End::free_ep) ok(dat_ep_free(ep.handle));
    if (end == End::close_ia) ok(node.close(DAT_CLOSE_ABRUPT_FLAG));
    if (end == End::fail_a_request) {
        ok(ep.write(source.part(0, 8),
                    {sink.virtual_address + sink.segment_length, 8, sink.rmr_context}));
        ep.expect(DAT_CONNECTION_EVENT_BROKEN);
    }
    receiver.tell(true);
    if (end == End::kill) raise(SIGKILL);
    if (end == End::exec) execl("/bin/true", "true", nullptr);
    _exit(0);
}

TEST_CASE("delivery: sends to a stopped receiver succeed, and arrive whatever their sender does") {
    using enum End;
    for (const End end : {disconnect, free_ep, close_ia, fail_a_request, exit, kill, exec}) {
        INFO("end ", static_cast<int>(end));
        Child sender([end](const Channel& other) { send_and_end(other, end); });
        Child receiver([&sender](const Channel& parent) { receive_after_a_stop(parent, sender); });
        receiver.hear<bool>();
        receiver.stop();
        sender.tell(true);
        sender.hear<bool>();
        CHECK(sender.succeeded() == (end != kill));
        receiver.resume();
        CHECK(receiver.succeeded());
    }
}

std::uint64_t count_successes(DAT_EVD_HANDLE evd) {
    std::uint64_t count = 0;
    for (DAT_EVENT event{}; dat_evd_dequeue(evd, &event) == DAT_SUCCESS;) {
        if (event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS) ++count;
    }
    return count;
}

TEST_CASE_FIXTURE(Nodes,
                  "delivery: a receiver that disconnects in a stream gets all that succeeded") {
    DAT_EP_ATTR deep = endpoint_attributes();
    deep.max_recv_dtos = deep.max_request_dtos = 4096;
    const Region source = near.region(8);
    const Region sink = far.region(8);
    for (int round = 0; round < 100; ++round) {
        CAPTURE(round);
        const Endpoint client = near.endpoint(deep);
        const Endpoint server = far.endpoint(deep);
        for (int i = 0; i < deep.max_recv_dtos; ++i) ok(server.receive(sink));
        join(client, server);

        std::uint64_t sent = 0;
        const Task sender([&] {
            while (client.send(source) == DAT_SUCCESS && sent < 4000) {
                DAT_EVENT event{};
                while (dat_evd_dequeue(client.requests, &event) != DAT_SUCCESS) continue;
                if (event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS) break;
                ++sent;
            }
            return DAT_RETURN{DAT_SUCCESS};
        });
        std::uint64_t received = 0;
        for (DAT_EVENT event{}; received <= 10U * round;) {
            if (dat_evd_dequeue(server.receives, &event) == DAT_SUCCESS) ++received;
        }
        ok(dat_ep_disconnect(server.handle, DAT_CLOSE_ABRUPT_FLAG));
        ok(sender.result());
        received += count_successes(server.receives);
        REQUIRE(sent <= received);
    }
}

}  // namespace
}  // namespace dapple::test
