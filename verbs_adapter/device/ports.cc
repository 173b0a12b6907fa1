// Which ports this host has. Sysfs answers first, since on a host with no usable device the RDMA
// libraries are slow to start and may print warnings.
#include "verbs_adapter/device/ports.h"

#include <algorithm>
#include <sstream>
#include <tuple>

#include "base/fd.h"
#include "base/log.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "topology/inventory.h"
#include "verbs_adapter/device/drivers.h"
#include "verbs_adapter/device/handles.h"
#include "verbs_adapter/diagnosis/interfaces.h"
#include "verbs_adapter/diagnosis/locked_memory.h"
#include "verbs_adapter/diagnosis/obstacles.h"
#include "verbs_adapter/diagnosis/sysfs.h"
#include "verbs_adapter/rdma_core/librdmacm.h"

namespace dapple::verbs {
namespace {

// Hardware before software, then the faster before the slower.
auto rank(const PortName& name) {
    return std::tuple(sysfs::is_software(name), -sysfs::rate_gbps(name), name.device, name.port);
}

// Only the kernel knows which port serves an address on every kind of fabric, and a bind asks it.
std::optional<PortName> port_with(SocketAddress address) {
    rdma_cm_id* id = nullptr;
    if (loaded::rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP) != 0) {
        throw_if_shortage("rdma_create_id");
        return std::nullopt;
    }
    const std::unique_ptr<rdma_cm_id, decltype(&::rdma_destroy_id)> owner(id,
                                                                          loaded::rdma_destroy_id);
    if (loaded::rdma_bind_addr(id, address.get()) != 0) {
        throw_if_shortage("rdma_bind_addr");
        return std::nullopt;
    }
    if (id->verbs == nullptr) return std::nullopt;
    return PortName{loaded::ibv_get_device_name(id->verbs->device), id->port_num, address};
}

bool same_port(const PortName& one, const PortName& other) {
    return one.device == other.device && one.port == other.port;
}

// Whether it means "this host" without naming an interface, as "localhost" does, and on Debian the
// host's own name. An IA need not listen there.
bool means_this_host(const SocketAddress& address) noexcept {
    return address.is_wildcard() || address.is_loopback();
}

// Empty unless libibverbs has a driver for the device.
std::optional<ibv_transport_type> transport_of(const std::string& name) {
    const Owned<ibv_device*> list(loaded::ibv_get_device_list(nullptr));
    if (!list) throw_if_shortage("ibv_get_device_list");
    for (ibv_device** each = list.get(); each != nullptr && *each != nullptr; ++each) {
        if (name == loaded::ibv_get_device_name(*each)) return (*each)->transport_type;
    }
    return std::nullopt;
}

// The one that `name` asks for comes first.
std::vector<SocketAddress> addresses_of(const PortName& name) {
    std::vector<SocketAddress> found;
    for (const network::InterfaceAddress& entry : routable_addresses()) {
        const auto owner = port_with(entry.address);
        if (!owner || !same_port(*owner, name)) continue;
        const bool is_chosen = name.address && name.address->same_host(entry.address);
        found.insert(is_chosen ? found.begin() : found.end(), entry.address);
    }
    return found;
}

std::string title_of(const PortName& name) {
    return "port " + std::to_string(name.port) + " of RDMA device " + quoted_text(name.device);
}

void refuse_if(const std::string& obstacle, const PortName& name) {
    if (obstacle.empty()) return;
    throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE,
                "cannot use " + title_of(name) + ": " + obstacle);
}

// All that usable_port() asks of the host. One that uses sockets has no address yet.
Port reachable_port(const PortName& name) {
    const bool wants_sockets = name.manager != ManagerKind::rdma_cm;
    refuse_if(device_obstacle(name), name);
    refuse_if(sysfs::exists(name) ? process_obstacle(!wants_sockets) : "it has gone.", name);
    refuse_if(port_obstacle(name), name);
    const auto transport = transport_of(name.device);
    if (!transport) refuse_if("libibverbs has no driver for it. Install ibverbs-providers.", name);

    // Only the kernel can connect an iWARP queue pair.
    const bool can_use_sockets = *transport == IBV_TRANSPORT_IB;
    Port port{name.device, static_cast<std::uint8_t>(name.port), {}};
    if (!wants_sockets || !can_use_sockets) {
        refuse_if(library_obstacle(true), name);
        port.addresses = addresses_of(name);
    }
    if (!port.addresses.empty()) return port;
    if (!can_use_sockets || (name.is_by_interface && !wants_sockets)) {
        refuse_if("it has no IP address. " + how_to_add_an_address(name), name);
    }
    refuse_if(gid_table_obstacle(name), name);
    port.manager = wants_sockets ? name.manager : ManagerKind::sockets;
    return port;
}

