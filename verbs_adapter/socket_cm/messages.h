#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/socket_address.h"

// What crosses the TCP connection, in the format of OFA DAPL's libdaploscm, versions 8 and 9.
namespace dapple::verbs::socket_cm {

inline constexpr std::size_t kHeaderBytes = 148;
inline constexpr std::size_t kMostPrivateBytes = 68;

enum class Kind : std::uint16_t {
    request = 1,
    reply = 2,
    reject = 3,   // by the program
    refusal = 4,  // by the library
    // These two are four bytes long, and say nothing more.
    ready = 5,
    goodbye = 0xdead,
};

// One end of a connection, as it describes itself.
struct End {
    std::uint32_t queue = 0;
    std::uint16_t lid = 0;
    std::array<std::uint8_t, 16> gid{};
    std::uint8_t mtu = 0;  // an ibv_mtu, or 0 from version 8, which does not tell
    std::uint8_t reads_in = 0;
    bool datagram = false;
    std::uint32_t datagram_key = 0;  // in a field that OFA DAPL leaves 0

    bool operator==(const End&) const = default;
};

struct Message {
    Kind kind;
    End sender = {};
    std::vector<std::byte> data = {};  // the program's; at most kMostPrivateBytes

    bool operator==(const Message&) const = default;
};

// `from` is the sender's socket, which OFA DAPL reports to its program as the peer's address.
std::vector<std::byte> encode(const Message& message, const SocketAddress& from);

// Puts messages together from the pieces in which they arrive.
class Parser {
public:
    enum class Progress : std::uint8_t { partial, whole, malformed };

    // Where the next bytes go. It is never empty, and never reaches into a later message.
    std::span<std::byte> room() noexcept;
    // That many were put there. After `malformed` the parser is of no more use.
    Progress advance(std::size_t count) noexcept;
    // After `whole`. Makes way for the next.
    Message take();

private:
    // OFA DAPL puts these after its header when its first try was refused, in case the listener is
    // of a version before 8.
    static constexpr std::size_t kStrayBytes = 2;

    std::size_t known_length() const noexcept;

    std::array<std::byte, kHeaderBytes + kStrayBytes + kMostPrivateBytes> bytes_{};
    std::size_t size_ = 0;
};

}  // namespace dapple::verbs::socket_cm
