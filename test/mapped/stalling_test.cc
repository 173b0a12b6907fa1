// Taking memory back from a peer that has checked a key and has yet to use it.

#include <csignal>
#include <thread>

#include "test/mapped/pages.h"

namespace dapple::test {
namespace {

constexpr std::size_t kStalledPages = 4;
constexpr unsigned kLatePattern = 7;

struct Stall {
    bool is_reading;
    bool is_stopped;  // or else it sleeps, which the owner cannot tell from running
    DAT_RMR_TRIPLET remote;
};

// The peer's own buffer is inaccessible, so it faults between its check and its copy.
const Channel* stalled_channel;
Bytes stalled_buffer;

void wait_in_fault(int /*signal*/) {
    stalled_channel->tell(true);
    stalled_channel->hear<bool>();
    mprotect(stalled_buffer.data, stalled_buffer.size, PROT_READ | PROT_WRITE);
}

// Tells how its request ended.
void stall_in_access(const Channel& owner) {
    const Pages memory(kStalledPages, kLatePattern);
    const Node node;
    const Region local = node.enrol(memory.all());
    const Endpoint ep = connect_to(owner, node);
    const auto stall = owner.hear<Stall>();
    stalled_channel = &owner;
    stalled_buffer = local;
    std::signal(SIGSEGV, wait_in_fault);
    REQUIRE(mprotect(local.data, local.size, PROT_NONE) == 0);
    const Region bytes = local.part(0, stall.remote.segment_length);
    ok(stall.is_reading ? ep.read(bytes, stall.remote) : ep.write(bytes, stall.remote));
    owner.tell(expect_completion(ep.requests, 0).status);
}

class StalledPeer {
public:
    void stall(const Node& owner, const Stall& how) {
        ep = accept_from(child_, owner);
        child_.tell(how);
        child_.hear<bool>();
        if (how.is_stopped) child_.stop();
    }

    // Lets it go on. Whether its request succeeded.
    bool finish() {
        child_.resume();
        child_.tell(true);
        const auto status = child_.hear<DAT_DTO_COMPLETION_STATUS>();
        CHECK(child_.succeeded());
        return status == DAT_DTO_SUCCESS;
    }

    void kill() { child_.kill(); }

    Endpoint ep{};

private:
    Child child_{stall_in_access};
};

void for_each_stall(const std::function<void(Stall, std::size_t size)>& body) {
    if (lacks_mapping()) return;
    const auto run = [&](bool is_reading, bool is_stopped, std::size_t size) {
        INFO("reading: ", is_reading, ", stopped: ", is_stopped, ", bytes: ", size);
        body({is_reading, is_stopped}, size);
    };
    run(false, true, 8);
    run(false, true, kStalledPages * kPage);
    run(true, true, kStalledPages * kPage);
    run(false, false, 8);
}

TEST_CASE("stalled peer: left alone, its request succeeds") {
    for_each_stall([](Stall stall, std::size_t size) {
        StalledPeer peer;
        const Pages memory(kStalledPages);
        const Node node;
        const Region region = node.enrol(memory.all()).part(0, size);
        stall.remote = region.remote();
        peer.stall(node, stall);
        CHECK(region.holds(1));
        CHECK(peer.finish());
        CHECK(region.holds(stall.is_reading ? 1 : kLatePattern));
    });
}

TEST_CASE("stalled peer: it reaches neither a freed region nor the next in its place") {
    for_each_stall([](Stall stall, std::size_t size) {
        StalledPeer peer;
        const Pages memory(kStalledPages);
        const Node node;
        const Region region = node.enrol(memory.all());
        stall.remote = region.part(0, size).remote();
        peer.stall(node, stall);
        ok(dat_lmr_free(region.lmr));
        CHECK(sharing_of(region) == "pppp");
        node.enrol(memory.all());
        CHECK(!peer.finish());
        CHECK(memory.all().holds(1));
    });
}

TEST_CASE("stalled peer: it reaches nothing after a disconnect") {
    for_each_stall([](Stall stall, std::size_t size) {
        StalledPeer peer;
        const Pages memory(kStalledPages);
        const Node node;
        stall.remote = node.enrol(memory.all()).part(0, size).remote();
        peer.stall(node, stall);
        ok(dat_ep_disconnect(peer.ep.handle, DAT_CLOSE_ABRUPT_FLAG));
        peer.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        CHECK(!peer.finish());
        CHECK(memory.all().holds(1));
    });
}

// Adds to a word and writes beside it, through a region that lives on, until it is destroyed.
class Bystander {
public:
    Bystander(Node& node, const Endpoint& ep, const Region& target)
        : ep_(ep), target_(target), local_(node.region(16)) {
        target.clear();
        thread_ = std::jthread([this](const std::stop_token& stop) {
            while (!stop.stop_requested() && (is_sound_ = take_turn())) ++turns_;
        });
        await_turns();
    }

