#include "test/iwarp/script.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace dapple::test {
namespace {

Octets crc_field(const Octets& covered) {
    std::uint32_t state = ~0U;
    for (const char octet : covered) {
        state ^= static_cast<std::uint8_t>(octet);
        for (int bit = 0; bit < 8; ++bit) state = state >> 1 ^ ((state & 1) != 0 ? 0x82F63B78 : 0);
    }
    const Octets big_endian = be(~state, 4);
    return {big_endian.rbegin(), big_endian.rend()};
}

void require_same(const Octets& got, const Octets& wanted, Where where) {
    const auto hex = [](const Octets& octets) {
        std::string text;
        for (const unsigned char octet : octets.substr(0, 96)) {
            text += {"0123456789abcdef"[octet / 16], "0123456789abcdef"[octet % 16]};
        }
        return text;
    };
    INFO("called from line ", where.line(), ": got ", hex(got), ", wanted ", hex(wanted));
    REQUIRE((got == wanted));
}

sockaddr_in loopback(std::uint16_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int patient(int fd) {
    REQUIRE(fd >= 0);
    const timeval patience{.tv_sec = kPatience / kSecond};
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}

int tcp_socket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

Octets place(DAT_RMR_TRIPLET range) {
    return be(range.rmr_context, 4) + be(range.virtual_address, 8);
}

}  // namespace

Octets be(std::uint64_t value, int bytes) {
    Octets octets;
    while (bytes-- > 0) octets += static_cast<char>(value >> 8 * bytes);
    return octets;
}

std::uint64_t number_at(const Octets& octets, std::size_t offset, int bytes) {
    std::uint64_t value = 0;
    while (bytes-- > 0) value = value << 8 | static_cast<std::uint8_t>(octets.at(offset++));
    return value;
}

// Out of TSan's sight, like the fixture's own accesses.
__attribute__((no_sanitize("thread"))) Octets contents(const Bytes& memory) {
    Octets octets;
    const volatile std::uint8_t* bytes = memory.data;
    for (std::size_t i = 0; i < memory.size; ++i) octets += static_cast<char>(bytes[i]);
    return octets;
}

namespace mpa {

Octets request(int revision, int flags, const Octets& data) {
    return "MPA ID Req Frame" + be(flags, 1) + be(revision, 1) + be(data.size(), 2) + data;
}

Octets reply(int revision, int flags, const Octets& data) {
    return "MPA ID Rep Frame" + be(flags, 1) + be(revision, 1) + be(data.size(), 2) + data;
}

Octets depths(std::uint32_t ird, std::uint32_t ord, std::uint32_t bits) {
    return be(ird << 16 | ord | bits, 4);
}

}  // namespace mpa

namespace rdmap {

Octets tagged(int opcode, std::uint32_t tag, std::uint64_t offset, const Octets& payload,
              bool last) {
    return be(last ? 0xC1 : 0x81, 1) + be(0x40 | opcode, 1) + be(tag, 4) + be(offset, 8) + payload;
}

Octets untagged(int opcode, std::uint32_t queue, std::uint32_t sequence, const Octets& payload,
                std::uint32_t offset, bool last, std::uint32_t to_invalidate) {
    return be(last ? 0x41 : 0x01, 1) + be(0x40 | opcode, 1) + be(to_invalidate, 4) + be(queue, 4) +
           be(sequence, 4) + be(offset, 4) + payload;
}

Octets write(DAT_RMR_TRIPLET sink, const Octets& payload) {
    return tagged(0, sink.rmr_context, sink.virtual_address, payload);
}

Octets send(std::uint32_t sequence, const Octets& payload) {
    return untagged(3, 0, sequence, payload);
}

Octets read_request(std::uint32_t sequence, DAT_RMR_TRIPLET sink, DAT_RMR_TRIPLET source) {
    return untagged(1, 1, sequence, place(sink) + be(source.segment_length, 4) + place(source));
}

Octets read_response(DAT_RMR_TRIPLET sink, const Octets& payload) {
    return tagged(2, sink.rmr_context, sink.virtual_address, payload);
}

Octets fetch_add(std::uint32_t sequence, std::uint32_t id, DAT_RMR_TRIPLET word,
                 std::uint64_t addend, std::uint64_t mask) {
    return untagged(
        10, 1, sequence,
        be(0, 4) + be(id, 4) + place(word) + be(addend, 8) + be(mask, 8) + be(0, 8) + be(~0ULL, 8));
}

Octets compare_swap(std::uint32_t sequence, std::uint32_t id, DAT_RMR_TRIPLET word,
                    std::uint64_t compare, std::uint64_t swap, std::uint64_t compare_mask,
                    std::uint64_t swap_mask) {
    return untagged(10, 1, sequence,
                    be(2, 4) + be(id, 4) + place(word) + be(swap, 8) + be(swap_mask, 8) +
                        be(compare, 8) + be(compare_mask, 8));
}

Octets atomic_response(std::uint32_t sequence, std::uint32_t id, std::uint64_t old) {
    return untagged(11, 3, sequence, be(id, 4) + be(old, 8));
}

Octets terminate(std::uint16_t reason) { return untagged(7, 2, 1, be(reason, 2) + be(0, 2)); }

}  // namespace rdmap

Octets acks::frame(std::uint32_t messages, std::uint32_t credits, int flags) {
    const Octets offset = be(0xDA, 1) + be(flags, 1) + be(credits, 3) + be(messages, 3);
    return rdmap::tagged(0, 0x4441'434B, number_at(offset, 0, 8), "");
}

Script::Script(int fd) : fd_(patient(fd)) {}

Script::Script(const Listener& listener) : Script(tcp_socket()) {
    sockaddr_in address{};
    std::memcpy(&address, &listener.address, sizeof address);
    address.sin_port = htons(listener.qualifier);
    REQUIRE(connect(fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
}

Script::Script(Script&& other) noexcept : crc(other.crc), fd_(std::exchange(other.fd_, -1)) {}

Script::~Script() {
    if (fd_ >= 0) close(fd_);
}

Octets Script::framed(const Octets& segment) const {
    Octets frame = be(segment.size(), 2) + segment;
    frame.resize((frame.size() + 3) / 4 * 4);
    return frame + (crc ? crc_field(frame) : be(0, 4));
}

void Script::put(const Octets& octets) const {
    REQUIRE(send(fd_, octets.data(), octets.size(), MSG_NOSIGNAL) == std::ssize(octets));
}

void Script::stop_writing() const { shutdown(fd_, SHUT_WR); }

Octets Script::get(std::size_t size) const {
    Octets octets(size, '\0');
    REQUIRE(recv(fd_, octets.data(), size, MSG_WAITALL) == std::ssize(octets));
    return octets;
}

Octets Script::get_frame() const {
    const Octets length = get(2);
    const std::size_t size = number_at(length, 0, 2);
    const Octets rest = get((size + 2 + 3) / 4 * 4 - 2 + 4);
    Octets segment = rest.substr(0, size);
    require_same(rest.substr(size), framed(segment).substr(2 + size), Where::current());
    return segment;
}

void Script::expect(const Octets& octets, Where where) const {
    INFO("called from line ", where.line());
    require_same(get(octets.size()), octets, where);
}

void Script::expect_frame(const Octets& segment, Where where) const {
    INFO("called from line ", where.line());
    require_same(get_frame(), segment, where);
}

bool Script::is_silent_for(DAT_TIMEOUT time) const {
    pollfd state{.fd = fd_, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&state, 1, static_cast<int>(time / 1000))) == 0;
}

bool Script::ends() const {
    char octet = 0;
    const ssize_t size = recv(fd_, &octet, 1, 0);
    return size == 0 || (size < 0 && errno == ECONNRESET);
}

ScriptedListener::ScriptedListener() : fd_(patient(tcp_socket())) {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    REQUIRE(bind(fd_, reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(listen(fd_, 16) == 0);
    getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &size);
    where.qualifier = ntohs(std::exchange(address.sin_port, 0));
    std::memcpy(&where.address, &address, sizeof address);
}

ScriptedListener::~ScriptedListener() { close(fd_); }

Script ScriptedListener::accept() const {
    return Script(accept4(fd_, nullptr, nullptr, SOCK_CLOEXEC));
}

}  // namespace dapple::test
