#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "adapter/queues.h"

// The request and reply that start a stream: MPA revisions 1 (RFC 5044) and 2 (RFC 6581).
//
// A route for datagrams starts with the same two under keys of Dapple's own, on which any other
// listener hangs up. A queue pair's number takes the place of the read depths.
namespace dapple::soft::iwarp {

inline constexpr std::uint32_t kMostMpaData = 512;
inline constexpr std::uint32_t kEnhancedBytes = 4;  // of that, for revision 2's own use
inline constexpr std::uint32_t kMostPrivateData = kMostMpaData - kEnhancedBytes;

// In place of a read depth, this leaves it to the programs. The answer must say the same.
inline constexpr std::uint16_t kUnnegotiated = 0x3FFF;

// The empty message by which a peer-to-peer initiator says that it is ready to receive.
struct ReadySignals {
    bool send;
    bool write;
    bool read;

    bool any() const noexcept { return send || write || read; }
    bool operator==(const ReadySignals&) const = default;
};

struct MpaMessage {
    enum class Kind : bool { request, reply };
    static constexpr std::size_t kHeaderBytes = 20;

    struct Encoded {
        std::array<std::byte, kHeaderBytes + kMostMpaData> storage;
        std::size_t size;

        std::span<const std::byte> bytes() const noexcept { return {storage.data(), size}; }
    };

    Encoded encode() const noexcept;
    adapter::PrivateData private_data() const noexcept { return {data.data(), data_size}; }
    void append_data(adapter::PrivateData more) noexcept;

    Kind kind;
    std::uint8_t revision;
    bool markers;
    bool crc;
    bool rejected;

    // The next three are present only if this is set.
    bool enhanced;
    std::uint16_t reads_in;
    std::uint16_t reads_out;
    ReadySignals ready;  // none unless it is peer-to-peer

    std::optional<std::uint32_t> datagram_queue;  // never with `enhanced`

    std::uint16_t data_size;
    std::array<std::byte, kMostMpaData> data;
};

// Takes one message from a stream, and not a byte of the frames that may be right behind it.
class MpaReader {
public:
    enum class Status : std::uint8_t { incomplete, complete, malformed };

    explicit MpaReader(MpaMessage::Kind expected) noexcept : expected_(expected) {}

    // Read into this, and then say how much came.
    std::span<std::byte> space() noexcept { return {raw_.storage.data() + raw_.size, missing_}; }
    Status advance(std::size_t received) noexcept;

    bool has_begun() const noexcept { return raw_.size != 0; }
    // For a malformed one.
    bool has_unknown_revision() const noexcept { return message_.revision > 2; }
    const MpaMessage& message() const noexcept { return message_; }

private:
    bool may_have_key(bool for_datagrams) const noexcept;
    bool decode_header() noexcept;
    void decode_data() noexcept;

    MpaMessage::Kind expected_;
    MpaMessage::Encoded raw_{};
    std::size_t missing_ = MpaMessage::kHeaderBytes;
    MpaMessage message_{};
};

}  // namespace dapple::soft::iwarp