    void await_turns() const {
        const std::uint64_t enough = turns_ + 100;
        REQUIRE(eventually([&] { return turns_ >= enough || !is_sound_; }));
        CHECK(is_sound_);
    }

private:
    bool take_turn() const {
        const auto succeeds = [&](DAT_RETURN posted) {
            DAT_EVENT event{};
            DAT_COUNT more = 0;
            return posted == DAT_SUCCESS &&
                   dat_evd_wait(ep_.requests, kPatience, 1, &event, &more) == DAT_SUCCESS &&
                   event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS;
        };
        const Region word = local_.part(0, 8);
        const Region copy = target_.part(8, 8);
        return succeeds(ep_.fetch_add(word, target_.part(0, 8).remote(), 1)) &&
               word.word() == turns_ && succeeds(ep_.write(word, copy.remote())) &&
               copy.word() == turns_;
    }

    Endpoint ep_;
    Region target_;
    Region local_;
    // Sequentially consistent: none of this is hot.
    std::atomic<std::uint64_t> turns_ = 0;
    std::atomic<bool> is_sound_ = true;
    std::jthread thread_;
};

TEST_CASE("stalled peer: an overlapping region lives on, out of its reach, and loses nothing") {
    for (const bool is_in_same_ia : {true, false}) {
        INFO("in the same IA: ", is_in_same_ia);
        for_each_stall([&](Stall stall, std::size_t size) {
            StalledPeer peer;
            const Pages memory(kStalledPages + 1);
            Pair pair;
            const Node other;
            const Node& owner = is_in_same_ia ? pair.far : other;
            const Region freed = owner.enrol(memory.pages(0, kStalledPages));
            const Region lasting = pair.far.enrol(memory.all());
            stall.remote = freed.part(0, size).remote();
            peer.stall(owner, stall);

            const Bystander bystander(pair.near, pair.client, lasting.part(freed.size, 16));
            ok(dat_lmr_free(freed.lmr));
            CHECK(sharing_of(lasting) == "ppppp");
            bystander.await_turns();
            CHECK(!peer.finish());
            CHECK(freed.holds(1));
        });
    }
}

TEST_CASE("stalled peer: two of them do not hold up the free") {
    if (lacks_mapping()) return;
    StalledPeer peers[2];
    const Pages memory(kStalledPages);
    const Node node;
    const Region region = node.enrol(memory.all());
    for (StalledPeer& peer : peers) peer.stall(node, {false, true, region.remote()});
    ok(dat_lmr_free(region.lmr));
    for (StalledPeer& peer : peers) CHECK(!peer.finish());
    CHECK(memory.all().holds(1));
}

TEST_CASE("stalled peer: the free fails while another has stalled with a right to those pages") {
    if (lacks_mapping()) return;
    StalledPeer late;
    StalledPeer rightful;
    const Pages memory(kStalledPages);
    const Node node;
    const Region freed = node.enrol(memory.all());
    const Region lasting = node.enrol(memory.all());
    late.stall(node, {false, true, freed.from(kPage).remote()});
    rightful.stall(node, {false, true, lasting.part(0, kPage).remote()});
    const Complaints complaints;
    fails(dat_lmr_free(freed.lmr), DAT_INVALID_STATE);
    CHECK(rightful.finish());
    ok(dat_lmr_free(freed.lmr));
    CHECK(!late.finish());
    CHECK(lasting.part(0, kPage).holds(kLatePattern));
    CHECK(lasting.from(kPage).holds(1, kPage));
}

TEST_CASE("stalled peer: one that was killed costs an overlapping region nothing") {
    if (lacks_mapping()) return;
    StalledPeer peer;
    const Pages memory(kStalledPages);
    const Node node;
    const Region freed = node.enrol(memory.all());
    node.enrol(memory.all());
    peer.stall(node, {false, true, freed.remote()});
    peer.kill();
    ok(dat_lmr_free(freed.lmr));
    CHECK(sharing_of(memory.all()) == "SSSS");
}

}  // namespace
}  // namespace dapple::test
