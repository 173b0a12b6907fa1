// Posts that share a packet, and suppressed requests, never wait for a timer or another call.

#include "test/iwarp/host.h"
#include "test/stopped_clock.h"

namespace dapple::test {
namespace {

using acks::wants_acks;

constexpr int kSuppressed = DAT_COMPLETION_SUPPRESS_FLAG;

void post(const Endpoint& ep, const Region& word, int writes, int flags = 0) {
    const StoppedClock stopped;
    while (writes-- > 0) ok(ep.write(word, kThere, 0, flags));
}

struct Bursting : Acking {
    Bursting() { poll_until_trusted(ep.requests); }

    // Takes that many writes, and notes what the acks among them ask for.
    void take(int writes) {
        while (writes > 0) {
            const Octets frame = peer.get_frame();
            if (frame == rdmap::write(kThere, contents(word))) {
                --writes;
                ++taken;
            } else {
                is_asked = frame == acks::frame(0, 0, wants_acks);
                REQUIRE((is_asked || frame == acks::frame(0, 0)));
            }
        }
    }
    void take_only(int writes) {
        take(writes);
        CHECK(peer.is_silent_for(kMoment));
    }
    void ack() const { peer.put_frame(acks::frame(taken, 0)); }

    std::uint32_t taken = 0;
    bool is_asked = false;
};

TEST_CASE_FIXTURE(Bursting, "bursts: the rest of a long one goes with the answer to its start") {
    post(ep, word, 10);
    take_only(5);
    ack();
    take(5);
}

TEST_CASE_FIXTURE(Bursting, "bursts: a suppressed one asks for the answer that it waits for") {
    post(ep, word, 10, kSuppressed);
    take(5);
    CHECK_FALSE(is_asked);
    take_only(1);
    REQUIRE(is_asked);
    ack();
    take(4);
}

TEST_CASE_FIXTURE(Bursting, "bursts: a poll sends what is held, and each foretells the next") {
    const auto expect_at_once = [&](int writes, int at_once) {
        post(ep, word, writes);
        take_only(at_once);
        poll_until_trusted(ep.requests);
        take(writes - at_once);
    };
    expect_at_once(6, 5);
    expect_at_once(6, 0);
    for (const int writes : {1, 4, 2}) expect_at_once(writes, 0);
    expect_at_once(5, 5);
    expect_at_once(6, 5);
    // With no answer due, the first post has nothing to wait for.
    ack();
    for (std::uint32_t i = 0; i < taken; ++i) expect_success(ep.requests, 0);
    poll_until_trusted(ep.requests);
    expect_at_once(6, 1);
}

TEST_CASE_FIXTURE(Bursting, "bursts: one of any length arrives with no further call") {
    for (const int flags : {0, kSuppressed}) {
        for (const int writes : {1, 4, 6, 7, 2, 12, 40, 3, 4}) {
            post(ep, word, writes, flags);
            for (int i = 0; i < writes; ++i) {
                take(1);
                if (is_asked) ack();
            }
            ack();
            poll_until_trusted(ep.requests);
        }
    }
}

TEST_CASE_FIXTURE(Bursting, "bursts: what is held goes when its endpoint is freed") {
    post(ep, word, 10);
    take_only(5);
    ok(dat_ep_free(ep.handle));
    take(5);
}

TEST_CASE_FIXTURE(Bursting, "bursts: what is held goes in the end, though no answer comes") {
    for (int i = 0; i < 40; ++i) ok(ep.write(word, kThere));  // by the real clock, for the timer
    take(40);
}

TEST_CASE_FIXTURE(Host, "bursts: nothing is held for a peer that will not answer") {
    const Octets terms = depths(0, 0);
    const Link link = connect(reply(2, enhanced, terms));
    const Region word = region_with(1, 8);
    poll_until_trusted(link.ep.requests);
    post(link.ep, word, 20);
    for (int i = 0; i < 20; ++i) link.peer.expect_frame(rdmap::write(kThere, contents(word)));
}

TEST_CASE_FIXTURE(Bursting, "doubt: a graceful disconnect asks about suppressed requests") {
    post(ep, word, 1, kSuppressed);
    take_only(1);
    ok(dat_ep_disconnect(ep.handle, DAT_CLOSE_GRACEFUL_FLAG));
    peer.expect_frame(acks::frame(0, 0, wants_acks));
}

TEST_CASE_FIXTURE(Bursting, "doubt: so does a second look at the endpoint's status") {
    post(ep, word, 1, kSuppressed);
    ep.state();
    take_only(1);
    ep.state();
    peer.expect_frame(acks::frame(0, 0, wants_acks));
}

TEST_CASE_FIXTURE(Bursting, "doubt: so does the post that fills the queue") {
    for (int i = 1; i < endpoint_attributes().max_request_dtos; ++i) {
        post(ep, word, 1);
        poll_until_trusted(ep.receives);  // which leaves the completions' credits untaken
        take(1);
    }
    ack();
    poll_until_trusted(ep.receives);
    post(ep, word, 1, kSuppressed);
    take(1);
    CHECK(is_asked);
}

}  // namespace
}  // namespace dapple::test
