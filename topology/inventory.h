#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topology/address.h"

// This host's RDMA ports, of any link layer. Only sysfs is read, so no privilege is needed.
namespace dapple::topology {

inline constexpr const char* kDevicesFolder = "/sys/class/infiniband";

struct LocalPort {
    std::string device;  // such as "mlx5_0"
    Guid adapter_guid = 0;
    unsigned number = 0;
    Gid gid;  // the one at index 0, whose lower half is the port's GUID
    Lid lid = 0;
    bool active = false;
    bool infiniband = false;
};

// In order of device and number. Empty on a host with none.
std::vector<LocalPort> local_ports(const std::string& folder = kDevicesFolder);

std::optional<LocalPort> find_local_port(Guid port, const std::string& folder = kDevicesFolder);

}  // namespace dapple::topology
