#include "dapl/core/connection_log.h"

#include <cinttypes>
#include <new>

namespace dapple {
namespace {

std::string host_of(const SocketAddress& address) noexcept try {
    return address.host_text();
} catch (const std::bad_alloc&) {
    return {};
}

const char* meaning_of(DAT_EVENT_NUMBER event) noexcept {
    switch (event) {
        case DAT_CONNECTION_EVENT_ESTABLISHED:
            return "connected";
        case DAT_CONNECTION_EVENT_DISCONNECTED:
            return "disconnected";
        case DAT_CONNECTION_EVENT_PEER_REJECTED:
            return "rejected by the peer's program";
        case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
            return "refused; is anything listening there?";
        case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR:
            return "the peer gave up before the accept";
        case DAT_CONNECTION_EVENT_BROKEN:
            return "the connection broke";
        case DAT_CONNECTION_EVENT_TIMED_OUT:
            return "the connect timed out";
        case DAT_CONNECTION_EVENT_UNREACHABLE:
            return "the peer cannot be reached";
        case DAT_ASYNC_ERROR_EVD_OVERFLOW:
            return "the EVD overflowed";
        case DAT_ASYNC_ERROR_IA_CATASTROPHIC:
            return "the device failed";
        case DAT_ASYNC_ERROR_EP_BROKEN:
            return "the EP failed, or has finished with its SRQ";
        default:
            return "a watermark was crossed, or the device has news";
    }
}

}  // namespace

void log_step(const LoggedEp& ep, const char* step, LogLevel level) noexcept {
    if (!is_logged(level)) return;
    log_at(level, "EP %p, peer %s qualifier %" PRIu64 ": %s", ep.handle, host_of(ep.peer).c_str(),
           ep.peer_qualifier, step);
}

void log_outcome(const LoggedEp& ep, DAT_EVENT_NUMBER event) noexcept {
    const bool as_asked =
        event == DAT_CONNECTION_EVENT_ESTABLISHED || event == DAT_CONNECTION_EVENT_DISCONNECTED;
    log_step(ep, meaning_of(event), as_asked ? LogLevel::info : LogLevel::warning);
}

void log_request(const SocketAddress& peer, DAT_CONN_QUAL qualifier) noexcept {
    if (!is_logged(LogLevel::debug)) return;
    log_at(LogLevel::debug, "a request from %s for qualifier %" PRIu64, host_of(peer).c_str(),
           qualifier);
}

void log_async_event(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept {
    log_at(LogLevel::warning, "asynchronous event %#x on %p, reason %d: %s", event, subject, reason,
           meaning_of(event));
}

}  // namespace dapple
