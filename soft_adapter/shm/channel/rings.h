#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/mapping.h"
#include "base/sanitizer.h"
#include "soft_adapter/shm/channel/layout.h"

// The two ends of a single-producer ring of frames. Frame numbers and byte positions wrap.
namespace dapple::soft::shm {

constexpr bool is_before(std::uint32_t a, std::uint32_t b) noexcept {
    return static_cast<std::int32_t>(a - b) < 0;
}

// Taking the lines of a lone payload up to this long would delay the answer by more than it saves.
inline constexpr std::uint32_t kLongestLeftShared = 1024;

// Where a payload lies among the ring's bytes: on a line of its own, and never around the end.
struct Extent {
    constexpr Extent(std::uint32_t position, std::uint32_t size) noexcept
        : begin(position), end(position) {
        if (size <= kInlineBytes) return;
        const std::uint32_t before_end = kRingBytes - position % kRingBytes;
        if (size > before_end) begin += before_end;
        end = begin + (size + kCacheLine - 1) / kCacheLine * kCacheLine;
    }

    std::uint32_t begin;
    std::uint32_t end;
};

class RingEnd {
public:
    static constexpr std::uint32_t kPrefetchFrames = 8;

    // Overwrites part of a payload that has been read, to spare its next writer a wait.
    void take_lines(std::byte* payload, std::uint32_t size) const noexcept {
        if (!takes_lines_) return;
        for (std::uint32_t line = 0; line < size; line += kCacheLine) payload[line] = {};
    }

protected:
    static constexpr std::uint32_t kPrefetchBytes = 1024;
    // Beyond this memcpy writes whole lines without fetching them.
    static constexpr std::uint32_t kLongestPrefetched = 2048;

    RingEnd(Segment& segment, unsigned direction) noexcept
        : frames_(segment.frames[direction].data()), bytes_(segment.bytes[direction].data()) {}

    Frame& frame(std::uint32_t number) const noexcept { return frames_[number % kRingFrames]; }

    std::byte* byte_at(std::uint32_t position) const noexcept {
        return bytes_ + position % kRingBytes;
    }

    std::byte* payload_at(std::uint32_t number, std::uint32_t position,
                          std::uint32_t size) const noexcept {
        return size <= kInlineBytes ? frame(number).payload.data()
                                    : byte_at(Extent(position, size).begin);
    }

    const bool takes_lines_ = readers_should_take_lines();

private:
    Frame* frames_;
    std::byte* bytes_;
};

class RingWriter : public RingEnd {
public:
    RingWriter(Segment& segment, unsigned side) noexcept
        : RingEnd(segment, side), own_(segment.sides[side]), reader_(segment.sides[1 - side]) {}

    // The number of the next frame.
    std::uint32_t tail() const noexcept { return tail_; }
    // Frames before this one are known to be consumed, and their room is free.
    std::uint32_t released() const noexcept { return released_; }

    std::uint32_t free_frames() const noexcept { return kRingFrames - (tail_ - released_); }
    bool has_free_frame() const noexcept { return free_frames() != 0; }
    bool has_room(std::uint32_t size) const noexcept {
        return has_free_frame() && Extent(position_, size).end - released_position_ <= kRingBytes;
    }

    // Where the next frame's payload goes.
    std::byte* next_payload(std::uint32_t size) const noexcept {
        return payload_at(tail_, position_, size);
    }

    [[gnu::always_inline]] void publish(FrameHeader header, std::uint64_t address) noexcept {
        const std::uint32_t number = tail_++;
        const std::uint32_t end = Extent(position_, header.size).end;
        // A writer that is out of room waits for a notice, so every quarter of the ring asks for
        // one. So do the first bytes after a rest, to remind the poller that there are pages to
        // free.
        if (number % (kRingFrames / 4) == kRingFrames / 4 - 1) header.flags |= FrameHeader::kNotify;
        if (header.size > kInlineBytes && is_before(next_notice_, end)) {
            header.flags |= FrameHeader::kNotify;
            next_notice_ = end + kRingBytes / 4;
            holds_bytes_ = true;
        }
        positions_[number % kRingFrames] = std::exchange(position_, end);

        Frame& next = frame(number);
        next.header = header;
        next.address = address;
        sanitizer::released_to_peer();
        // Release pairs with the acquire in RingReader::stamp_flags().
        next.stamp.store((number + 1) ^ (is_recallable(header.type) ? Frame::kRecallable : 0),
                         std::memory_order_release);
    }

