#pragma once

#include <sys/uio.h>

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "adapter/payload.h"
#include "adapter/work.h"
#include "soft_adapter/iwarp/wire/crc32c.h"
#include "soft_adapter/iwarp/wire/wire.h"

namespace dapple::soft::iwarp {

// Where a frame's payload goes.
struct Destination {
    adapter::Segments segments;
    std::uint32_t offset;
};

class FrameSink {
public:
    // Gives room for the whole payload. Empty stops the parser, which asks again when it next runs.
    virtual std::optional<Destination> admit(const Header& header) noexcept = 0;
    // The payload is in place and its CRC is good. False stops the parser.
    virtual bool finish(const Header& header) noexcept = 0;

protected:
    ~FrameSink() = default;
};

// Turns a stream into frames, however it is cut into reads. Small frames come many to a read and
// are copied from a buffer; of a long message, the reads go straight to its destination. A
// payload's last bytes are placed only once its CRC has been checked.
//
// With a final class for `Sink`, a small message's whole way can be inlined.
template <typename Sink = FrameSink>
class FrameParser {
public:
    static constexpr std::size_t kMostVectors = 33;  // a destination's segments, and the buffer
    using Vectors = std::array<iovec, kMostVectors>;

    FrameParser(Sink& sink, bool checks_crc)
        : sink_(sink),
          checks_crc_(checks_crc),
          buffer_(std::make_unique_for_overwrite<std::byte[]>(kBufferBytes)) {}

    // Where the next read should go. Call it only while the parser is not stopped.
    std::span<const iovec> prepare(Vectors& vectors) noexcept;
    // That many bytes came; 0 to go on after a stop.
    void advance(std::size_t received) noexcept;

    bool is_stopped() const noexcept { return stopped_; }
    bool is_between_frames() const noexcept { return stage_ == Stage::header && begin_ == end_; }
    // Its buffer, if that holds nothing.
    std::span<std::byte> spare_bytes() noexcept {
        return {buffer_.get(), buffered() == 0 ? kBufferBytes : 0};
    }
    // The stream itself is bad. The parser stays stopped.
    std::optional<Fault> fault() const noexcept { return fault_; }

private:
    enum class Stage : std::uint8_t { header, admission, body, trailer };

    static constexpr std::uint32_t kBufferBytes = 32 * 1024;
    // From here on, a system call for each frame costs less than copying its payload.
    static constexpr std::uint32_t kLongMessage = 24 * 1024;

    std::uint32_t buffered() const noexcept { return end_ - begin_; }
    std::uint32_t tail_size() const noexcept;
    std::uint32_t trailer_size() const noexcept;
    const std::byte* take(std::uint32_t size) noexcept;

    // Each is false if the parser can go no further for now.
    bool parse_header() noexcept;
    bool admit() noexcept;
    bool parse_body() noexcept;
    bool parse_trailer() noexcept;
    bool fail(Fault fault) noexcept;

    Sink& sink_;
    bool checks_crc_;
    Stage stage_ = Stage::header;
    bool stopped_ = false;
    std::optional<Fault> fault_;

    Header header_{};
    Destination destination_{};  // moves on as the payload is placed
    std::uint32_t body_left_ = 0;
    std::uint32_t direct_ = 0;         // of the read that is prepared
    std::uint64_t message_bytes_ = 0;  // so far
    bool expects_long_ = false;
    Crc32c crc_;

