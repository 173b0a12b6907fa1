#pragma once

#include <cstdint>
#include <string>

#include "verbs_adapter/diagnosis/port_name.h"

// What sysfs says of a port. It answers whatever state the port is in, and whoever asks.
namespace dapple::verbs::sysfs {

bool exists(const PortName& name);

// An ibv_port_state.
int state(const PortName& name);

double rate_gbps(const PortName& name);
bool is_software(const PortName& name);

// Its network interface, such as "ib0". Empty if it has none.
std::string interface(const PortName& name);

// Such as "/dev/infiniband/uverbs0". Empty if the kernel offers none.
std::string device_node(const PortName& name);

enum class Gid : std::uint8_t {
    none,
    needs_no_ipv6,  // InfiniBand's, RoCE v1's, or an IPv4 address
    needs_ipv6
};

Gid gid(const PortName& name, unsigned index);

// False also where the kernel is too old to have that version.
bool is_roce_v2(const PortName& name, unsigned gid_index);

// The kernel's driver of the device's PCI function, such as "mlx5_core". Empty if there is none.
std::string bus_driver(const PortName& name);

// Whether the device says that it is neither an InfiniBand or RoCE adapter nor an iWARP one.
bool is_of_another_kind(const PortName& name);

}  // namespace dapple::verbs::sysfs
