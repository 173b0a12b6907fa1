#pragma once

#include <memory>

#include "verbs_adapter/handshake/carrier.h"
#include "verbs_adapter/handshake/wiring.h"
#include "verbs_adapter/ud_cm/packet.h"

namespace dapple::verbs::ud_cm {

// Carries all of an IA's handshakes through one UD queue pair on InfiniBand, as OFA DAPL's
// libdaploucm does. `sockets` serves the peers that are named by an IP address, or that dial ours.
// The wiring's datagram key must be kQKey.
std::unique_ptr<handshake::Carrier> make_carrier(const handshake::Wiring& wiring,
                                                 std::unique_ptr<handshake::Carrier> sockets);

}  // namespace dapple::verbs::ud_cm
