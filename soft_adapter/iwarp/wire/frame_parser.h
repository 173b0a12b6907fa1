#pragma once

#include <sys/uio.h>

#include <array>
#include <memory>
#include <optional>
#include <span>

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
class FrameParser {
public:
    static constexpr std::size_t kMostVectors = 33;  // a destination's segments, and the buffer
    using Vectors = std::array<iovec, kMostVectors>;

    FrameParser(FrameSink& sink, bool checks_crc);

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

    FrameSink& sink_;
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

}  // namespace dapple::soft::iwarp
