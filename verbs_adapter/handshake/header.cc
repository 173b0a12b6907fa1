#include "verbs_adapter/handshake/header.h"

namespace dapple::verbs::handshake {
namespace {

using Be16 = BigEndian<std::uint16_t>;

// Values of ibv_qp_type and ibv_mtu.
constexpr std::uint8_t kReliable = 2;
constexpr std::uint8_t kDatagram = 4;
constexpr std::uint8_t kLargestMtu = 5;

constexpr Be16 kWantsGrh{'G' << 8 | 'R'};

}  // namespace

QueueAddress QueueAddress::of(const End& end) noexcept {
    return {.lid = Be16(end.lid),
            .queue = BigEndian(end.queue),
            .gid = end.gid,
            .grh_mark = end.wants_grh ? kWantsGrh : Be16(0),
            .queue_type = end.datagram ? kDatagram : kReliable};
}

End QueueAddress::end() const noexcept {
    return {.queue = queue.host(),
            .lid = lid.host(),
            .gid = gid,
            .datagram = queue_type == kDatagram,
            .wants_grh = grh_mark == kWantsGrh};
}

Header Header::of(const Message& message) noexcept {
    return {.preamble = {Be16(message.kind == Kind::goodbye ? 0 : kVersion),
                         Be16(static_cast<std::uint16_t>(message.kind))},
            .data_bytes = Be16(message.data.size()),
            .reads_in = message.sender.reads_in,
            .mtu = message.sender.mtu,
            .source = QueueAddress::of(message.sender)};
}

End Header::sender() const noexcept {
    End end = source.end();
    end.mtu = preamble.version.host() >= kVersion ? mtu : 0;
    end.reads_in = reads_in;
    return end;
}

bool Header::describes_an_end() const noexcept {
    const bool tells_mtu = preamble.version.host() >= kVersion;
    return (source.queue_type == kReliable || source.queue_type == kDatagram) &&
           source.queue.host() <= kLargestQueue && (!tells_mtu || (mtu != 0 && mtu <= kLargestMtu));
}

}  // namespace dapple::verbs::handshake
