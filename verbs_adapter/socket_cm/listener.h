#pragma once

#include <cstdint>
#include <memory>

#include "verbs_adapter/handshake/carrier.h"

namespace dapple::verbs::socket_cm {

// Listens at `address`, for connections and for datagram exchanges.
std::unique_ptr<adapter::Listener> listen(Reactor& reactor, const SocketAddress& address,
                                          std::uint16_t port, handshake::RequestObserver& observer);

}  // namespace dapple::verbs::socket_cm
