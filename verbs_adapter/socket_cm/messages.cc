#include "verbs_adapter/socket_cm/messages.h"

#include <cstring>

#include "base/byte_order.h"

namespace dapple::verbs::socket_cm {
namespace {

using Be16 = BigEndian<std::uint16_t>;
using Be32 = BigEndian<std::uint32_t>;

constexpr std::uint16_t kOldestVersion = 8;
constexpr std::uint16_t kVersion = 9;  // which added the MTU

// Values of ibv_qp_type and ibv_mtu.
constexpr std::uint8_t kReliable = 2;
constexpr std::uint8_t kDatagram = 4;
constexpr std::uint8_t kLargestMtu = 5;
constexpr std::uint32_t kLargestQueue = 0xffffff;

struct Preamble {
    Be16 version;
    Be16 kind;
};

// The gaps are padding, or fields of OFA DAPL's other connection managers.
struct Header {
    Preamble preamble;
    std::array<std::byte, 4> gap1;
    Be32 datagram_key;
    std::array<std::byte, 4> gap2;
    Be16 data_bytes;
    std::array<std::byte, 10> gap3;
    std::uint8_t reads_in;
    std::array<std::byte, 3> gap4;
    std::uint8_t mtu;
    std::array<std::byte, 5> gap5;
    Be16 lid;
    Be32 queue;
    std::array<std::uint8_t, 16> gid;
    std::array<std::byte, 3> gap6;
    std::uint8_t queue_type;
    sockaddr_in6 socket;  // or a sockaddr_in; its family is in the sender's byte order
    std::array<std::byte, 56> gap7;
};
static_assert(sizeof(Header) == kHeaderBytes && offsetof(Header, socket) == 64);

template <typename T>
T front_of(std::span<const std::byte> bytes) noexcept {
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
}

Kind kind_of(std::span<const std::byte> bytes) noexcept {
    return Kind{front_of<Preamble>(bytes).kind.host()};
}

bool has_header(Kind kind) noexcept { return kind >= Kind::request && kind <= Kind::refusal; }

// A reject or a refusal may hold anything here, since no queue pair is set up from it.
bool describes_an_end(const Header& header) noexcept {
    const bool tells_mtu = header.preamble.version.host() >= kVersion;
    return (header.queue_type == kReliable || header.queue_type == kDatagram) &&
           header.queue.host() <= kLargestQueue &&
           (!tells_mtu || (header.mtu != 0 && header.mtu <= kLargestMtu));
}

}  // namespace

std::vector<std::byte> encode(const Message& message, const SocketAddress& from) {
    const End& sender = message.sender;
    Header header{
        .preamble = {Be16(message.kind == Kind::goodbye ? 0 : kVersion),
                     Be16(static_cast<std::uint16_t>(message.kind))},
        .datagram_key = Be32(sender.datagram_key),
        .data_bytes = Be16(message.data.size()),
        .reads_in = sender.reads_in,
        .mtu = sender.mtu,
        .lid = Be16(sender.lid),
        .queue = Be32(sender.queue),
        .gid = sender.gid,
        .queue_type = sender.datagram ? kDatagram : kReliable,
    };
    std::memcpy(&header.socket, from.get(), from.size());

    const auto front = std::as_bytes(std::span(&header, 1))
                           .first(has_header(message.kind) ? sizeof(Header) : sizeof(Preamble));
    std::vector<std::byte> bytes(front.begin(), front.end());
    bytes.insert(bytes.end(), message.data.begin(), message.data.end());
    return bytes;
}

// As much of the length as the bytes so far reveal.
std::size_t Parser::known_length() const noexcept {
    if (size_ < sizeof(Preamble) || !has_header(kind_of(bytes_))) return sizeof(Preamble);
    if (size_ < sizeof(Header)) return sizeof(Header);
    return sizeof(Header) + front_of<Header>(bytes_).data_bytes.host();
}

std::span<std::byte> Parser::room() noexcept {
    // Nothing follows a request until it is answered, and only its length betrays stray bytes.
    const bool is_request = size_ >= sizeof(Preamble) && kind_of(bytes_) == Kind::request;
    return std::span(bytes_).first(is_request ? bytes_.size() : known_length()).subspan(size_);
}

Parser::Progress Parser::advance(std::size_t count) noexcept {
    size_ += count;
    if (size_ < sizeof(Preamble)) return Progress::partial;

    const Kind kind = kind_of(bytes_);
    if (kind == Kind::ready || kind == Kind::goodbye) return Progress::whole;
    const std::size_t length = known_length();
    if (!has_header(kind) || front_of<Preamble>(bytes_).version.host() < kOldestVersion ||
        length > kHeaderBytes + kMostPrivateBytes) {
        return Progress::malformed;
    }
    if (size_ < length) return Progress::partial;

    const bool fits = size_ == length || size_ == length + kStrayBytes;
    const bool is_no = kind == Kind::reject || kind == Kind::refusal;
    return fits && (is_no || describes_an_end(front_of<Header>(bytes_))) ? Progress::whole
                                                                         : Progress::malformed;
}

Message Parser::take() {
    const auto bytes = std::span(bytes_).first(size_);
    size_ = 0;
    const Kind kind = kind_of(bytes);
    if (!has_header(kind)) return {kind};

    const auto header = front_of<Header>(bytes);
    const auto data = bytes.last(header.data_bytes.host());
    const End sender{
        .queue = header.queue.host(),
        .lid = header.lid.host(),
        .gid = header.gid,
        .mtu = header.preamble.version.host() >= kVersion ? header.mtu : std::uint8_t{0},
        .reads_in = header.reads_in,
        .datagram = header.queue_type == kDatagram,
        .datagram_key = header.datagram_key.host(),
    };
    return {kind, sender, {data.begin(), data.end()}};
}

}  // namespace dapple::verbs::socket_cm
