#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/socket_address.h"
#include "verbs_adapter/diagnosis/port_name.h"

// Finding this host's ports, and telling which can be used.
namespace dapple::verbs {

// Every port, usable or not. Reads only sysfs.
std::vector<PortName> all_ports();

// The ports that are active and able to open, best first. Prints nothing.
std::vector<PortName> usable_ports();

bool exists(const PortName& name);

// Whether its device is the kernel's software over a network interface, as rxe and siw are.
bool is_software(const PortName& name);

// Why its device can never serve DAT, as with EFA and usNIC. Empty if it can. Reads only sysfs.
std::string device_obstacle(const PortName& name);

// Whether opening it should work. Prints nothing.
bool is_usable(const PortName& name);

// The port that has this GUID, such as "0x0002c90300a1b2c1".
std::optional<PortName> find_port_by_guid(std::string_view text);

// The port that an OFA DAPL line of dat.conf names: "mlx4_0 1", or a port GUID, an interface, an IP
// address or a name in /etc/hosts, followed by " 0". Prints nothing and asks no name server.
std::optional<PortName> find_ofa_port(std::string_view instance_data);

// What may surprise someone although the open works, with the remedy. Empty if nothing does.
std::string port_caution(const PortName& name);
std::string locked_memory_caution();

// Why libibverbs or librdmacm cannot be loaded, with the remedy. Empty if both can.
std::string library_caution();

// Why this process cannot use the first port whose link is active. Empty if there is none such.
std::string active_port_obstacle();

// Throws what an open would, if DAPL_SCM_NETDEV is wrong.
void check_socket_interface();

struct Port {
    std::string device;
    std::uint8_t number;
    std::vector<SocketAddress> addresses;  // never empty; the first is the IA's IP address
    // Whether a port is InfiniBand, and so can have ManagerKind::ud, shows only once it is open.
    ManagerKind manager = ManagerKind::rdma_cm;
    bool listens_everywhere = false;  // with sockets, if nobody has named an interface

    bool uses_sockets() const noexcept { return manager != ManagerKind::rdma_cm; }

    // `peer`, or the IA's own address in place of loopback or the wildcard.
    SocketAddress resolve(const SocketAddress& peer) const noexcept;
};

// Throws an Error with advice unless the port is there and usable.
Port usable_port(const PortName& name);

}  // namespace dapple::verbs
