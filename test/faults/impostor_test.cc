// A peer that speaks the shared-memory layout itself, and gets it wrong.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <random>
#include <string>

#include "base/shared_file.h"
#include "soft_adapter/shm/channel/rings.h"
#include "soft_adapter/shm/greeting.h"
#include "test/faults/child.h"

namespace dapple::test {
namespace {

using namespace soft::shm;
using adapter::RemoteKey;
using adapter::WireKey;

class Impostor {
public:
    Impostor() { page_.memory.as<IaPage>()->key_salt = keys.salt(); }

    // False if the listener ends the handshake.
    bool call(const Listener& listener, const Greeting& greeting, const Fd& rings) {
        REQUIRE(dial(socket_, listener.qualifier) == Dialled::connected);
        REQUIRE(fcntl(socket_.get(), F_SETFL, 0) == 0);
        REQUIRE(send_greeting(socket_, greeting) == Sent::done);
        const auto ready = receive_greeting(socket_);
        if (!ready || ready->greeting.kind != Greeting::Kind::ready) return false;

        const std::array files = {page_.file.get(), keys.descriptor().get(), rings.get()};
        REQUIRE(send_greeting(socket_, Greeting(Greeting::Kind::files), files) == Sent::done);
        const auto theirs = receive_greeting(socket_);
        if (!theirs) return false;
        victims_page_ =
            SharedFile::map(theirs->files[page_file], sizeof(IaPage), Mapping::Mode::read_write);
        return true;
    }
    bool call(const Listener& listener,
              const Greeting& greeting = Greeting(Greeting::Kind::connect)) {
        return call(listener, greeting, rings_.file);
    }

    bool is_answered() {
        const auto answer = receive_greeting(socket_);
        if (answer) victims_channel_ = answer->greeting.channel;
        return answer.has_value();
    }

    Endpoint join(const Node& node) {
        const Listener listener = node.listen();
        const Endpoint ep = node.endpoint();
        REQUIRE(call(listener));
        ok(dat_cr_accept(listener.next_request(), ep.handle, 0, nullptr));
        ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        REQUIRE(is_answered());
        return ep;
    }

    void raise_flag() const {
        victims_page().ready.words[victims_channel_ / 64] |= std::uint64_t{1}
                                                             << victims_channel_ % 64;
        victims_page().ready.summary = ~std::uint64_t{0};
    }
    void notify() const {
        raise_flag();
        send(socket_.get(), "", 1, MSG_NOSIGNAL);
    }
    void hang_up() { socket_ = {}; }

    // As a peer does just before it calls process_vm_writev.
    void announce_copy(DAT_RMR_TRIPLET target) const {
        side().guard.remote[1] = {reinterpret_cast<void*>(target.virtual_address), 8};
        side().guard.key = WireKey(RemoteKey{target.rmr_context});
        side().guard.turn = 1;
        ++victims_page().copies_in_flight;
    }
    void end_copy() const {
        ++side().guard.turn;
        --victims_page().copies_in_flight;
    }

    Segment& segment() const { return *rings_.memory.as<Segment>(); }
    Side& side() const { return segment().sides[0]; }

private:
    IaPage& victims_page() const { return *victims_page_.as<IaPage>(); }

