#pragma once

#include <array>
#include <cerrno>
#include <cstdint>
#include <exception>
#include <string_view>
#include <system_error>

// Why a connection failed or broke. An adapter finds the cause, and the DAT layer has the words.
namespace dapple::adapter {

// The last three are the connection managers of the verbs adapter.
enum class TransportKind : std::uint8_t { shared_memory, tcp, rdma_cm, sockets, ud };

enum class Cause : std::uint8_t {
    unknown,

    // Of an attempt to connect.
    not_listening,
    turned_away,  // by the peer's library
    no_route,     // `detail` is an errno
    no_path,      // through the fabric; likewise
    no_answer,    // from the peer's host
    not_accepted,
    unanswered,  // one of the last two
    not_on_this_host,
    listens_on_tcp,
    listens_on_shared_memory,
    address_by_lid,
    address_cut_short,
    other_protocol,
    other_user,    // `detail` is that user's ID
    other_layout,  // of shared memory; `words` name both
    other_version,
    no_datagrams,
    needs_markers,
    local_failure,  // `detail` is an errno

    // Of a connection's end.
    peer_left,  // without disconnecting, as many programs do, and no request was lost
    peer_died,
    peer_silent,
    peer_failed,
    key_refused_by_peer,
    key_refused_here,
    request_refused_by_peer,
    receive_too_short,
    memory_not_registered,
    bad_frame,
    bad_crc,
    retries_ran_out,
    receiver_not_ready,
    device_fault,
};

struct Diagnosis {
    TransportKind transport;
    Cause cause = Cause::unknown;
    int detail = 0;
    std::uint16_t port = 0;  // the one that was dialled, where a transport has ports of its own
    std::array<char, 256> words{};  // such as a local failure's own

    void blame_this_process(const std::exception& error) noexcept {
        const auto* failure = dynamic_cast<const std::system_error*>(&error);
        cause = Cause::local_failure;
        detail = failure != nullptr ? failure->code().value() : ENOMEM;
        std::string_view(error.what()).copy(words.data(), words.size() - 1);
    }
};

// For the `detail` of a local failure.
constexpr const char* remedy_for_local_failure(int error) noexcept {
    return error == EPROTO ? "Run both ends on the same build of Dapple."
                           : "Check the limits on memory (ulimit -v, ulimit -l, "
                             "vm.max_map_count), and 'dapple doctor'.";
}

// For the errno of a connect() on a TCP socket.
constexpr Cause cause_of_connect_error(int error) noexcept {
    switch (error) {
        case ECONNREFUSED:
            return Cause::not_listening;
        case ETIMEDOUT:
            return Cause::no_answer;
        case ECONNRESET:
        case EPROTO:
            return Cause::other_protocol;
        case EPROTONOSUPPORT:
            return Cause::other_version;
        default:
            return Cause::no_route;
    }
}

}  // namespace dapple::adapter
