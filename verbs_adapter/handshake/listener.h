#pragma once

#include <cstdint>
#include <memory>

#include "verbs_adapter/handshake/carrier.h"
#include "verbs_adapter/handshake/wiring.h"

namespace dapple::verbs::handshake {

// Passes on the carrier's requests, each once the way back to its sender is known.
std::unique_ptr<adapter::Listener> listen(Carrier& carrier, const Wiring& wiring,
                                          std::uint16_t port, adapter::ListenerObserver& observer);

}  // namespace dapple::verbs::handshake
