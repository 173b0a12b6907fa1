// Peers in other processes: busy, stopped, killed or gone.

#include "test/api/peer.h"

namespace dapple::test {
namespace {

using Manner = TargetRound::Manner;

DAT_RMR_TRIPLET part_of(DAT_RMR_TRIPLET whole, std::size_t offset, std::size_t length) {
    return {whole.virtual_address + offset, static_cast<DAT_SEG_LENGTH>(length), whole.rmr_context};
}

void check_one_sided_progress(Manner manner) {
    Node node;
    Peer peer("target");
    const Endpoint ep = peer.accept(node);
    const auto target = peer.hear<DAT_RMR_TRIPLET>();
    const Region buffer = node.region(TargetRound::kMaxSize);
    const Region old_value = node.region(8);

    unsigned count = 0;
    for (const std::size_t size : {std::size_t{9}, 5 * kKiB, TargetRound::kMaxSize}) {
        for (const bool send_is_last : {false, true}) {
            INFO(size, " bytes, the send last: ", send_is_last);
            const TargetRound round{manner, size, count + 1, send_is_last};
            const Region message = buffer.part(0, size);
            const DAT_RMR_TRIPLET sink = part_of(target, TargetRound::kWritten, size);
            message.fill(round.pattern);
            peer.tell(round);
            peer.hear<bool>();

            // After polling, the messages come at once, to find the target as it stops.
            const auto read_and_add = [&] {
                message.clear();
                ok(ep.read(message, part_of(target, TargetRound::kReadable, size)));
                expect_success(ep.requests, 0);
                REQUIRE(message.holds(round.pattern));
                if (!device().atomics) return;
                ok(ep.fetch_add(old_value, part_of(target, 0, 8), 1));
                expect_success(ep.requests, 0);
                CHECK(old_value.word() == count);
            };
            if (manner != Manner::spinning_after_polling) read_and_add();

            ok(send_is_last ? ep.write(message, sink, 1) : ep.send(message, 1));
            ok(send_is_last ? ep.send(message, 2) : ep.write(message, sink, 2));
            // A spinning target must not need this side to make calls either.
            if (manner != Manner::asleep) CHECK(peer.hear<bool>());
            expect_success(ep.requests, 1);
            expect_success(ep.requests, 2);
            if (manner == Manner::asleep) {
                peer.tell(true);
                CHECK(peer.hear<bool>());
            }
            ++count;
        }
    }
    peer.tell(TargetRound{Manner::finished});
    CHECK(peer.succeeded());
}

TEST_CASE("one-sided: operations complete while the target sleeps") {
    on_each_data_path([] { check_one_sided_progress(Manner::asleep); });
}

TEST_CASE("one-sided: a target that spins on the last byte finds everything before it") {
    on_each_data_path([] { check_one_sided_progress(Manner::spinning); });
}

TEST_CASE("one-sided: messages land just after the target stops polling") {
    on_each_data_path([] { check_one_sided_progress(Manner::spinning_after_polling); });
}

void check_revocation(bool stop_the_writer) {
    Node node;
    Peer peer("writer");
    const Bytes memory = node.allocate(kMiB);
    for (int round = 0; round < 2 * rounds(4); ++round) {
        const Region sink = node.enrol({memory.data, round % 2 == 0 ? memory.size : 256});
        INFO("round ", round);
        peer.tell(true);
        const Endpoint ep = peer.accept(node);
        peer.tell(sink.remote());
        REQUIRE(eventually([&] { return sink.holds(1); }));
        pause_for(round * 137);

        if (stop_the_writer) peer.stop();
        ok(dat_lmr_free(sink.lmr));
        sink.clear();
        if (stop_the_writer) peer.resume();
        ep.expect_end();
        pause_for(kMoment);
        REQUIRE(memory.is_clear());
    }
    peer.tell(false);
    CHECK(peer.succeeded());
    CHECK(memory.is_clear());
}

TEST_CASE("revocation: no byte of a running writer lands after dat_lmr_free") {
    on_each_data_path([] { check_revocation(false); });
}

TEST_CASE("revocation: no byte of a stopped writer lands after dat_lmr_free") {
    on_each_data_path([] { check_revocation(true); });
}

TEST_CASE("a killed peer gives a connection event and flushes within 2 s, and harms no other") {
    Pair bystanders;
    Node& node = bystanders.far;
    Peer peer("idler");
    const Endpoint ep = peer.accept(node);
    peer.hear<DAT_RMR_TRIPLET>();
    const Region buffer = node.region(64);
    for (int i = 0; i < 8; ++i) ok(ep.receive(buffer, i));
    // Too long for any buffer on the way, so it waits for a receive that never comes.
    const bool sending = !device().early_send_breaks;
    if (sending) ok(ep.send(node.region(16 * kMiB), 8));

    const std::uint64_t start = now_us();
    peer.kill();
    ep.expect_end();
    for (int i = 0; i < 8; ++i) expect_flush(ep.receives, i);
    if (sending) CHECK(expect_completion(ep.requests, 8).status != DAT_DTO_SUCCESS);
    CHECK(now_us() - start < 2 * kSecond);
    bystanders.expect_traffic(bystanders.client, bystanders.server);
}

TEST_CASE("a peer that is killed ends its connection, though its child lives on") {
    if (device().addressed_by_lid) {
        std::puts(
            "SKIP a killed parent: with no socket only its device tells, which its child keeps");
        return;
    }
    Node node;
    const Peer peer("parent");
    const Endpoint ep = peer.accept(node);
    peer.hear<bool>();
    const std::uint64_t start = now_us();
    peer.kill();
    ep.expect_end();
    CHECK(now_us() - start < 2 * kSecond);
}

TEST_CASE("a peer that is killed in the middle of its writes ends the connection") {
    on_each_data_path([] {
        Node node;
        const Region sink = node.region(kMiB);
        const Peer peer("writer");
        peer.tell(true);
        const Endpoint ep = peer.accept(node);
        peer.tell(sink.remote());
        REQUIRE(eventually([&] { return sink.holds(1); }));
        peer.kill();
        ep.expect_end();
        ok(dat_lmr_free(sink.lmr));
    });
}

TEST_CASE_FIXTURE(Pair, "what was sent before a graceful disconnect outlives the sender's IA") {
    const Region source = near.region_with(3, kMiB);
    const Region sink = far.region(8 * kMiB);
    const DAT_RMR_TRIPLET mailbox = near.region(8).remote();
    for (int i = 0; i < 8; ++i) ok(server.receive(sink.part(i * kMiB, kMiB), i));
    for (int i = 0; i < 8; ++i) ok(client.send(source, i));
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    ok(near.close(DAT_CLOSE_ABRUPT_FLAG));
    // To a socket that is closed, this would bring a reset.
    ok(server.write(far.region(8), mailbox));
    for (int i = 0; i < 8; ++i) {
        expect_success(server.receives, i);
        CHECK(sink.part(i * kMiB, kMiB).holds(3));
    }
}

TEST_CASE("a peer that exits without a disconnect ends the connection") {
    Node node;
    Peer peer("idler");
    const Endpoint ep = peer.accept(node);
    const auto target = peer.hear<DAT_RMR_TRIPLET>();
    const Region buffer = node.region(target.segment_length);
    ok(ep.receive(buffer, 1));
    peer.tell(true);
    CHECK(peer.succeeded());
    ep.expect_end();
    expect_flush(ep.receives, 1);
    ok(ep.write(buffer, target, 2));
    expect_flush(ep.requests, 2);
}

TEST_CASE("a stopped peer keeps its connection and answers when it resumes") {
    Node node;
    const Peer peer("idler");
    const Endpoint ep = peer.accept(node);
    const auto target = peer.hear<DAT_RMR_TRIPLET>();
    const Region source = node.region_with(3, target.segment_length);
    const Region echo = node.region(source.size);
    peer.stop();
    ok(ep.write(source, target, 1));
    ok(ep.read(echo, target, 2));
    expect_no_event(ep.connections);
    peer.resume();
    expect_success(ep.requests, 1);
    expect_success(ep.requests, 2);
    CHECK(echo.holds(3));
}

// The sanitizers reserve their address space at the start, so no limit on it makes malloc fail.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("EVD resize: a failed allocation leaves the EVD as it was") {
    if (std::getenv("DAT_TEST_EMULATOR") != nullptr) {
        std::puts("SKIP a failed allocation: qemu-user ignores a limit on the address space");
        return;
    }
    CHECK(Peer("resize without memory").succeeded());
}
#endif

}  // namespace
}  // namespace dapple::test
