#pragma once

#include <dat2/udat.h>

#include "base/log.h"
#include "base/socket_address.h"

// What the log levels above `error` say about connections and asynchronous errors.
namespace dapple {

// One end of a connection.
struct LoggedEp {
    DAT_EP_HANDLE handle;
    const SocketAddress& peer;
    DAT_CONN_QUAL peer_qualifier;
};

void log_step(const LoggedEp& ep, const char* step, LogLevel level = LogLevel::debug) noexcept;
void log_outcome(const LoggedEp& ep, DAT_EVENT_NUMBER event) noexcept;
void log_request(const SocketAddress& peer, DAT_CONN_QUAL qualifier) noexcept;
void log_async_event(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept;

}  // namespace dapple
