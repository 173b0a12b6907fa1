#include "dapl/core/failure_report.h"

#include <array>
#include <new>
#include <string>

#include "base/descriptor_limit.h"
#include "base/repeats.h"
#include "dapl/core/explanations.h"

namespace dapple {
namespace {

using adapter::Cause;
using adapter::TransportKind;

const char* name_of(TransportKind transport) noexcept {
    constexpr std::array kNames = {"shared memory", "TCP", "verbs with rdma_cm",
                                   "verbs with the socket connection manager",
                                   "verbs with the UD connection manager"};
    return kNames[static_cast<std::size_t>(transport)];
}

bool is_worth_a_line(DAT_EVENT_NUMBER event, Cause cause) noexcept {
    switch (event) {
        case DAT_CONNECTION_EVENT_DISCONNECTED:
        case DAT_CONNECTION_EVENT_PEER_REJECTED:
            return false;
        case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR:
            return cause != Cause::unknown;  // otherwise the caller has given up, and says why
        default:
            return cause != Cause::peer_left;
    }
}

std::string name_of(const ReportedPeer& peer, std::uint16_t dialled) {
    const std::uint16_t port = dialled != 0 ? dialled : peer.port;
    return peer.address.host_text() + " port " + std::to_string(port) +
           (peer.qualifier != port ? " (qualifier " + std::to_string(peer.qualifier) + ')' : "");
}

// No transport could have done anything with these addresses, whatever it has made of them.
Cause fault_of(const SocketAddress& peer, const adapter::Diagnosis& why) noexcept {
    if (peer.has_summary()) return Cause::address_cut_short;
    return peer.is_surely_by_lid() && why.transport != TransportKind::ud ? Cause::address_by_lid
                                                                         : why.cause;
}

}  // namespace

void report_failure(DAT_EVENT_NUMBER event, const ReportedPeer& peer,
                    adapter::Diagnosis why) noexcept try {
    if (!is_worth_a_line(event, why.cause)) return;
    const bool broke = event == DAT_CONNECTION_EVENT_BROKEN;
    if (!broke) why.cause = fault_of(peer.address, why);

    const std::string transport = std::string(" over ") + name_of(why.transport);
    const std::string subject = name_of(peer, why.port) + transport;
    const std::string failure =
        broke ? "the connection with " + subject + " broke" : "cannot connect to " + subject;
    if (why.cause == Cause::local_failure && why.detail == EMFILE) {
        return report_descriptor_shortage(failure.c_str());
    }
    const auto [cause, remedy] = explain(why, peer.address);
    const std::string kind =
        "connections" + transport + (broke ? " broke (" : " failed (") + cause + ')';
    log_counted({kind, subject}, failure + ": " + cause + ". " + remedy);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the line is lost
}

}  // namespace dapple
