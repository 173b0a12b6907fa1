#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "adapter/queues.h"
#include "base/fd.h"
#include "soft_adapter/key_table.h"

// The Unix socket of a connection: finding the listener, and the one message that goes each way.
// Afterwards the socket carries only doorbells, and its closing tells that the peer is gone.
namespace dapple::soft::shm {

inline constexpr std::uint32_t kMaxPrivateData = 512;

struct Greeting {
    enum class Kind : std::uint8_t { connect, connect_datagram, accept, reject };

    Greeting() = default;
    Greeting(Kind purpose, adapter::PrivateData given) noexcept;

    adapter::PrivateData private_data() const noexcept { return {data.data(), data_size}; }

    std::uint32_t version = 0;
    Kind kind = Kind::reject;
    std::uint8_t pointer_size = sizeof(void*);
    std::uint16_t data_size = 0;
    std::uint32_t channel = 0;  // the sender's number for the connection, on its board
    Origin origin{};
    std::array<std::byte, kMaxPrivateData> data{};
};

// A connect comes with all three, and an accept with the first two.
enum Attachment : std::uint8_t { board_file, keys_file, segment_file, attachment_count };

struct Received {
    Greeting greeting;
    std::array<Fd, attachment_count> files;
};

// Listeners are in the abstract namespace, so there are no files, and each user has their own
// ports. Null if the port is taken.
Fd listen_on(std::uint16_t port);

enum class Dialled : std::uint8_t { connected, nobody_there, busy };
Fd new_socket();
Dialled dial(const Fd& socket, std::uint16_t port);

// The process at the other end, or 0 if it is outside our PID namespace. Empty for another user.
std::optional<pid_t> own_users_peer(const Fd& socket) noexcept;

// False if the peer has gone.
bool send_greeting(const Fd& socket, const Greeting& greeting, std::span<const int> files);

// Call it when the socket is readable. Empty if the peer has gone or is not one that we can talk
// to.
std::optional<Received> receive_greeting(const Fd& socket);

}  // namespace dapple::soft::shm
