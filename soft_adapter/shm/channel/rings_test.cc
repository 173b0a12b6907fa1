#include "soft_adapter/shm/channel/rings.h"

#include <doctest/doctest.h>

#include <memory>

#include "soft_adapter/shm/channel/turn_marker.h"

namespace dapple::soft::shm {
namespace {

struct Ring {
    void put(FrameType type, std::uint64_t mark, std::uint16_t size = 8) {
        REQUIRE(out.has_room(size));
        *out.next_payload(size) = static_cast<std::byte>(mark);
        out.publish({.type = type, .size = size}, mark);
    }
    void expect(std::uint64_t mark) {
        REQUIRE(in.claim_frame());
        const Inbound frame = in.peek();
        REQUIRE(frame.address == mark);
        REQUIRE(*frame.payload == static_cast<std::byte>(mark));
        in.pop(frame);
        in.acknowledge();
        in.unlock();
        out.release(out.consumed());
    }
    void recall() {
        REQUIRE(out.try_to_hold_reader());
        out.recall();
        out.release_reader();
    }

    std::unique_ptr<Segment> segment = std::make_unique<Segment>();
    RingWriter out{*segment, 0};
    RingReader in{*segment, 1};
};

TEST_CASE_FIXTURE(Ring, "recalled frames are never read, at any place in the ring") {
    for (std::uint64_t i = 0; i < 3 * kRingFrames; ++i) {
        CAPTURE(i);
        put(FrameType::write, 0, 3000);
        put(FrameType::read, 0);
        put(FrameType::write, 0, 100);
        recall();
        REQUIRE_FALSE(in.has_frame());
        put(FrameType::send, i + 1, 1000);
        expect(i + 1);
        REQUIRE_FALSE(in.has_frame());
    }
}

TEST_CASE_FIXTURE(Ring, "a reader that is held takes sends, and no frame that may be recalled") {
    put(FrameType::send, 1);
    put(FrameType::write, 2);
    REQUIRE(out.try_to_hold_reader());
    expect(1);
    CHECK(in.has_frame());
    CHECK_FALSE(in.has_firm_frame());
    CHECK_FALSE(in.claim_frame());
    in.unlock();
    CHECK_FALSE(in.claim_frame());
    out.release_reader();
    expect(2);
}

TEST_CASE_FIXTURE(Ring, "a reader cannot be held while it acts on a frame that may be recalled") {
    put(FrameType::write, 1);
    REQUIRE(in.claim_frame());
    CHECK_FALSE(out.try_to_hold_reader());
    expect(1);
    CHECK(out.try_to_hold_reader());
}

TEST_CASE_FIXTURE(Ring, "a turn is expected to end where the last one did") {
    TurnMarker marker;
    // Returns the frame that was marked, counting from 1, or 0.
    const auto turn = [&](int frames) {
        int marked = 0;
        for (int i = 1; i <= frames; ++i) {
            if (marker.is_turn_ending(out)) marked = i;
            put(FrameType::send, i);
            expect(i);
        }
        CHECK(marker.note_answer(out));
        CHECK_FALSE(marker.note_answer(out));
        return marked;
    };
    CHECK(turn(1) == 1);
    CHECK(turn(5) == 1);
    CHECK(turn(5) == 5);
    CHECK(turn(2) == 0);
    CHECK(turn(2) == 2);
}

TEST_CASE_FIXTURE(Ring, "a reader of batches is told only of frames that are there") {
    TurnMarker marker;
    for (std::uint32_t frames = 1; frames <= kRingFrames; ++frames) {
        put(FrameType::send, frames);
        marker.go_on(out, 8);
        REQUIRE(in.frames_in_batches() <= frames);
        REQUIRE(in.frames_in_batches() + 64 >= frames);
    }
}

}  // namespace
}  // namespace dapple::soft::shm
