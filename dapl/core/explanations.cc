#include "dapl/core/explanations.h"

#include <system_error>

namespace dapple {
namespace {

using adapter::TransportKind;

std::string error_text(int error) { return std::generic_category().message(error); }

std::string doctor_advice(const SocketAddress& peer) {
    return " 'dapple doctor " + (peer.is_by_lid() ? "HOST" : peer.host_text()) +
           "', against 'dapple bench serve' there, tries each way.";
}

std::string advice_on_absence(TransportKind transport, const SocketAddress& peer) {
    const std::string start = "Check that the peer has created its service point";
    if (transport == TransportKind::shared_memory) {
        return start +
               ", on this host and in this network namespace. For a peer on another host, "
               "set DAPPLE_ADAPTER=dapple.";
    }
    if (transport != TransportKind::tcp) {
        return start +
               ", and that it is not on another transport or connection manager: 'dapple "
               "info' on each host shows them.";
    }
    if (peer.is_loopback()) {
        return start +
               ". If it is on another host, its IA has given out loopback: set "
               "DAPPLE_TCP_INTERFACE there, and DAPPLE_ADAPTER=dapple-tcp on every host.";
    }
    return start +
           ". If it is on another transport, set DAPPLE_ADAPTER=dapple-tcp on every host. "
           "DAPPLE_TCP_INTERFACE there must include this address, and DAPPLE_TCP_PORTS "
           "be the same on both." +
           doctor_advice(peer);
}

std::string advice_on_route(TransportKind transport, const SocketAddress& peer) {
    if (transport == TransportKind::rdma_cm) {
        return "Check that the peer's address is on the network of this IA's RDMA port, and that "
               "the peer's link is up." +
               doctor_advice(peer);
    }
    const char* setting =
        transport == TransportKind::tcp ? "DAPPLE_TCP_INTERFACE" : "DAPL_SCM_NETDEV";
    return "Check that the host is up. Set " + std::string(setting) +
           " to a network that the hosts share, or DAPPLE_TCP_PORTS to the ports that a firewall "
           "leaves open." +
           doctor_advice(peer);
}

// Words that end in a full stop have their own remedy.
std::string advice_on_local_failure(const adapter::Diagnosis& why) {
    std::string words = why.words.data();
    if (words.ends_with('.')) return words;
    return (words.empty() ? "" : words + ". ") + adapter::remedy_for_local_failure(why.detail);
}

}  // namespace

Explanation explain(const adapter::Diagnosis& why, const SocketAddress& peer) {
    using enum adapter::Cause;
    constexpr const char* kSeePeer = "The peer's stderr may say more.";
    constexpr const char* kCheckKey =
        "Check the request's key, address and length, that the region is still registered with "
        "that remote access, and that it is in the PZ of the target's EP.";
    constexpr const char* kSameIa =
        "Give both ends the same IA, for example with DAPPLE_ADAPTER=dapple.";
    switch (why.cause) {
        case not_listening:
            return {"nothing listens there", advice_on_absence(why.transport, peer)};
        case turned_away:
            return {"the peer's library turned the request away",
                    "Its service point was freed or has been used, its process has ended, or it "
                    "lacks resources. " +
                        std::string(kSeePeer)};
        case no_route:
            return {"there is no route to it (" + error_text(why.detail) + ')',
                    advice_on_route(why.transport, peer)};
        case no_path:
            return {"the fabric has no path to it (" + error_text(why.detail) + ')',
                    "Check that a subnet manager is running, and that both ports are in one "
                    "partition. 'dapple doctor --fabric' tries them."};
        case no_answer:
            return {"the connect timed out with no answer from that host",
                    advice_on_route(why.transport, peer)};
        case not_accepted:
            return {"the connect timed out before the peer's program answered the request",
                    "Check that it is running and waits on its service point's EVD, or give "
                    "dat_ep_connect a longer time-out."};
        case unanswered:
            return {"the connect timed out with no answer",
                    "Check that the peer's program is running and accepts requests, and that the "
                    "fabric joins the two ports." +
                        doctor_advice(peer)};
        case not_on_this_host:
            return {"there is no route to it, since shared memory reaches only this host",
                    "Set DAPPLE_ADAPTER=dapple or dapple-tcp on every host."};
        case listens_on_tcp:
            return {"the listener is on another transport, TCP", kSameIa};
        case listens_on_shared_memory:
            return {"the listener is on another transport, shared memory", kSameIa};
        case address_by_lid:
            return {"that address is of another connection manager, libdaploucm's",
                    "Give every host a line of dat.conf for the same library, or set "
                    "DAPPLE_UCM_SOCKETS=1 on all."};
        case address_cut_short:
            return {"the program has kept only the first 16 bytes of the peer's IPv6 address",
                    "Give the hosts IPv4 addresses, or IPv6 ones whose second half is at most "
                    "::3fff:ffff."};
        case other_protocol:
            return {"what listens there speaks another protocol",
                    "It is another service, or an IA on another transport or connection manager. "
                    "Choose another qualifier, or give both ends the same IA."};
        case other_user:
            return {"the listener belongs to another user, " +
                        std::to_string(static_cast<unsigned>(why.detail)) +
                        ", and shared memory joins only one user's processes",
                    "Run both as one user, or set DAPPLE_ADAPTER=dapple for both."};
        case other_layout:
            return {"the peer is another version of Dapple: it has shared-memory " +
                        std::string(why.words.data()),
                    "Run both on the same build of Dapple, or set DAPPLE_ADAPTER=dapple-tcp."};
        case other_version:
            return {"the peer speaks another version of the handshake",
                    "Use the same release of Dapple on both, or OFA DAPL 2.1 with it."};
        case no_datagrams:
            return {"the peer hung up on a request for datagrams",
                    "It is an older version of Dapple, or an iWARP device, and has none over TCP. "
                    "Use this release on both, or turn datagrams off."};
        case needs_markers:
            return {"the peer needs MPA markers", "Turn them off on its adapter."};
        case local_failure:
            return {"this process could not set it up", advice_on_local_failure(why)};
        case peer_left:
        case peer_died:
            return {"the peer's process ended without disconnecting",
                    "Look at that process's output and exit status: it may have crashed, or been "
                    "killed for its memory or its time."};
        case peer_silent:
            return {"the peer's host stopped answering, and the connection timed out",
                    "Check that host and the network. DAPPLE_TCP_TIMEOUT sets how long to wait."};
        case peer_failed:
            return {"the peer ended it after a failure there", "The peer's stderr says why."};
        case key_refused_by_peer:
            return {"the peer refused the key of an RDMA request", kCheckKey};
        case key_refused_here:
            return {"this side refused the key of the peer's RDMA request", kCheckKey};
        case request_refused_by_peer:
            return {"the peer could not carry out a request",
                    "Check that its receives are long enough and still registered. " +
                        std::string(kSeePeer)};
        case receive_too_short:
            return {"a message was longer than the receive that was posted for it",
                    "Post longer receives, or send shorter messages."};
        case memory_not_registered:
            return {"this side refused the local key of a posted buffer",
                    "Keep each LMR until the work that uses it has completed."};
        case bad_frame:
            return {"the peer sent something that the protocol does not allow",
                    "Use the same release of Dapple on both ends. If they have, the peer's memory "
                    "or the network may be corrupt."};
        case bad_crc:
            return {"a frame failed its CRC",
                    "Check the network's hardware, and that no buffer changes while it is sent."};
        case retries_ran_out:
            return {"the device's retries ran out with no acknowledgement",
                    "Check that the peer's process is alive, and the links and MTUs between. On a "
                    "congested fabric, raise DAPL_ACK_TIMER."};
        case receiver_not_ready:
            return {"the device's retries ran out while the peer had no receive posted",
                    "Post receives sooner, or set DAPL_RNR_RETRY=7, which retries for ever."};
        case device_fault:
            return {"the device failed the queue pair, and gave no reason",
                    "If it refused a request, the stderr of the process that sent it says why. "
                    "Otherwise look in 'dmesg' for the driver's messages."};
        case unknown:
            break;
    }
    return {"the transport gave no reason", kSeePeer};
}

}  // namespace dapple
