#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

// What two libraries tell each other to make a connection, as OFA DAPL's socket and UD connection
// managers have it.
namespace dapple::verbs::handshake {

inline constexpr std::size_t kMostPrivateBytes = 68;

using Gid = std::array<std::uint8_t, 16>;

enum class Kind : std::uint16_t {
    request = 1,
    reply = 2,
    reject = 3,   // by the program
    refusal = 4,  // by the library
    ready = 5,
    // A connection ends with these two over UD, and with the third over a socket.
    disconnect = 6,
    disconnected = 7,
    goodbye = 0xdead,
};

// One end of a connection, as it describes itself.
struct End {
    std::uint32_t queue = 0;
    std::uint16_t lid = 0;
    Gid gid{};
    std::uint8_t mtu = 0;  // an ibv_mtu, or 0 from version 8, which does not tell
    std::uint8_t reads_in = 0;
    bool datagram = false;
    // OFA DAPL tells neither of these.
    std::uint32_t datagram_key = 0;
    bool wants_grh = false;  // on InfiniBand, packets for it need a global route header

    bool operator==(const End&) const = default;
};

struct Message {
    Kind kind;
    End sender = {};
    std::vector<std::byte> data = {};  // the program's; at most kMostPrivateBytes

    bool operator==(const Message&) const = default;
};

}  // namespace dapple::verbs::handshake
