#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "adapter/keys.h"
#include "adapter/payload.h"
#include "adapter/work.h"
#include "base/cpu.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/shm/channel/lifeline.h"

// Everything that two processes share. Each side checks what it reads here before relying on it:
// garbage may break the connection, and nothing else.
namespace dapple::soft::shm {

// Peers must agree on it. Any change to what lies where, or to the greeting, needs a new one.
inline constexpr std::uint32_t kLayoutVersion = 5;

inline constexpr std::uint32_t kRingFrames = 256;
inline constexpr std::uint32_t kRingBytes = 256 * 1024;
inline constexpr std::uint32_t kInlineBytes = 40;
// Small enough that the receiver copies one piece out while the sender copies the next in.
inline constexpr std::uint32_t kMaxPayload = 8 * 1024;

static_assert(kMaxPayload <= kRingBytes / 8, "a full ring must span a notifying frame");

enum class FrameType : std::uint8_t {
    nothing,       // asks only to be acknowledged
    send,          // a piece of a message of `length` bytes
    write,         // a piece, for `key` and `address`
    immediate,     // ends a write of `length` bytes; the data is in `address`
    read,          // the receiver fills the payload from `key` and `address`
    fetch_add,     // the payload is Operands, and the receiver puts the old value at its start
    compare_swap,  // likewise
    send_offer,    // a send whose bytes the receiver fetches, as the Transfer describes
    write_offer,   // likewise for a write
    datagram,      // for the queue pair numbered `length`
};

// Whether its reader moves bytes that its writer could have moved, or takes long over it.
constexpr bool is_recallable(FrameType type) noexcept {
    return type == FrameType::write || type == FrameType::read || type == FrameType::write_offer ||
           type == FrameType::send_offer;
}

struct FrameHeader {
    static constexpr std::uint8_t kNotify = 1;  // the sender waits to hear that it was consumed
    static constexpr std::uint8_t kSolicited = 2;
    static constexpr std::uint8_t kInvalidate = 4;  // a send, which invalidates `key`
    static constexpr std::uint8_t kEndsTurn = 8;  // the sender's next will likely follow an answer

    FrameType type;
    std::uint8_t flags;
    std::uint16_t size;  // of the payload
    std::uint32_t length;
    adapter::WireKey key;
};

// One cache line, so that a small message costs one transfer between cores. A payload that does not
// fit goes in the ring's bytes, at a place that both sides work out alike.
struct alignas(kCacheLine) Frame {
    // Its writer may take it back, so its reader must hold Side::reading before it acts on it.
    static constexpr std::uint32_t kRecallable = 1U << 31;

    std::atomic<std::uint32_t> stamp;  // once it is whole: its number plus 1, xor that flag or 0
    FrameHeader header;
    std::uint64_t address;  // in a send: how many receives the sender has posted
    std::array<std::byte, kInlineBytes> payload;
};
static_assert(sizeof(Frame) == kCacheLine);

struct Operands {
    std::uint64_t add_or_compare;
    std::uint64_t swap;
};

// What peers reach in a process's IdentityPage.
struct IdentityWords {
    std::uint64_t identity;
    std::uint64_t scratch;  // read or written first in each direct copy
};

// Announces this side's loads or stores in one of the other's mapped regions. See mapped_access.h.
struct MappedGuard {
    static constexpr std::uint64_t kCutOff = std::uint64_t{1} << 32;

