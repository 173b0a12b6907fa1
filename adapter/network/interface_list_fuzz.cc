// The two network settings that have a syntax. Neither may fail except by refusing its text.

#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "adapter/error.h"
#include "adapter/network/interface_list.h"
#include "adapter/network/port_plan.h"

namespace dapple::network {
namespace {

// What a list takes, it must leave out when it follows a ^.
void try_as_list(const std::string& text) try {
    const InterfaceAddress candidate{"eth0:1", SocketAddress::loopback(), 8};
    const InterfaceList list(text);
    if (!list.has_preferences() || !list.place_of(candidate)) return;
    if (InterfaceList('^' + text).place_of(candidate)) std::abort();
} catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
}

void try_as_range(const std::string& text) try {
    const PortPlan plan(text);
    const PortRange range = plan.free_choice();
    const std::uint16_t port = plan.port_for(static_cast<std::uint16_t>(text.size()));
    if (plan.is_confined() && (port < range.first || port > range.last)) std::abort();
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace
}  // namespace dapple::network

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string text(reinterpret_cast<const char*>(data), size);
    dapple::network::try_as_list(text);
    dapple::network::try_as_range(text);
    return 0;
}
