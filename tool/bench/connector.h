#pragma once

#include <netinet/in.h>

#include "tool/bench/control.h"
#include "tool/bench/ia.h"

namespace dapple::bench {

// The client starts every exchange, and keeps the time.
enum class Side : bool { client, server };

// Connects endpoints to the other side's, one at a time. Both sides make the same calls.
class Connector {
public:
    Connector(const Ia& ia, const Control& control, Side side);

    // Returns the endpoint once it is established. `attributes` may be null.
    DAT_EP_HANDLE connect(DAT_EVD_HANDLE completions, const DAT_EP_ATTR* attributes = nullptr);

private:
    struct Address {
        sockaddr_in6 ia;  // or the sockaddr_in that fits in it
        DAT_CONN_QUAL qualifier;
    };

    Address listen();
    DAT_EVENT await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected) const;

    const Ia& ia_;
    const Control& control_;
    Side side_;
    DAT_EVD_HANDLE connections_;
    DAT_EVD_HANDLE requests_ = DAT_HANDLE_NULL;
    Address server_{};
};

}  // namespace dapple::bench