    // 0 between accesses, or else the key. The other side may add kCutOff to a key.
    std::atomic<std::uint64_t> access;
    std::atomic<std::uint32_t> has_views;
    std::atomic<std::uint32_t> is_open;  // written by the other side: an access may begin
};

// Which of a region's pages are in its owner's region file, and where.
struct Listing {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint64_t offset;
};

// Announces a direct copy that this side is making in the other's memory. See direct_copy.h.
struct CopyGuard {
    std::atomic<std::uint32_t> turn;  // odd during a copy
    std::atomic<adapter::WireKey> key;
    // The kernel reads these from here: the scratch word, the payload's body, and its tail.
    std::array<iovec, 3> remote;
    MappedGuard mapped;
};

struct WireSegment {
    std::uint64_t address;
    std::uint32_t length;
    adapter::WireKey key;
};

struct SegmentList {
    std::uint32_t count;
    std::array<WireSegment, kMaxSegments> segments;
};

// The one offer that this side has outstanding. See transfer.h.
struct Transfer {
    std::atomic<std::uint32_t> open;      // the receiver has filled in `destination`
    std::atomic<std::uint32_t> claimed;   // slices taken by either side
    std::atomic<std::uint32_t> assisted;  // slices that the sender is done with
    std::atomic<std::uint32_t> failed;
    std::atomic<std::uint32_t> has_pulled;  // the receiver is done with a slice
    std::atomic<std::int32_t> lead;         // see Slicing
    std::int32_t next_lead;                 // the sender's own, for its next offer
    std::array<std::byte, kTailBytes> tail;
    SegmentList source;
    SegmentList destination;
};

enum class Ending : std::uint32_t {
    none,  // also how a killed process leaves it
    disconnected,
    broken,
    released,  // this side has dropped its datagram address handle
};

// Written by one side, but for the parts that say otherwise.
struct Side {
    // Stored often, and read only when the other side runs out of room or of credit.
    alignas(kCacheLinePair) std::atomic<std::uint32_t> consumed;
    alignas(kCacheLinePair) std::atomic<std::uint32_t> receives_posted;

    // The end of the last batch of frames. A reader that has fallen in with a stream polls this.
    alignas(kCacheLinePair) std::atomic<std::uint32_t> batch_end;

    // A lock on the frames that this side reads. The other takes it only to recall some.
    alignas(kCacheLinePair) std::atomic<std::uint32_t> reading;

    // Read often, and seldom stored.
    alignas(kCacheLinePair) std::atomic<std::uint32_t> watching;  // it polls, and needs no notice
    std::atomic<std::uint32_t> attached;  // it has a channel, and so can revoke a copy made over it
    std::atomic<std::uint32_t> can_copy;
    std::atomic<std::uint32_t> gives_credit;      // it has receives of its own, and counts them
    std::atomic<std::uint32_t> shortest_receive;  // see ReceiveCredit
    std::atomic<std::uint32_t> closing;           // it may not look at another frame
    std::atomic<Ending> ending;
    std::atomic<std::uint32_t> refusal;  // the DTO status for the frame that it would not consume

    // It has rung the doorbell. The other side clears this when it answers.
    alignas(kCacheLinePair) std::atomic<std::uint32_t> ringing;

    alignas(kCacheLinePair) CopyGuard guard;
    alignas(kCacheLinePair) Transfer transfer;
};

// One connection. The side that connected is 0. Pages that are never used cost nothing.
struct Segment {
    alignas(4096) std::array<std::array<std::byte, kRingBytes>, 2> bytes;
    std::array<std::array<Frame, kRingFrames>, 2> frames;
    std::array<Side, 2> sides;
};

// An idle ring can give back only whole pages. Where those are 64 KiB, all the rest shares one.
static_assert(offsetof(Segment, bytes) % (64 * 1024) == 0 && kRingBytes % (64 * 1024) == 0);
static_assert(offsetof(Segment, frames) % 4096 == 0);

// An IA's channels that are not being watched and have news.
struct ReadyBitmap {
    static constexpr std::uint32_t kChannels = kMaxQueuePairs;
    static constexpr std::uint32_t kWordsPerSummaryBit = kChannels / 64 / 64;

    alignas(kCacheLinePair) std::atomic<std::uint64_t> summary;  // which words have any
    std::atomic<std::uint32_t> wants_doorbell;
    alignas(kCacheLinePair) std::array<std::atomic<std::uint64_t>, kChannels / 64> words;
};

// One IA's, shared with all its peers.
struct IaPage {
    // A peer proves that it may copy directly by finding `identity` in the owner's IdentityPage.
    std::uint64_t identity;
    std::uint64_t identity_page;
    std::uint32_t key_salt;
    std::atomic<std::uint32_t> has_exited;  // see ExitMark
    std::uint64_t listings;  // the offset in the region file of a Listing for each key's slot
    Lifeline lifeline;       // held by the service thread, if it maps regions

    alignas(kCacheLinePair) std::atomic<std::uint32_t> attended;  // counts changes: odd while it is
    alignas(kCacheLinePair) std::atomic<std::uint32_t> copies_in_flight;
    std::atomic<std::uint32_t> copies_are_paused;
    ReadyBitmap ready;
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free &&
              std::atomic<adapter::WireKey>::is_always_lock_free);

}  // namespace dapple::soft::shm