    std::uint32_t batch_size() const noexcept { return tail_ - batch_end_; }
    // Relaxed: a hint, since the reader looks at each frame.
    void end_batch() noexcept {
        own_.batch_end.store(batch_end_ = tail_, std::memory_order_relaxed);
    }

    // For a reader that is holding off: see LookPacer. Takes the lines for the next turn, which is
    // taken to be like the last: that many frames, of which the last had a payload of `size`.
    [[gnu::always_inline]] void prepare_turn(std::uint32_t frames, std::uint32_t size) noexcept {
        // Stores, since no prefetch takes a line that both cores hold: see base/cpu.h.
        if (has_free_frame()) frame(tail_).address = 0;
        if (size > kInlineBytes && has_room(size)) {
            std::byte* payload = next_payload(size);
            const std::uint32_t shared = size <= kLongestLeftShared ? size : 1;
            for (std::uint32_t line = 0; line < shared; line += kCacheLine) payload[line] = {};
        }
        for (std::uint32_t i = 1; i < std::min(frames, kPrefetchFrames + 1); ++i) {
            prefetch_for_write(&frame(tail_ + i));
        }
    }

    // Stores take effect in order, so a burst would otherwise pay for its cache misses one by one.
    // `size` is the last payload's, and the next are taken to be like it.
    [[gnu::always_inline]] void prefetch(std::uint32_t size) const noexcept {
        prefetch_for_write(&frame(tail_ + kPrefetchFrames));
        if (size <= kInlineBytes || size > kLongestPrefetched) return;
        for (std::uint32_t line = 0; line < size; line += kCacheLine) {
            prefetch_for_write(byte_at(position_ + kPrefetchBytes + line));
        }
    }

    // How far the reader has got. Nonsense counts as no progress.
    std::uint32_t consumed() const noexcept {
        // Acquire pairs with the release in RingReader::acknowledge(), for replies and for reuse.
        const std::uint32_t claimed = reader_.consumed.load(std::memory_order_acquire);
        sanitizer::acquired_from_peer();
        return claimed - released_ <= tail_ - released_ ? claimed : released_;
    }

    // The payload of a frame that is consumed and not yet released.
    std::byte* reply(std::uint32_t number, std::uint32_t size) const noexcept {
        return payload_at(number, positions_[number % kRingFrames], size);
    }

    void release(std::uint32_t consumed) noexcept {
        released_ = consumed;
        released_position_ = consumed == tail_ ? position_ : positions_[consumed % kRingFrames];
    }

    // While it succeeds, the reader acts on no recallable frame, and consumed() counts all that it
    // has acted on. Acquire and release pair with those in RingReader.
    bool try_to_hold_reader() noexcept {
        return reader_.reading.exchange(1, std::memory_order_acquire) == 0;
    }
    void release_reader() noexcept { reader_.reading.store(0, std::memory_order_release); }

    // Takes back every frame that is not released. The reader is held, and the first is recallable.
    void recall() noexcept {
        // Relaxed: the reader's release follows. Each gets the stamp of the lap before.
        for (; tail_ != released_; --tail_) {
            frame(tail_ - 1).stamp.store(tail_ - kRingFrames, std::memory_order_relaxed);
        }
        if (position_ != released_position_) next_notice_ = released_position_;
        position_ = released_position_;
        if (is_before(tail_, discarded_at_)) discarded_at_ = tail_;
        end_batch();
    }

    // Whether more than a page or two have been used since they were last given back.
    bool holds_pages() const noexcept {
        return holds_bytes_ || tail_ - discarded_at_ >= kRingFrames / 4;
    }

    // Gives back all but the pages of frames that are not released.
    void discard_free_pages() noexcept {
        const std::uint32_t free = kRingBytes - (position_ - released_position_);
        const std::uint32_t start = free == kRingBytes ? 0 : position_;
        const std::uint32_t before_end = std::min(free, kRingBytes - start % kRingBytes);
        Mapping::discard_shared(byte_at(start), before_end);
        Mapping::discard_shared(byte_at(0), free - before_end);
        holds_bytes_ = free != kRingBytes;
        next_notice_ = position_ + kBytesKept;

        if (released_ != tail_) return;
        discarded_at_ = tail_;
        // Zeros would pass for a frame whose stamp is 0.
        if (((tail_ + kRingFrames) ^ tail_) >= Frame::kRecallable) return;
        Mapping::discard_shared(reinterpret_cast<std::byte*>(&frame(0)),
                                kRingFrames * sizeof(Frame));
    }

private:
    // So that a short message now and then does not cost its sender a wake-up.
    static constexpr std::uint32_t kBytesKept = 4096;

