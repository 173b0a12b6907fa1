#pragma once

#include <string>

#include "adapter/diagnosis.h"
#include "base/socket_address.h"

namespace dapple {

struct Explanation {
    std::string cause;   // a clause, the same for every peer
    std::string remedy;  // whole sentences
};

// docs/troubleshooting.md lists them.
Explanation explain(const adapter::Diagnosis& why, const SocketAddress& peer);

}  // namespace dapple
