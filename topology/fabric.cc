#include "topology/fabric.h"

#include <algorithm>

namespace dapple::topology {
namespace {

using namespace port_info;

// A switch states its capabilities on port 0 only. Without that record we trust the fields, which
// older switches leave at zero.
bool has_extended_speeds(const Fabric& fabric, const Port& port) {
    const Node& node = fabric.node_of(port);
    if (!node.is_switch()) return port.info.get(kHasExtendedSpeeds) != 0;
    const Port& first = fabric.ports[node.first_port];
    return first.number != 0 || first.info.get(kHasExtendedSpeeds) != 0;
}

template <const Field& Width, const Field& Speed, const Field& Extended>
LinkModes modes(const Fabric& fabric, const Port& port) {
    unsigned speeds = port.info.get(Speed);
    if (has_extended_speeds(fabric, port)) speeds |= port.info.get(Extended) << kExtendedSpeedShift;
    return {static_cast<unsigned>(port.info.get(Width)), speeds};
}

}  // namespace

unsigned Port::mtu() const {
    if (info.get(kMtuCap) == 0 && info.get(kNeighborMtu) == 0) return 0;
    const unsigned own = mtu_bytes(info.get(kMtuCap));
    const unsigned neighbor = info.get(kNeighborMtu);
    return number != 0 && is_mtu_code(neighbor) ? std::min(own, mtu_bytes(neighbor)) : own;
}

void Port::set_active_modes(LinkModes modes) {
    if (!modes.is_known()) return;
    const unsigned extended = modes.speed().bit >> kExtendedSpeedShift;
    info.set(kWidthActive, modes.width().bit);
    // At an extended speed, the older field says QDR.
    info.set(kSpeedActive, extended != 0 ? kSpeeds[2].bit : modes.speed().bit);
    info.set(kExtendedSpeedActive, extended);
}

LinkModes Fabric::active_modes(const Port& port) const {
    return modes<kWidthActive, kSpeedActive, kExtendedSpeedActive>(*this, port);
}

LinkModes Fabric::possible_modes(const Port& port) const {
    return modes<kWidthSupported, kSpeedSupported, kExtendedSpeedSupported>(*this, port) &
           modes<kWidthEnabled, kSpeedEnabled, kExtendedSpeedEnabled>(*this, port);
}

}  // namespace dapple::topology
