#include "verbs_adapter/rdma_cm/messages.h"

#include <algorithm>
#include <cstring>

#include "adapter/error.h"
#include "base/byte_order.h"

namespace dapple::verbs::rdma_cm {
namespace {

struct RejectHeader {
    std::uint8_t dat_major = 2;
    std::uint8_t dat_minor = 0;
    std::uint8_t provider_major = 2;
    std::uint8_t provider_minor = 0;
};
static_assert(sizeof(RejectHeader) == kRejectHeaderBytes);

struct DatagramHeader {
    static constexpr BigEndian<std::uint16_t> kMagic{0xDA01};

    BigEndian<std::uint16_t> magic;
    BigEndian<std::uint16_t> length;
    BigEndian<std::uint32_t> queue;
};
static_assert(sizeof(DatagramHeader) == 8);

template <typename Header>
adapter::PrivateData bytes_of(const Header& header) noexcept {
    return std::as_bytes(std::span(&header, 1));
}

}  // namespace

Message::Message(adapter::PrivateData data, std::size_t room) {
    if (data.size() > std::min(room, bytes_.size())) throw Error(DAT_INVALID_PARAMETER);
    append(data);
}

void Message::append(adapter::PrivateData data) noexcept {
    std::ranges::copy(data, bytes_.begin() + size_);
    size_ += data.size();
}

Message Message::reject(adapter::PrivateData data, std::size_t room) noexcept {
    Message message;
    message.append(bytes_of(RejectHeader{}));
    message.append(data.first(std::min(data.size(), room - message.size())));
    return message;
}

Message Message::datagram(std::uint32_t queue, adapter::PrivateData data, std::size_t room) {
    if (sizeof(DatagramHeader) + data.size() > room) throw Error(DAT_INVALID_PARAMETER);
    Message message;
    message.append(bytes_of(DatagramHeader{
        DatagramHeader::kMagic, BigEndian<std::uint16_t>(data.size()), BigEndian(queue)}));
    message.append(data);
    return message;
}

std::optional<adapter::PrivateData> parse_reject(adapter::PrivateData message) noexcept {
    if (message.size() < sizeof(RejectHeader) || message.front() == std::byte{0})
        return std::nullopt;
    return message.subspan(sizeof(RejectHeader));
}

std::optional<DatagramMessage> parse_datagram(adapter::PrivateData message) noexcept {
    DatagramHeader header{};
    if (message.size() < sizeof header) return std::nullopt;
    std::memcpy(&header, message.data(), sizeof header);
    const adapter::PrivateData rest = message.subspan(sizeof header);
    if (header.magic != DatagramHeader::kMagic || header.length.host() > rest.size()) {
        return std::nullopt;
    }
    return DatagramMessage{header.queue.host(), rest.first(header.length.host())};
}

}  // namespace dapple::verbs::rdma_cm