    Fd socket_ = new_socket();
    SharedFile page_ = SharedFile::create("board", sizeof(IaPage), Mapping::Mode::read_write);
    SharedFile rings_ = SharedFile::create("impostor", sizeof(Segment), Mapping::Mode::read_write);
    Mapping victims_page_;
    std::uint32_t victims_channel_ = 0;

public:
    soft::KeyTable keys;
    RingWriter out{segment(), 0};
};

TEST_CASE_FIXTURE(Pair, "garbage: a bad frame breaks its connection, and touches nothing") {
    const Bytes memory = far.allocate(3 * kMiB);
    const Region open = far.enrol({memory.data + kMiB, kMiB});
    const Region readable = far.enrol({memory.data, kMiB}, DAT_MEM_PRIV_REMOTE_READ_FLAG);
    const WireKey key(RemoteKey{open.remote_key});
    const WireKey read_key(RemoteKey{readable.remote_key});
    const WireKey no_key(RemoteKey{open.remote_key ^ 1U << 31});
    const std::uint64_t start = open.remote().virtual_address;
    constexpr std::uint32_t kLong = 512 * kKiB;

    const struct {
        const char* what;
        FrameHeader header;
        std::uint64_t address;
    } frames[] = {
        {"an unknown type", {FrameType{200}}, 0},
        {"a datagram", {FrameType::datagram, 0, 8}, 0},
        {"a payload that no ring holds", {FrameType::write, 0, kMaxPayload + 1, 0, key}, start},
        {"a piece longer than its message", {FrameType::send, 0, 32, 16}, 0},
        {"a message longer than its receive", {FrameType::send, 0, 32, 65}, 0},
        {"an invalidation of a region", {FrameType::send, FrameHeader::kInvalidate, 0, 0, key}, 0},
        {"a write with no key", {FrameType::write, 0, 8, 0, no_key}, start},
        {"a write before its region", {FrameType::write, 0, 8, 0, key}, start - 1},
        {"a write past its region", {FrameType::write, 0, 8, 0, key}, start + kMiB - 7},
        {"a write that wraps", {FrameType::write, 0, 8, 0, key}, UINT64_MAX - 3},
        {"a write without the right", {FrameType::write, 0, 8, 0, read_key}, start - 8},
        {"a read past its region", {FrameType::read, 0, 8, 0, key}, start + kMiB - 7},
        {"a misaligned atomic", {FrameType::fetch_add, 0, 16, 0, key}, start + 4},
        {"an atomic with no operands", {FrameType::fetch_add, 0, 0, 0, key}, start},
        {"an atomic past its region", {FrameType::compare_swap, 0, 16, 0, key}, start + kMiB},
        {"an offer shorter than a tail", {FrameType::write_offer, 0, 0, 4, key}, start},
        {"an offer past its region", {FrameType::write_offer, 0, 0, kLong, key}, start + kLong + 1},
        {"an offer longer than its receive", {FrameType::send_offer, 0, 0, kLong}, 0},
    };
    for (const auto& frame : frames) {
        INFO(doctest::String(frame.what));
        Impostor impostor;
        const Endpoint ep = impostor.join(far);
        ok(ep.receive(open.part(0, 64), 1));
        const std::uint32_t size = std::min<std::uint32_t>(frame.header.size, kMaxPayload);
        std::fill_n(impostor.out.next_payload(size), size, std::byte{0xFF});
        impostor.out.publish(frame.header, frame.address);
        impostor.notify();
        ep.expect(DAT_CONNECTION_EVENT_BROKEN);
        CHECK(expect_completion(ep.receives, 1).status != DAT_DTO_SUCCESS);
        CHECK(memory.is_clear());
    }
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Pair, "garbage: random bytes over all that is shared end all work once") {
    const Bytes memory = far.allocate(3 * kMiB);
    const Region buffer = far.enrol({memory.data + kMiB, kMiB});
    for (unsigned seed = 1; seed <= 20; ++seed) {
        CAPTURE(seed);
        Impostor impostor;
        const Endpoint ep = impostor.join(far);
        const RemoteKey key = impostor.keys.grant({0, kMiB, DAT_MEM_PRIV_ALL_FLAG, {}});
        ok(ep.receive(buffer, 1));
        ok(ep.read(buffer, {0, kMiB, adapter::value_of(key)}, 2));
        ok(ep.send(buffer, 3));

        std::mt19937_64 random(seed);
        auto* words = reinterpret_cast<std::uint64_t*>(&impostor.segment());
        std::generate_n(words, sizeof(Segment) / sizeof *words, random);
        impostor.side().guard.turn = 0;  // a copy that never ends has a test of its own
        for (std::uint32_t stamp = 0; Frame & frame : impostor.segment().frames[0]) {
            frame.stamp = ++stamp;
        }
        impostor.notify();
        ep.expect(DAT_CONNECTION_EVENT_BROKEN);
        expect_completion(ep.receives, 1);
        expect_completion(ep.requests, 2);
        expect_completion(ep.requests, 3);
    }
    buffer.clear();
    CHECK(memory.is_clear());
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Pair, "garbage: a greeting or a file that is not sound brings no request") {
    const Listener listener = far.listen();
    const auto expect_refusal = [&](const Greeting& greeting, const Fd& rings) {
        Impostor impostor;
        CHECK_FALSE(impostor.call(listener, greeting, rings));
    };
    const Greeting sound(Greeting::Kind::connect, {});
    const auto rings = SharedFile::create("rings", sizeof(Segment), Mapping::Mode::read_write);
    Greeting greeting = sound;
    greeting.data_size = kMaxPrivateData + 1;
    expect_refusal(greeting, rings.file);
    greeting = sound;
    greeting.channel = ReadyBitmap::kChannels;
    expect_refusal(greeting, rings.file);
    expect_refusal(Greeting(Greeting::Kind{200}), rings.file);

    // Touching a file beyond its end would kill the process.
    expect_refusal(sound, SharedFile::create("short", 4096, Mapping::Mode::read_write).file);
    const Fd shrinkable(memfd_create("unsealed", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    REQUIRE(ftruncate(shrinkable.get(), sizeof(Segment)) == 0);
    expect_refusal(sound, shrinkable);

    expect_no_event(listener.evd);
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Node, "layouts: a peer with another is refused, and the message names both") {
    Greeting greeting(Greeting::Kind::connect, {});
    greeting.version = 99;
    const std::string advice = "layout 99 and this process " + std::to_string(kLayoutVersion);
    std::string complaint;

    SUBCASE("it calls") {
        const Listener listener = listen();
        complaint = complaints_of([&] {
            Impostor impostor;
            CHECK_FALSE(impostor.call(listener, greeting));
        });
        expect_no_event(listener.evd);
    }
    SUBCASE("it answers") {
        const Listener listener = vacant_listener();
        const Fd socket = listen_on(listener.qualifier);
        const Endpoint ep = endpoint();
        greeting.kind = Greeting::Kind::accept;
        complaint = complaints_of([&] {
            ok(ep.connect(listener));
            const Fd caller(accept(socket.get(), nullptr, nullptr));
            REQUIRE(send_greeting(caller, greeting) == Sent::done);
            ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        });
    }
    CHECK(complaint.find(advice) != std::string::npos);
}

TEST_CASE_FIXTURE(Node, "a peer that closes and frees its memory at once has still disconnected") {
    Impostor impostor;
    const Endpoint ep = impostor.join(*this);
    const RemoteKey key = impostor.keys.grant({0, 8, DAT_MEM_PRIV_ALL_FLAG, {}});
    ok(ep.receive(region(8), 1));

    // Its last message and its close are in shared memory, but neither has been noticed.
    impostor.out.publish({.type = FrameType::send, .size = 8, .length = 8}, 0);
    impostor.side().ending = Ending::disconnected;
    impostor.keys.suspend(key);
    ok(ep.write(region(8), {0, 8, adapter::value_of(key)}, 2));
    impostor.hang_up();

    expect_success(ep.receives, 1);
    expect_flush(ep.requests, 2);
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE_FIXTURE(Node, "delivery: a message in the ring is received, however its receiver ends") {
    Impostor impostor;
    const Endpoint ep = impostor.join(*this);
    const Region sink = region(8);
    const Region source = region(8);
    ok(ep.receive(sink, 1));
    // Its sender counts it as received, and nothing here has noticed it.
    const Region message = region_with(1, 8);
    std::memcpy(impostor.out.next_payload(8), message.data, 8);
    impostor.out.publish({.type = FrameType::send, .size = 8, .length = 8}, 0);

    SUBCASE("a request of its own fails") {
        const RemoteKey key = impostor.keys.grant({0, 8, DAT_MEM_PRIV_ALL_FLAG, {}});
        ok(ep.write(source, {8, 8, adapter::value_of(key)}));
    }
    SUBCASE("it disconnects") { ok(dat_ep_disconnect(ep.handle, DAT_CLOSE_GRACEFUL_FLAG)); }
    SUBCASE("it does so abruptly") { ok(dat_ep_disconnect(ep.handle, DAT_CLOSE_ABRUPT_FLAG)); }
    SUBCASE("it frees the EP") { ok(dat_ep_free(ep.handle)); }
    SUBCASE("its peer dies") { impostor.hang_up(); }
    SUBCASE("it frees the buffer's LMR") {
        impostor.raise_flag();
        ok(dat_lmr_free(sink.lmr));
    }
    expect_success(ep.receives, 1);
    CHECK(sink.holds(1));
}

TEST_CASE_FIXTURE(Node,
                  "delivery: a send to a peer that is closing succeeds only if it was taken") {
    for (const std::size_t size : {std::size_t{8}, kKiB, 20 * kKiB}) {
        for (const bool is_taken : {false, true}) {
            INFO(size, " bytes, taken: ", is_taken);
            Impostor impostor;
            const Endpoint ep = impostor.join(*this);
            impostor.side().shortest_receive = size;
            impostor.side().receives_posted = 2;
            impostor.side().gives_credit = 1;
            ok(ep.send(region(size), 1));
            expect_success(ep.requests, 1);

            impostor.side().closing = 1;
            ok(ep.send(region(size), 2));
            expect_no_event(ep.requests);
            const std::uint32_t frames = (size + kMaxPayload - 1) / kMaxPayload;
            impostor.side().consumed = is_taken ? 2 * frames : frames;
            impostor.side().ending = Ending::disconnected;
            impostor.hang_up();
            (is_taken ? expect_success : expect_flush)(ep.requests, 2, Where::current());
        }
    }
}

TEST_CASE_FIXTURE(Node, "delivery: a bind succeeds only once the writes before it are placed") {
    Impostor impostor;
    const Endpoint ep = impostor.join(*this);
    const RemoteKey key = impostor.keys.grant({0, 8, DAT_MEM_PRIV_ALL_FLAG, {}});
    ok(ep.write(region(8), {0, 8, adapter::value_of(key)}, 1, DAT_COMPLETION_SUPPRESS_FLAG));
    DAT_RMR_CONTEXT window = 0;
    ok(ep.bind(rmr(), region(8), DAT_MEM_PRIV_REMOTE_READ_FLAG, &window));
    expect_no_event(ep.requests);

    impostor.side().consumed = 2;
    impostor.notify();
    const DAT_EVENT event = expect_event(ep.requests, DAT_RMR_BIND_COMPLETION_EVENT);
    CHECK(event.event_data.rmr_completion_event_data.status == DAT_RMR_BIND_SUCCESS);
}

TEST_CASE_FIXTURE(Node, "revocation: a copy that never ends fails the free, which can be retried") {
    Impostor impostor;
    impostor.join(*this);
    const Region target = region(8);
    impostor.announce_copy(target.remote());

    ok(dat_lmr_free(region(8).lmr));
    fails(dat_lmr_free(target.lmr), DAT_INVALID_STATE);
    CHECK(impostor.side().guard.remote[1].iov_base == nullptr);
    ++impostor.side().guard.turn;  // the count stays raised, so the free must read the guard
    ok(dat_lmr_free(target.lmr));
}

bool maps_an_impostors_rings() {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (line.find("memfd:impostor") != std::string::npos) return true;
    }
    return false;
}

TEST_CASE("revocation: a copy that outlives its connection is forgotten once it is over") {
    Child child([](const Channel& parent) {
        Impostor impostor;
        REQUIRE(impostor.call(parent.hear<Listener>()));
        REQUIRE(impostor.is_answered());
        impostor.announce_copy(parent.hear<DAT_RMR_TRIPLET>());
        parent.tell(true);
        parent.hear<bool>();
        impostor.end_copy();
        parent.tell(true);
        pause();
    });
    Node node;
    const Endpoint ep = accept_from(child, node);
    const Region target = node.region(8);
    child.tell(target.remote());
    child.hear<bool>();
    ok(dat_ep_free(ep.handle));
    REQUIRE(maps_an_impostors_rings());

    SUBCASE("the peer dies") { child.kill(); }
    SUBCASE("the copy ends") {
        child.tell(true);
        child.hear<bool>();
    }
    ok(dat_lmr_free(node.region(8).lmr));
    CHECK_FALSE(maps_an_impostors_rings());
    ok(dat_lmr_free(target.lmr));
}

}  // namespace
}  // namespace dapple::test
