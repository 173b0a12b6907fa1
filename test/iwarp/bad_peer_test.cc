// What dapple-tcp makes of a peer that breaks the rules.

#include <set>

#include "test/iwarp/host.h"

namespace dapple::test {
namespace {

TEST_CASE("keys: they differ from one IA to the next, and follow no step") {
    std::set<std::uint32_t> keys;
    std::set<std::uint32_t> steps;
    for (int i = 0; i < 4; ++i) {
        Node node;
        for (std::uint32_t n = 0, last = 0; n < 16; ++n) {
            const std::uint32_t key = node.region(8).remote_key;
            keys.insert(key);
            steps.insert(key - last);
            last = key;
        }
    }
    CHECK(keys.size() > 60);
    CHECK(steps.size() > 60);
}

TEST_CASE_FIXTURE(Host, "a bad key, range, privilege or PZ moves no byte, and harms no one else") {
    const Link bystander = accept();
    const Bytes memory = allocate(256);
    const Bytes middle{memory.data + 64, 128};
    const Region good = enrol(middle);
    const Region freed = enrol(middle);
    ok(dat_lmr_free(freed.lmr));
    const auto moved = [&](std::int64_t by) {
        return DAT_RMR_TRIPLET{good.remote().virtual_address + by, 16, good.remote_key};
    };
    const auto under = [&](std::uint32_t key) {
        return DAT_RMR_TRIPLET{good.remote().virtual_address, 16, key};
    };
    const int local = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
    const auto without = [&](int access) {
        return under(enrol(middle, (kEveryAccess & ~access) | local).remote_key);
    };

    // DDP checks a write, and RDMAP a request.
    struct Offence {
        DAT_RMR_TRIPLET target;
        std::uint16_t of_write;
        std::uint16_t of_request;
    };
    const Offence offences[] = {
        {under(0), 0x1100, 0x0100},
        {under(good.remote_key ^ 0x8000'0000), 0x1100, 0x0100},
        {under(freed.remote_key), 0x1100, 0x0100},
        {moved(-8), 0x1101, 0x0101},
        {moved(128), 0x1101, 0x0101},
        {{~0ULL - 7, 16, good.remote_key}, 0x1101, 0x0101},
        {under(enrol(middle, kEveryAccess, zone()).remote_key), 0x1102, 0x0103},
    };
    const auto refused = [&](const Octets& segment, std::uint16_t reason) {
        const Link link = accept();
        link.peer.put_frame(segment);
        link.expect_terminate(reason);
        REQUIRE(memory.is_clear());
    };
    const Octets payload(16, 'x');
    for (const Offence& offence : offences) {
        INFO("offence ", &offence - offences);
        refused(rdmap::write(offence.target, payload), offence.of_write);
        refused(rdmap::read_request(1, kThere, offence.target), offence.of_request);
        refused(rdmap::fetch_add(1, 1, offence.target, 1), offence.of_request);
    }
    refused(rdmap::write(moved(113), payload), 0x1101);
    refused(rdmap::write(moved(0), Octets(65'000, 'x')), 0x1101);
    refused(rdmap::read_request(1, kThere, moved(113)), 0x0101);
    refused(rdmap::write(without(DAT_MEM_PRIV_REMOTE_WRITE_FLAG), payload), 0x0102);
    refused(rdmap::read_request(1, kThere, without(DAT_MEM_PRIV_REMOTE_READ_FLAG)), 0x0102);
    refused(rdmap::fetch_add(
                1, 1, under(enrol(middle, local | DAT_MEM_PRIV_REMOTE_READ_FLAG).remote_key), 1),
            0x0102);
    refused(rdmap::fetch_add(1, 1, moved(4), 1), 0x0207);

    bystander.peer.put_frame(rdmap::write(moved(112), payload));
    exchange(bystander);
    CHECK(contents(good.from(112)) == payload);
}

TEST_CASE_FIXTURE(Host, "a read response lands only where its read asked") {
    const Region memory = region(24);
    const DAT_RMR_TRIPLET sink = as_sink(memory.part(8, 8));
    const std::pair<Octets, std::uint16_t> responses[] = {
        {rdmap::read_response(as_sink(memory), "12345678"), 0x1101},
        {rdmap::read_response(sink, "123456789"), 0x1101},
        {rdmap::read_response(sink, "1234567"), 0x1101},
        {rdmap::tagged(2, ~sink.rmr_context, sink.virtual_address, "12345678"), 0x1100},
        {rdmap::atomic_response(1, 1, 5), 0x0206}};
    for (const auto& [response, reason] : responses) {
        const Link link = connect();
        ok(link.ep.read(memory.part(8, 8), kThere, 1));
        link.peer.expect_frame(rdmap::read_request(1, sink, kThere));
        link.peer.put_frame(response);
        link.expect_terminate(reason);
        expect_flush(link.ep.requests, 1);
        CHECK(memory.is_clear());
    }
}

TEST_CASE_FIXTURE(Host, "a key that is freed in the middle of a frame stops the rest") {
    const Link link = accept();
    const Region sink = region(40'000);
    const Octets frame = link.peer.framed(rdmap::write(sink.remote(), Octets(sink.size, 'x')));
    link.peer.put(frame.substr(0, 1000));
    REQUIRE(eventually([&] { return !sink.is_clear(); }));
    ok(dat_lmr_free(sink.lmr));
    link.peer.put(frame.substr(1000));
    link.expect_terminate(0x1100);
    CHECK(sink.from(1000).is_clear());
}

TEST_CASE_FIXTURE(Host, "a malformed or oversized frame gets a Terminate, and harms no one else") {
    const Link bystander = accept();
    const Region memory = region(64);
    const Octets send = rdmap::send(1, "hello");
    const Octets write = rdmap::write(memory.remote(), "hello");
    const Octets read = rdmap::read_request(1, kThere, memory.remote());
    const auto with = [](Octets segment, std::size_t at, int octet) {
        segment[at] = static_cast<char>(octet);
        return segment;
    };
    const std::pair<Octets, std::uint16_t> frames[] = {
        {with(send, 0, 0x42), 0x1206},   // DDP's version
        {with(write, 0, 0xC0), 0x1104},  // the same
        {with(send, 1, 0x83), 0x0205},   // RDMAP's version
        {with(send, 1, 0x4F), 0x0206},   // no such opcode
        {with(send, 1, 0x40), 0x0206},   // an untagged write
        {with(write, 1, 0x43), 0x0206},  // a tagged send
        {rdmap::untagged(3, 4, 1, "hello"), 0x1201},
        {rdmap::send(2, "hello"), 0x1203},
        {rdmap::untagged(3, 0, 1, "hello", 1), 0x1204},
        {rdmap::send(1, Octets(33, 'x')), 0x1205},
        {rdmap::send(1, Octets(65'535 - 18, 'x')), 0x1205},
        {rdmap::untagged(4, 0, 1, "", 0, true, ~memory.remote_key), 0x0109},
        {send.substr(0, 17), 0x0207},
        {read + "x", 0x1205},
        {read.substr(0, read.size() - 1), 0x0207},
        {with(read, 0, 0x01), 0x0207},  // not its message's last
        {with(rdmap::fetch_add(1, 1, memory.remote(), 1), 21, 1), 0x0206},
        {rdmap::untagged(8, 0, 1, "1234"), 0x0207},
        {rdmap::read_response(as_sink(memory), "hello"), 0x0206},
        {rdmap::atomic_response(1, 1, 1), 0x0206},
    };
    for (const auto& frame : frames) {
        INFO("frame ", &frame - frames);
        const Link link = accept();
        ok(link.ep.receive(memory.part(0, 32), 1));
        link.peer.put_frame(frame.first);
        link.expect_terminate(frame.second);
        CHECK(expect_completion(link.ep.receives, 1).status != DAT_DTO_SUCCESS);
        REQUIRE(memory.is_clear());
    }
    exchange(bystander);
}

TEST_CASE_FIXTURE(Host,
                  "a truncated frame or a bad CRC gets a Terminate, and its tail is withheld") {
    const Link bystander = accept();
    const Region sink = region(20);
    for (const std::size_t length : {1, 4, 19, 20, 30, 40, 43, 44}) {
        INFO(length, " bytes");
        const Link link = accept(request(1, crc), reply(1, crc));
        ok(link.ep.receive(sink, 1));
        Octets frame = link.peer.framed(rdmap::send(1, Octets(20, 'x')));
        frame.back() ^= 1;
        link.peer.put(frame.substr(0, length));
        link.peer.stop_writing();
        link.expect_terminate(length == frame.size() ? 0x2002 : 0x0207);
        expect_flush(link.ep.receives, 1);
        CHECK(sink.from(12).is_clear());
    }
    exchange(bystander);
}

TEST_CASE_FIXTURE(Host, "a Terminate breaks the connection, fails the read, and gets no answer") {
    const Link link = connect();
    ok(link.ep.read(region(8), kThere, 1));
    const Octets read = link.peer.get_frame();
    link.peer.put_frame(rdmap::untagged(7, 2, 1, be(0x0100'E000, 4) + be(read.size(), 2) + read));
    CHECK(expect_completion(link.ep.requests, 1).status == DAT_DTO_ERR_REMOTE_ACCESS);
    link.ep.expect(DAT_CONNECTION_EVENT_BROKEN);
    CHECK(link.peer.ends());
}

TEST_CASE_FIXTURE(Host, "a close between frames is a disconnect, each way") {
    const Link left = accept();
    left.peer.stop_writing();
    left.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(left.peer.ends());

    const Link leaving = connect();
    ok(dat_ep_disconnect(leaving.ep.handle, DAT_CLOSE_GRACEFUL_FLAG));
    CHECK(leaving.peer.ends());
    leaving.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

}  // namespace
}  // namespace dapple::test
