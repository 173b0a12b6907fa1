#include "verbs_adapter/socket_cm/messages.h"

#include <cstring>

namespace dapple::verbs::socket_cm {
namespace {

using handshake::Header;
using handshake::Preamble;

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

}  // namespace

std::vector<std::byte> encode(const Message& message, const SocketAddress& from) {
    // These fields are the UD manager's, and mean something else here.
    Header header = Header::of(message);
    header.source_queue = BigEndian(message.sender.datagram_key);
    std::memcpy(static_cast<void*>(&header.destination), from.get(), from.size());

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

bool Parser::is_too_old() const noexcept {
    return has_header(kind_of(bytes_)) &&
           front_of<Preamble>(bytes_).version.host() < handshake::kOldestVersion;
}

Parser::Progress Parser::advance(std::size_t count) noexcept {
    size_ += count;
    if (size_ < sizeof(Preamble)) return Progress::partial;

    const Kind kind = kind_of(bytes_);
    if (kind == Kind::ready || kind == Kind::goodbye) return Progress::whole;
    const std::size_t length = known_length();
    if (!has_header(kind) || is_too_old() || length > kHeaderBytes + kMostPrivateBytes) {
        return Progress::malformed;
    }
    if (size_ < length) return Progress::partial;

    const bool fits = size_ == length || size_ == length + kStrayBytes;
    const bool is_no = kind == Kind::reject || kind == Kind::refusal;
    return fits && (is_no || front_of<Header>(bytes_).describes_an_end()) ? Progress::whole
                                                                          : Progress::malformed;
}

Message Parser::take() {
    const auto bytes = std::span(bytes_).first(size_);
    size_ = 0;
    const Kind kind = kind_of(bytes);
    if (!has_header(kind)) return {kind};

    const auto header = front_of<Header>(bytes);
    const auto data = bytes.last(header.data_bytes.host());
    handshake::End sender = header.sender();
    sender.datagram_key = header.source_queue.host();
    return {kind, sender, {data.begin(), data.end()}};
}

}  // namespace dapple::verbs::socket_cm
