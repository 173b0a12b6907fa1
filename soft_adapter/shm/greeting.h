#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "adapter/queues.h"
#include "base/fd.h"
#include "soft_adapter/key_table.h"

// The Unix socket of a connection: finding the listener, and the messages of the handshake.
// Afterwards the socket carries only doorbells, and its closing tells that the peer is gone.
//
//     caller                         listener
//     connect or connect_datagram ->
//                                 <- ready
//     files                       ->
//                                 <- files
//                                 <- accept or reject, when its program has answered
//
// So descriptors go only to a process that has just asked for them.
namespace dapple::soft::shm {

inline constexpr std::uint32_t kMaxPrivateData = 512;

struct Greeting {
    enum class Kind : std::uint8_t { connect, connect_datagram, accept, reject, ready, files };

    Greeting() = default;
    explicit Greeting(Kind purpose, adapter::PrivateData given = {}) noexcept;

    adapter::PrivateData private_data() const noexcept { return {data.data(), data_size}; }
    // If not, no other field means anything.
    bool has_our_layout() const noexcept;

    // Every layout has `version` and `pointer_size` in these places.
    std::uint32_t version = 0;
    Kind kind = Kind::reject;
    std::uint8_t pointer_size = sizeof(void*);
    std::uint16_t data_size = 0;
    std::uint32_t channel = 0;  // the sender's number for the connection, on its page
    Origin origin{};
    std::uint32_t region_file_index = 0;  // among the files, or 0 if there is none
    std::uint64_t identity = 0;           // of the sender's Hub, in a connect and a ready
    std::array<std::byte, kMaxPrivateData> data{};
};

// Only the caller sends a segment. An IA that maps regions adds their file after the rest.
enum Attachment : std::uint8_t { page_file, keys_file, segment_file, attachment_count = 4 };

struct Received {
    Greeting greeting;
    std::array<Fd, attachment_count> files;
    Fd region_file;  // if one was sent, and we had a descriptor for it
};

// Listeners are in the abstract namespace, so there are no files, and each user has their own
// ports. Null if the port is taken.
Fd listen_on(std::uint16_t port);

enum class Dialled : std::uint8_t { connected, nobody_there, busy };
Fd new_socket();
Dialled dial(const Fd& socket, std::uint16_t port);

// The process at the other end, or 0 if it is outside our PID namespace. Empty for another user.
std::optional<pid_t> own_users_peer(const Fd& socket) noexcept;

enum class Sent : std::uint8_t { done, peer_gone, too_many_in_flight };
Sent send_greeting(const Fd& socket, const Greeting& greeting, std::span<const int> files = {});
// `regions` is null unless the IA maps them.
Sent send_attachments(const Fd& socket, std::initializer_list<int> files, const Fd* regions);

// Call it when the socket is readable. Empty if the peer has gone or talks nonsense.
std::optional<Received> receive_greeting(const Fd& socket);

// Shared memory has no source ports, so a channel's number stands in for one.
constexpr std::uint16_t nominal_port(std::uint32_t channel) noexcept {
    return static_cast<std::uint16_t>(32768 + channel % 16384);
}

}  // namespace dapple::soft::shm
