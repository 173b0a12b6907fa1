#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/socket_address.h"
#include "verbs_adapter/handshake/header.h"

// What crosses the TCP connection, in the format of OFA DAPL's libdaploscm, versions 8 and 9.
// Ready and goodbye are only the first four bytes of a header.
namespace dapple::verbs::socket_cm {

using handshake::kHeaderBytes;
using handshake::Kind;
using handshake::kMostPrivateBytes;
using handshake::Message;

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
    // After `malformed`. Whether that is for being of a version before any that we speak.
    bool is_too_old() const noexcept;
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
