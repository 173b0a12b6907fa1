#pragma once

#include <dat2/udat.h>

#include "adapter/diagnosis.h"
#include "base/socket_address.h"

namespace dapple {

struct ReportedPeer {
    const SocketAddress& address;
    DAT_CONN_QUAL qualifier;
    std::uint16_t port;  // that the qualifier names
};

// Prints one line with the cause and the remedy, if `event` is a failure that a person can mend.
// Repeats are counted.
[[gnu::cold]] void report_failure(DAT_EVENT_NUMBER event, const ReportedPeer& peer,
                                  adapter::Diagnosis why) noexcept;

}  // namespace dapple
