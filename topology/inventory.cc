#include "topology/inventory.h"

#include <cstdlib>

#include "base/small_files.h"
#include "topology/fabric.h"

namespace dapple::topology {
namespace {

// Takes "0x1a" and "4: ACTIVE".
unsigned leading_number(const std::string& text) { return std::strtoul(text.c_str(), nullptr, 0); }

LocalPort read_port(const std::string& folder, const std::string& device,
                    const std::string& number) {
    const std::string adapter = folder + '/' + device;
    const std::string port = adapter + "/ports/" + number;
    const std::string link_layer = first_line(port + "/link_layer");
    return {.device = device,
            .adapter_guid = parse_guid(first_line(adapter + "/node_guid")).value_or(0),
            .number = leading_number(number),
            .gid = parse_gid(first_line(port + "/gids/0")).value_or(Gid{}),
            .lid = static_cast<Lid>(leading_number(first_line(port + "/lid"))),
            .active = leading_number(first_line(port + "/state")) ==
                      static_cast<unsigned>(PortState::active),
            // The file came with RoCE.
            .infiniband = link_layer.empty() || link_layer == "InfiniBand"};
}

}  // namespace

std::vector<LocalPort> local_ports(const std::string& folder) {
    std::vector<LocalPort> ports;
    for (const std::string& device : names_in(folder)) {
        for (const std::string& number : names_in(folder + '/' + (device + "/ports"))) {
            ports.push_back(read_port(folder, device, number));
        }
    }
    return ports;
}

std::optional<LocalPort> find_local_port(Guid port, const std::string& folder) {
    if (port == 0) return std::nullopt;  // which is what a port with no GID shows
    for (LocalPort& each : local_ports(folder)) {
        if (each.gid.guid == port) return std::move(each);
    }
    return std::nullopt;
}

}  // namespace dapple::topology
