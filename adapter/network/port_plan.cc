#include "adapter/network/port_plan.h"

#include <algorithm>
#include <charconv>

#include "base/quoting.h"
#include "base/settings.h"
#include "base/small_files.h"

namespace dapple::network {
namespace {

// 0 unless it is a port, with nothing but blanks around it.
std::uint16_t parse_port(std::string_view text) noexcept {
    constexpr std::string_view kBlanks = " \t\r\n";
    text.remove_suffix(text.size() - (text.find_last_not_of(kBlanks) + 1));
    text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
    std::uint16_t port = 0;
    const char* end = text.data() + text.size();
    return std::from_chars(text.data(), end, port).ptr == end ? port : 0;
}

}  // namespace

// Another host may keep the usual ports privileged, whatever this one does.
PortPlan::PortPlan(std::string_view range, unsigned first_unprivileged)
    : privileged_(std::clamp<unsigned>(first_unprivileged, kPrivilegedPorts, kFirstAlias)) {
    if (range.empty()) return;
    const std::size_t dash = range.find_first_of("-:");
    const std::uint16_t first = parse_port(range.substr(0, dash));
    const std::uint16_t last = dash != range.npos ? parse_port(range.substr(dash + 1)) : first;
    if (first < kPrivilegedPorts || last < first) {
        constexpr std::size_t kMostShown = 80;
        throw Error(DAT_INVALID_PARAMETER, DAT_NO_SUBTYPE,
                    settings::kTcpPorts.name + (" is " + quoted_text(range.substr(0, kMostShown))) +
                        ", not a range of ports. Give the first and the last, from 1024 to 65535, "
                        "such as 50000-50999.");
    }
    range_ = {first, last};
}

PortPlan PortPlan::from_setting() {
    return PortPlan(settings::text(settings::kTcpPorts),
                    parse_port(first_line("/proc/sys/net/ipv4/ip_unprivileged_port_start")));
}

std::uint16_t PortPlan::port_for(std::uint16_t wanted) const noexcept {
    if (!range_) return wanted;
    const unsigned size = range_->size();
    return range_->first + (wanted + size - range_->first % size) % size;
}

std::optional<std::uint16_t> PortPlan::alias_of(std::uint16_t port) const noexcept {
    if (range_ || port >= privileged_) return std::nullopt;
    return kFirstAlias + port % kPrivilegedPorts;
}

void PortPlan::refuse_for_lack_of_ports() const {
    const PortRange range = free_choice();
    throw Error(DAT_CONN_QUAL_UNAVAILABLE, DAT_NO_SUBTYPE,
                "every port from " + std::to_string(range.first) + " to " +
                    std::to_string(range.last) + " is in use. Set " + settings::kTcpPorts.name +
                    " to a range with a port for each listener on a host.");
}

}  // namespace dapple::network
