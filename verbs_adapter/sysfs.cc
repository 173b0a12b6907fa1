#include "verbs_adapter/sysfs.h"

#include <filesystem>
#include <fstream>

#include "topology/inventory.h"
#include "verbs_adapter/shortage.h"

namespace dapple::verbs::sysfs {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNodesFolder = "/sys/class/infiniband_verbs";

fs::path folder_of(const PortName& name) {
    return fs::path(topology::kDevicesFolder) / name.device / "ports" / std::to_string(name.port);
}

std::ifstream open(const fs::path& file) {
    std::ifstream stream(file);
    if (!stream) throw_if_shortage("reading sysfs");
    return stream;
}

// The files read like "4: ACTIVE" and "100 Gb/sec (4X EDR)". One that cannot be read gives T{}.
template <typename T>
T leading(const fs::path& file) {
    T value{};
    open(file) >> value;
    return value;
}

template <typename Matches>
std::string first_name_in(const fs::path& folder, Matches matches) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != end(entry); entry.increment(error)) {
        if (matches(entry->path())) return entry->path().filename();
    }
    throw_if_shortage("reading sysfs", error.value());
    return {};
}

}  // namespace

bool exists(const PortName& name) {
    std::error_code ignored;
    return name.device.find('/') == std::string::npos && fs::is_directory(folder_of(name), ignored);
}

int state(const PortName& name) { return leading<int>(folder_of(name) / "state"); }

double rate_gbps(const PortName& name) { return leading<double>(folder_of(name) / "rate"); }

bool is_software(const PortName& name) {
    std::error_code ignored;
    return fs::canonical(folder_of(name), ignored).native().starts_with("/sys/devices/virtual/");
}

// On Ethernet a GID belongs to an interface. IPoIB's are listed with the device, from port 0.
std::string interface(const PortName& name) {
    auto found = leading<std::string>(folder_of(name) / "gid_attrs/ndevs/0");
    if (!found.empty()) return found;
    return first_name_in(folder_of(name) / "../../device/net", [&](const fs::path& each) {
        return leading<unsigned>(each / "dev_port") + 1 == name.port;
    });
}

std::string device_node(const PortName& name) {
    const std::string node = first_name_in(kNodesFolder, [&](const fs::path& each) {
        return leading<std::string>(each / "ibdev") == name.device;
    });
    return node.empty() ? "" : "/dev/infiniband/" + node;
}

// An empty entry reads as zeros, or on InfiniBand as the subnet's prefix alone.
Gid gid(const PortName& name, unsigned index) {
    const fs::path port = folder_of(name);
    const std::string entry = std::to_string(index);
    const auto value = topology::parse_gid(leading<std::string>(port / "gids" / entry));
    if (!value || value->guid == 0) return Gid::none;
    std::string type;
    std::getline(open(port / "gid_attrs/types" / entry), type);
    return type == "RoCE v2" && value->prefix != 0 ? Gid::needs_ipv6 : Gid::needs_no_ipv6;
}

}  // namespace dapple::verbs::sysfs