    Side& own_;
    Side& reader_;
    std::uint32_t tail_ = 0;
    std::uint32_t batch_end_ = 0;
    std::uint32_t released_ = 0;
    std::uint32_t position_ = 0;
    std::uint32_t released_position_ = 0;
    std::uint32_t next_notice_ = kBytesKept;  // a position
    std::uint32_t discarded_at_ = 0;          // a frame number
    bool holds_bytes_ = false;
    std::array<std::uint32_t, kRingFrames> positions_{};  // `position_` before each frame
};

// A frame's header in private memory, where the peer cannot change it once it is checked.
struct Inbound : FrameHeader {
    std::uint64_t address;
    std::byte* payload;  // null if the size is impossible
};

class RingReader : public RingEnd {
public:
    RingReader(Segment& segment, unsigned side) noexcept
        : RingEnd(segment, 1 - side), own_(segment.sides[side]), writer_(segment.sides[1 - side]) {}

    bool has_frame() const noexcept { return (stamp_flags() & ~Frame::kRecallable) == 0; }
    // One that may be read with no lock.
    bool has_firm_frame() const noexcept { return stamp_flags() == 0; }

    // Whether there is a frame that may be read. If it takes the lock for that, unlock() follows
    // the acknowledgement. Acquire and release pair with those in RingWriter.
    bool claim_frame() noexcept {
        const std::uint32_t flags = stamp_flags();
        if (flags != Frame::kRecallable || is_locked_) return (flags & ~Frame::kRecallable) == 0;
        is_locked_ = own_.reading.exchange(1, std::memory_order_acquire) == 0;
        return is_locked_ && has_frame();
    }
    void unlock() noexcept {
        if (std::exchange(is_locked_, false)) own_.reading.store(0, std::memory_order_release);
    }

    // How many frames the writer's whole batches hold. Relaxed: see RingWriter::end_batch().
    std::uint32_t frames_in_batches() const noexcept {
        const std::uint32_t frames = writer_.batch_end.load(std::memory_order_relaxed) - head_;
        return frames <= kRingFrames ? frames : 0;
    }

    // For frames that are there. A look at any other would take its line from the writer.
    void prefetch(std::uint32_t ahead) const noexcept { __builtin_prefetch(&frame(head_ + ahead)); }

    void prefetch_payloads() const noexcept {
        __builtin_prefetch(byte_at(position_ + kPrefetchBytes / 2));
    }

    // For a reader that is waiting. The next payload's first line then travels beside its frame.
    void await_payload() const noexcept {
        __builtin_prefetch(payload_at(head_, position_, kCacheLine));
    }

    // Right only for a frame that holds its own payload.
    [[gnu::always_inline]] Inbound peek_short() const noexcept {
        sanitizer::acquired_from_peer();
        Frame& next = frame(head_);
        const FrameHeader header = next.header;
        const std::uint64_t address = next.address;
        std::atomic_signal_fence(std::memory_order_seq_cst);  // or the compiler may read it again
        return {header, address, next.payload.data()};
    }

    Inbound peek() const noexcept {
        Inbound inbound = peek_short();
        inbound.payload =
            inbound.size <= kMaxPayload ? payload_at(head_, position_, inbound.size) : nullptr;
        return inbound;
    }

    // Call it before pop(), since the writer may reuse a frame once that is acknowledged.
    void take_frame_line() noexcept {
        // Relaxed: nobody reads it before the writer has stamped it again.
        if (takes_lines_) frame(head_).stamp.store(head_ + 1, std::memory_order_relaxed);
    }

    // For frames that hold their own payloads.
    void pop_short(std::uint32_t frames = 1) noexcept { head_ += frames; }
    void pop(const Inbound& inbound) noexcept {
        position_ = Extent(position_, inbound.size).end;
        ++head_;
    }

    // Tells the writer of the pops so far. One that is waiting polls this line, so each call is a
    // cache miss.
    void acknowledge() noexcept {
        sanitizer::released_to_peer();
        // Release pairs with the acquire in RingWriter::consumed().
        own_.consumed.store(head_, std::memory_order_release);
    }

private:
    // Other bits are set if the frame is not there. Acquire pairs with the release in publish().
    std::uint32_t stamp_flags() const noexcept {
        return frame(head_).stamp.load(std::memory_order_acquire) ^ (head_ + 1);
    }

    Side& own_;
    const Side& writer_;
    std::uint32_t head_ = 0;
    std::uint32_t position_ = 0;
    bool is_locked_ = false;
};

}  // namespace dapple::soft::shm
