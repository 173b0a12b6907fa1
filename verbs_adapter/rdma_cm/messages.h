#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "adapter/queues.h"

// The layout of private data. A connection's request and reply carry the program's bytes alone, as
// OFA DAPL's do. InfiniBand pads each message to its full length with zeros.
namespace dapple::verbs::rdma_cm {

// What InfiniBand's messages have room for. iWARP's have more.
inline constexpr std::size_t kConnectBytes = 56;
inline constexpr std::size_t kAcceptBytes = 196;
inline constexpr std::size_t kRejectBytes = 148;
inline constexpr std::size_t kDatagramRequestBytes = 180;
inline constexpr std::size_t kDatagramReplyBytes = 136;

inline constexpr std::size_t kRejectHeaderBytes = 4;

// Reasons in InfiniBand's reject message.
inline constexpr int kNoListener = 8;
inline constexpr int kConsumerReject = 28;  // it comes from the layer above

// The private data of one message.
class Message {
public:
    Message() = default;
    // Throws DAT_INVALID_PARAMETER if `data` is longer than `room`.
    Message(adapter::PrivateData data, std::size_t room);

    // A program's reject begins with a version, which tells it from the kernel's own refusals.
    // What does not fit is cut off.
    static Message reject(adapter::PrivateData data, std::size_t room) noexcept;

    // Either message of a datagram exchange begins with the sender's queue number and the length.
    static Message datagram(std::uint32_t queue, adapter::PrivateData data, std::size_t room);

    adapter::PrivateData bytes() const noexcept { return {bytes_.data(), size_}; }
    const void* data() const noexcept { return bytes_.data(); }
    std::uint8_t size() const noexcept { return size_; }

private:
    void append(adapter::PrivateData data) noexcept;

    std::array<std::byte, 255> bytes_{};
    std::uint8_t size_ = 0;
};

// The program's data, or nothing if no program made this reject.
std::optional<adapter::PrivateData> parse_reject(adapter::PrivateData message) noexcept;

struct DatagramMessage {
    std::uint32_t queue;
    adapter::PrivateData data;
};
std::optional<DatagramMessage> parse_datagram(adapter::PrivateData message) noexcept;

}  // namespace dapple::verbs::rdma_cm