// The UD manager needs none, and a job script may name an interface that its hosts leave bare.
SocketAddress ip_address_of(const PortName& name) try {
    return socket_address(name.address, name.families);
} catch (const Error& error) {
    if (name.manager != ManagerKind::ud) throw;
    log_caution("warning: %s Until then, only this host can dial the IA by IP address.",
                error.what());
    return SocketAddress::loopback();
}

std::optional<Port> port_if_usable(const PortName& name) {
    try {
        return reachable_port(name);
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace

SocketAddress Port::resolve(const SocketAddress& peer) const noexcept {
    return means_this_host(peer) ? addresses.front().with_port(peer.port()) : peer;
}

bool exists(const PortName& name) { return sysfs::exists(name); }

bool is_software(const PortName& name) { return sysfs::is_software(name); }

std::string device_obstacle(const PortName& name) {
    const bool suits = driver_on_bus(sysfs::bus_driver(name)).has_reliable_connections &&
                       !sysfs::is_of_another_kind(name);
    return suits ? ""
                 : "the device has no reliable connections, which DAT needs. Use dapple-tcp on its "
                   "network.";
}

bool is_usable(const PortName& name) { return port_if_usable(name).has_value(); }

std::vector<PortName> all_ports() {
    std::vector<PortName> ports;
    for (const topology::LocalPort& local : topology::local_ports()) {
        ports.push_back({local.device, local.number});
    }
    return ports;
}

// A port that has been given an address is more likely the one that the site means to be used.
std::vector<PortName> usable_ports() {
    std::vector<PortName> ports;
    std::vector<PortName> without_address;
    for (const PortName& name : all_ports()) {
        if (const auto port = port_if_usable(name)) {
            (port->uses_sockets() ? without_address : ports).push_back(name);
        }
    }
    std::ranges::sort(ports, {}, rank);
    std::ranges::sort(without_address, {}, rank);
    ports.insert(ports.end(), without_address.begin(), without_address.end());
    return ports;
}

std::optional<PortName> find_port_by_guid(std::string_view text) {
    const auto guid = topology::parse_guid(text);
    const auto local = guid ? topology::find_local_port(*guid) : std::nullopt;
    if (!local) return std::nullopt;
    return PortName{local->device, local->number};
}

std::optional<PortName> find_ofa_port(std::string_view instance_data) {
    std::string name;
    unsigned number = 0;
    std::istringstream words{std::string(instance_data)};
    words.exceptions(std::ios::badbit);  // or a failed allocation would pass for the end
    words >> name >> number;
    std::vector<PortName> ports = all_ports();
    if (name.empty() || ports.empty()) return std::nullopt;
    if (PortName port{name, std::max(number, 1U)}; exists(port)) return port;
    if (auto port = find_port_by_guid(name)) return port;

    std::vector<std::string> interfaces = {name};
    const std::vector<SocketAddress> named = addresses_named(name);
    for (const network::InterfaceAddress& entry : routable_addresses()) {
        const auto is_same = [&](const SocketAddress& one) { return one.same_host(entry.address); };
        if (entry.interface != name && std::ranges::none_of(named, is_same)) continue;
        interfaces.push_back(entry.interface);
        if (!process_obstacle(true).empty()) continue;
        if (auto port = port_with(entry.address)) return port;
    }
    // The kernel cannot place it, as with no address or no permission. Opening the port says why.
    for (PortName& port : ports) {
        port.is_by_interface = true;
        if (std::ranges::count(interfaces, sysfs::interface(port)) != 0) return port;
    }
    return std::nullopt;
}

// A wrong setting fails the open and is explained. It does not hide the port, which would put the
// IA "dapple" on TCP.
Port usable_port(const PortName& name) {
    Port port = reachable_port(name);
    if (port.uses_sockets()) {
        refuse_if(gid_index_obstacle(name), name);
        port.addresses = {ip_address_of(name)};
        port.listens_everywhere =
            !name.address && settings::text(settings::kSocketInterface).empty();
    }
    return port;
}

std::string port_caution(const PortName& name) {
    const auto port = port_if_usable(name);
    if (!port || !port->uses_sockets()) return {};
    return title_of(name) +
           " has no IP address, so it connects through TCP sockets, and only to peers that do "
           "too. " +
           how_to_add_an_address(name);
}

std::string active_port_obstacle() {
    for (const PortName& name : all_ports()) {
        try {
            if (sysfs::state(name) == IBV_PORT_ACTIVE) reachable_port(name);
        } catch (const Error& error) {
            return error.what();
        }
    }
    return {};
}

std::string locked_memory_caution() {
    const auto limit = lock_limit();
    return limit ? lock_limit_advice(*limit) : "";
}

std::string library_caution() { return library_obstacle(true); }

void check_socket_interface() { socket_address({}, {}); }

}  // namespace dapple::verbs
