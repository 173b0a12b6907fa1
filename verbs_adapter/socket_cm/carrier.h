#pragma once

#include <memory>

#include "verbs_adapter/device/device.h"
#include "verbs_adapter/handshake/carrier.h"

namespace dapple::verbs::socket_cm {

// Carries each connection's handshake over a TCP socket of its own, as OFA DAPL's libdaploscm does.
std::unique_ptr<handshake::Carrier> make_carrier(const Device& device);

}  // namespace dapple::verbs::socket_cm
