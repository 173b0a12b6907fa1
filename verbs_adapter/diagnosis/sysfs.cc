#include "verbs_adapter/diagnosis/sysfs.h"

#include <infiniband/verbs.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <string_view>

#include "base/fd.h"
#include "base/small_files.h"
#include "topology/inventory.h"

namespace dapple::verbs::sysfs {
namespace {

constexpr const char* kNodesFolder = "/sys/class/infiniband_verbs/";

std::string folder_of(const PortName& name) {
    return topology::kDevicesFolder + ('/' + name.device) + "/ports/" + std::to_string(name.port) +
           '/';
}

// The files read like "4: ACTIVE" and "100 Gb/sec (4X EDR)". One that cannot be read gives 0.
template <typename Number>
Number leading(const std::string& file) {
    const std::string text = first_line(file);
    Number value{};
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
}

template <typename Matches>
std::string first_name_in(const std::string& folder, Matches matches) {
    for (const std::string& name : names_in(folder)) {
        if (matches(folder + name)) return name;
    }
    return {};
}

}  // namespace

bool exists(const PortName& name) {
    return name.device.find('/') == std::string::npos &&
           ::access(folder_of(name).c_str(), F_OK) == 0;
}

int state(const PortName& name) { return leading<int>(folder_of(name) + "state"); }

double rate_gbps(const PortName& name) { return leading<double>(folder_of(name) + "rate"); }

bool is_software(const PortName& name) {
    std::array<char, PATH_MAX> path{};
    if (::realpath(folder_of(name).c_str(), path.data()) == nullptr) throw_if_shortage("realpath");
    return std::string_view(path.data()).starts_with("/sys/devices/virtual/");
}

std::string bus_driver(const PortName& name) {
    std::array<char, PATH_MAX> path{};
    const std::string link = folder_of(name) + "../../device/driver";
    if (::readlink(link.c_str(), path.data(), path.size() - 1) < 0) throw_if_shortage("readlink");
    const std::string_view target(path.data());
    return std::string(target.substr(target.rfind('/') + 1));
}

bool is_of_another_kind(const PortName& name) {
    return leading<int>(folder_of(name) + "../../node_type") > IBV_NODE_RNIC;
}

// On Ethernet a GID belongs to an interface. IPoIB's are listed with the device, from port 0.
std::string interface(const PortName& name) {
    std::string found = first_line(folder_of(name) + "gid_attrs/ndevs/0");
    if (!found.empty()) return found;
    return first_name_in(folder_of(name) + "../../device/net/", [&](const std::string& each) {
        return leading<unsigned>(each + "/dev_port") + 1 == name.port;
    });
}

std::string device_node(const PortName& name) {
    const std::string node = first_name_in(kNodesFolder, [&](const std::string& each) {
        return first_line(each + "/ibdev") == name.device;
    });
    return node.empty() ? "" : "/dev/infiniband/" + node;
}

// An empty entry reads as zeros, or on InfiniBand as the subnet's prefix alone.
Gid gid(const PortName& name, unsigned index) {
    const auto value =
        topology::parse_gid(first_line(folder_of(name) + "gids/" + std::to_string(index)));
    if (!value || value->guid == 0) return Gid::none;
    return is_roce_v2(name, index) && value->prefix != 0 ? Gid::needs_ipv6 : Gid::needs_no_ipv6;
}

bool is_roce_v2(const PortName& name, unsigned gid_index) {
    return first_line(folder_of(name) + "gid_attrs/types/" + std::to_string(gid_index)) ==
           "RoCE v2";
}

}  // namespace dapple::verbs::sysfs
