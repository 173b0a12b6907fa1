#pragma once

#include <cstdint>
#include <memory>

#include "adapter/network/port_plan.h"
#include "adapter/network/presence.h"
#include "verbs_adapter/handshake/carrier.h"

namespace dapple::verbs::socket_cm {

// Listens for connections and for datagram exchanges.
std::unique_ptr<adapter::Listener> listen(Reactor& reactor, const network::Presence& presence,
                                          const network::PortPlan& ports, std::uint16_t port,
                                          handshake::RequestObserver& observer);

}  // namespace dapple::verbs::socket_cm