    std::unique_ptr<std::byte[]> buffer_;
    std::uint32_t begin_ = 0;
    std::uint32_t end_ = 0;
};

template <typename Sink>
std::uint32_t FrameParser<Sink>::tail_size() const noexcept {
    return std::min(header_.size, kTailBytes);
}

template <typename Sink>
std::uint32_t FrameParser<Sink>::trailer_size() const noexcept {
    return tail_size() + padding_for(header_.size) + kCrcBytes;
}

template <typename Sink>
std::span<const iovec> FrameParser<Sink>::prepare(Vectors& vectors) noexcept {
    // At most part of a header or a trailer is left.
    if (buffered() != 0) [[unlikely]] {
        std::memmove(buffer_.get(), &buffer_[begin_], buffered());
    }
    end_ -= std::exchange(begin_, 0);

    std::size_t count = 0;
    std::uint32_t wanted = kBufferBytes - end_;
    direct_ = 0;
    if (expects_long_) [[unlikely]] {
        // Stop at the end of the next header, so that its payload too can go straight to its place.
        // Between messages a little more is read, in case the next is a short one.
        constexpr std::uint32_t kShortFrame = 256;
        wanted = stage_ == Stage::header ? kShortFrame
                                         : trailer_size() + kUntaggedHeaderBytes - buffered();
        if (stage_ == Stage::body) direct_ = body_left_;
        for_each_piece(destination_.segments, destination_.offset, direct_, [&](const auto& piece) {
            vectors[count++] = {bytes_at(piece.virtual_address), piece.segment_length};
        });
    }
    vectors[count++] = {&buffer_[end_], wanted};
    return {vectors.data(), count};
}

template <typename Sink>
void FrameParser<Sink>::advance(std::size_t received) noexcept {
    if (const std::uint32_t placed = std::min<std::size_t>(received, std::exchange(direct_, 0))) {
        if (checks_crc_) {
            for_each_piece(destination_.segments, destination_.offset, placed,
                           [&](const auto& piece) {
                               crc_.add({bytes_at(piece.virtual_address), piece.segment_length});
                           });
        }
        destination_.offset += placed;
        body_left_ -= placed;
        received -= placed;
    }
    end_ += received;

    stopped_ = fault_.has_value();
    while (!stopped_ && (stage_ != Stage::header || parse_header()) &&
           (stage_ != Stage::admission || admit()) && (stage_ != Stage::body || parse_body()) &&
           parse_trailer()) {
    }
}

template <typename Sink>
const std::byte* FrameParser<Sink>::take(std::uint32_t size) noexcept {
    const std::byte* bytes = buffer_.get() + begin_;
    begin_ += size;
    if (checks_crc_) [[unlikely]] {
        crc_.add({bytes, size});
    }
    return bytes;
}

template <typename Sink>
[[gnu::cold]] bool FrameParser<Sink>::fail(Fault fault) noexcept {
    fault_ = fault;
    stopped_ = true;
    return false;
}

template <typename Sink>
bool FrameParser<Sink>::parse_header() noexcept {
    Be16 length;
    std::uint8_t ddp = 0;
    std::uint8_t rdmap = 0;
    constexpr std::uint32_t kLeadBytes = sizeof length + sizeof ddp + sizeof rdmap;
    if (buffered() < kLeadBytes) return false;
    get(&buffer_[begin_], length, ddp, rdmap);

    const bool tagged = (ddp & kTaggedBit) != 0;
    const auto opcode = static_cast<Opcode>(rdmap & 0x0F);
    if ((ddp & 0x03) != kVersion) {
        return fail(tagged ? Fault::tagged_ddp_version : Fault::untagged_ddp_version);
    }
    if (rdmap >> 6 != kVersion) return fail(Fault::rdmap_version);
    if (opcode > Opcode::atomic_response || tagged != is_tagged(opcode)) {
        return fail(Fault::unexpected_opcode);
    }
    const std::uint32_t size = header_bytes(opcode);
    if (length.host() + kLengthBytes < size) return fail(Fault::stream_catastrophe);
    if (buffered() < size) return false;

    crc_ = {};
    const std::byte* fields = take(size) + kLeadBytes;
    header_ = {.opcode = opcode,
               .last = (ddp & kLastBit) != 0,
               .size = length.host() + kLengthBytes - size};
    WireKey key;
    if (tagged) {
        Be64 address;
        get(fields, key, address);
        header_.offset = address.host();
    } else {
        Be32 queue;
        Be32 sequence;
        Be32 offset;
        get(fields, key, queue, sequence, offset);
        if (queue.host() != queue_of(opcode)) return fail(Fault::invalid_queue);
        header_.sequence = sequence.host();
        header_.offset = offset.host();
    }
    header_.key = key.host();

    message_bytes_ += header_.size;
    expects_long_ = message_bytes_ >= kLongMessage;
    if (header_.last) message_bytes_ = 0;
    stage_ = Stage::admission;
    return true;
}

template <typename Sink>
bool FrameParser<Sink>::admit() noexcept {
    const auto destination = sink_.admit(header_);
    stopped_ = !destination;
    if (!destination) return false;
    destination_ = *destination;
    body_left_ = header_.size - tail_size();
    stage_ = body_left_ != 0 ? Stage::body : Stage::trailer;
    return true;
}

template <typename Sink>
bool FrameParser<Sink>::parse_body() noexcept {
    const std::uint32_t size = std::min(body_left_, buffered());
    scatter(destination_.segments, destination_.offset, take(size), size);
    destination_.offset += size;
    body_left_ -= size;
    if (body_left_ != 0) return false;
    stage_ = Stage::trailer;
    return true;
}

template <typename Sink>
bool FrameParser<Sink>::parse_trailer() noexcept {
    if (buffered() < trailer_size()) return false;
    const std::byte* tail = take(trailer_size() - kCrcBytes);
    if (checks_crc_) [[unlikely]] {
        std::array<std::byte, kCrcBytes> expected{};
        put_crc(expected.data(), crc_.value());
        if (std::memcmp(&buffer_[begin_], expected.data(), kCrcBytes) != 0) {
            return fail(Fault::bad_crc);
        }
    }
    begin_ += kCrcBytes;

    if (header_.size != 0) scatter(destination_.segments, destination_.offset, tail, tail_size());
    stage_ = Stage::header;
    stopped_ = !sink_.finish(header_);
    return !stopped_;
}

}  // namespace dapple::soft::iwarp
