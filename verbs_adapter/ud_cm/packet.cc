#include "verbs_adapter/ud_cm/packet.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace dapple::verbs::ud_cm {
namespace {

using handshake::Header;
using handshake::kHeaderBytes;
using handshake::QueueAddress;

constexpr std::uint16_t kFirstMulticastLid = 0xc000;
constexpr std::uint32_t kFirstProgramQueue = 2;  // 0 and 1 manage the subnet

bool can_exist(std::uint16_t lid, std::uint32_t queue) noexcept {
    return lid != 0 && lid < kFirstMulticastLid && queue >= kFirstProgramQueue &&
           queue < handshake::kLargestQueue;
}

BigEndian<std::uint16_t> low_bits(std::uint32_t port) noexcept {
    return BigEndian(static_cast<std::uint16_t>(port));
}

std::uint32_t whole_port(std::uint8_t high, BigEndian<std::uint16_t> low) noexcept {
    return std::uint32_t{high} << 16 | low.host();
}

}  // namespace

SocketAddress address_of(const Station& station) noexcept {
    QueueAddress address = QueueAddress::of({.queue = station.queue,
                                             .lid = station.lid,
                                             .gid = station.gid,
                                             .datagram = true,
                                             .wants_grh = station.wants_grh});
    address.family = AF_INET6;
    return std::bit_cast<SocketAddress>(address);
}

// An address that was cut short ends in arbitrary bytes, and Debian's programs pass on all of one
// but its GID.
std::optional<Station> station_at(const SocketAddress& address) noexcept {
    const auto given = std::bit_cast<QueueAddress>(address);
    const handshake::End end = given.end();
    if (!can_exist(end.lid, end.queue)) return std::nullopt;
    const Station whole{end.lid, end.queue, end.gid, end.wants_grh};
    const SocketAddress expected = address_of(whole);
    const bool is_whole = std::memcmp(expected.get(), address.get(), sizeof given) == 0;
    return is_whole ? whole : Station{end.lid, end.queue};
}

std::size_t encode(const Envelope& envelope, const Message& message,
                   std::span<std::byte, kMostPacketBytes> bytes) noexcept {
    const auto& [source, destination, resends] = envelope;
    Header header = Header::of(message);
    header.source_port = low_bits(source.port);
    header.source_port_high = source.port >> 16;
    header.source_queue = BigEndian(source.queue);
    header.source_id = BigEndian(source.id);
    header.source.lid = BigEndian(source.lid);
    header.destination_port = low_bits(destination.port);
    header.destination_port_high = destination.port >> 16;
    header.destination_queue = BigEndian(destination.queue);
    header.destination_id = BigEndian(destination.id);
    header.destination.lid = BigEndian(destination.lid);
    header.resends = resends;

    std::memcpy(bytes.data(), &header, sizeof header);
    std::ranges::copy(message.data, bytes.begin() + kHeaderBytes);
    return kHeaderBytes + message.data.size();
}

std::optional<Packet> decode(std::span<const std::byte> bytes) {
    if (bytes.size() < kHeaderBytes || bytes.size() > kMostPacketBytes) return std::nullopt;
    Header header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    const Kind kind{header.preamble.kind.host()};
    const bool sets_up = kind == Kind::request || kind == Kind::reply;

    // Where OFA DAPL sends no private data, it leaves the length of an earlier message's.
    std::span<const std::byte> data = bytes.subspan(kHeaderBytes);
    if (header.preamble.version.host() < handshake::kOldestVersion || kind < Kind::request ||
        kind > Kind::disconnected || (sets_up && !header.describes_an_end()) ||
        !can_exist(header.source.lid.host(), header.source_queue.host()) ||
        (!data.empty() && header.data_bytes.host() > data.size())) {
        return std::nullopt;
    }
    if (!data.empty()) data = data.first(header.data_bytes.host());

    handshake::End sender = header.sender();
    if (sender.datagram) sender.datagram_key = kQKey;
    return Packet{
        {.source = {sender.lid, header.source_queue.host(),
                    whole_port(header.source_port_high, header.source_port),
                    header.source_id.host()},
         .destination = {header.destination.lid.host(), header.destination_queue.host(),
                         whole_port(header.destination_port_high, header.destination_port),
                         header.destination_id.host()},
         .resends = header.resends},
        {kind, sender, {data.begin(), data.end()}}};
}

}  // namespace dapple::verbs::ud_cm
