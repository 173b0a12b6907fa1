#include "dapl/adapter_choice.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <optional>

#include "adapter/network/port_plan.h"
#include "base/log.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "base/spelling.h"
#include "soft_adapter/iwarp/tcp_transport.h"
#include "soft_adapter/shm/shm_transport.h"
#include "verbs_adapter/verbs_adapter.h"

namespace dapple {
namespace {

constexpr std::string_view kBest = "dapple";
constexpr std::string_view kSharedMemory = "dapple-shm";
constexpr std::string_view kTcp = "dapple-tcp";
constexpr std::string_view kPrefix = "dapple-";

std::string name_of(const verbs::PortName& port) {
    return std::string(kPrefix) + port.device + '-' + std::to_string(port.port);
}

// "dapple-DEVICE-PORT". A device's own name may hold dashes.
std::optional<verbs::PortName> parse_port_name(std::string_view name) {
    if (!name.starts_with(kPrefix)) return std::nullopt;
    name.remove_prefix(kPrefix.size());
    const std::size_t dash = name.rfind('-');
    if (dash == 0 || dash == std::string_view::npos) return std::nullopt;
    unsigned port = 0;
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + dash + 1, end, port);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return verbs::PortName{std::string(name.substr(0, dash)), port};
}

verbs::ManagerKind manager_of(AdapterChoice::Kind line) {
    if (line == AdapterChoice::Kind::ofa_device) return verbs::ManagerKind::rdma_cm;
    const bool is_ud =
        line == AdapterChoice::Kind::ofa_ud && settings::number(settings::kUdSockets) == 0;
    return is_ud ? verbs::ManagerKind::ud : verbs::ManagerKind::sockets;
}

std::optional<verbs::PortName> port_of(const AdapterChoice& choice) {
    if (choice.kind != AdapterChoice::Kind::built_in) {
        auto port = verbs::find_ofa_port(choice.name);
        if (port) port->manager = manager_of(choice.kind);
        return port;
    }
    if (auto port = verbs::find_port_by_guid(choice.name)) return port;
    if (const auto port = parse_port_name(choice.name); port && verbs::exists(*port)) return port;
    if (choice.name != kBest) return std::nullopt;
    const auto ports = verbs::usable_ports();
    return ports.empty() ? std::nullopt : std::optional(ports.front());
}

bool is_software(const AdapterChoice& choice) {
    return choice.kind == AdapterChoice::Kind::built_in && needs_no_device(choice.name);
}

[[noreturn]] void throw_absent(const AdapterChoice& choice) {
    const std::string cause = choice.kind != AdapterChoice::Kind::built_in
                                  ? "dat.conf names the RDMA device " + quoted_text(choice.name) +
                                        ", which this host does not have"
                                  : "this host has no IA called " + quoted_text(choice.name) +
                                        nearest_hint_if_close(choice.name, built_in_names());
    const std::string caution = no_device_caution();
    throw Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED,
                cause + ". " + caution + (caution.empty() ? "" : " ") + "To use another IA, " +
                    how_to_pick_another());
}

// The job was probably meant for that port, and its other hosts may be using theirs.
void warn_of_unused_port() {
    static std::atomic_flag warned;
    const std::string obstacle = verbs::active_port_obstacle();
    // Relaxed: it guards nothing but the message.
    if (obstacle.empty() || warned.test_and_set(std::memory_order_relaxed)) return;
    log_caution("warning: %s For now the IA \"dapple\" uses shared memory and TCP.",
                obstacle.c_str());
}

std::vector<std::string> names_with(const std::vector<verbs::PortName>& ports) {
    std::vector<std::string> names{std::string(kBest)};
    for (const verbs::PortName& port : ports) names.push_back(name_of(port));
    names.emplace_back(kSharedMemory);
    names.emplace_back(kTcp);
    return names;
}

std::string one_of(const std::vector<std::string>& names) {
    std::string text = "one of:";
    for (const std::string& name : names) text += ' ' + name;
    return text;
}

}  // namespace

// The best port comes under both of its names, since programs look in the list for the name that
// they were given.
std::vector<std::string> listed_built_in_names() {
    const std::vector<verbs::PortName> ports = verbs::usable_ports();
    const bool has_hardware = !std::ranges::all_of(ports, verbs::is_software);
    const auto is_listed = [&](const verbs::PortName& port) {
        return !has_hardware || !verbs::is_software(port);
    };
    std::vector<std::string> names;
    if (ports.empty() || is_listed(ports.front())) names.emplace_back(kBest);
    for (const verbs::PortName& port : ports) {
        if (is_listed(port)) names.push_back(name_of(port));
    }
    return names;
}

std::vector<std::string> built_in_names() { return names_with(verbs::all_ports()); }

std::string not_built_in(std::string_view setting, std::string_view value) {
    const std::vector<std::string> names = built_in_names();
    return std::string(setting) + " is " + quoted_text(value) + ", not a built-in IA of this host" +
           nearest_hint(value, names) + ". It must be " + one_of(names);
}

std::string how_to_pick_another() {
    return std::string("set ") + settings::kAdapter.name + " to " +
           one_of(names_with(verbs::usable_ports()));
}

bool is_built_in_name(std::string_view name) {
    return needs_no_device(name) || parse_port_name(name);
}

bool needs_no_device(std::string_view name) {
    return name == kBest || name == kSharedMemory || name == kTcp;
}

std::string no_device_caution() {
    if (!verbs::all_ports().empty()) return {};
    return "This host has no RDMA device; if it has an adapter, load its driver, such as mlx5_ib.";
}

std::string locked_memory_caution() { return verbs::locked_memory_caution(); }

std::string verbs_library_caution() { return verbs::library_caution(); }

std::string port_caution(std::string_view built_in_name) {
    const auto port = parse_port_name(built_in_name);
    return port ? verbs::port_caution(*port) : "";
}

std::string unsuitable_device(std::string_view built_in_name) {
    const auto port = parse_port_name(built_in_name);
    return port ? verbs::device_obstacle(*port) : "";
}

std::vector<std::string> network_mistakes() {
    std::vector<std::string> mistakes;
    const auto check = [&](const settings::Setting& setting, auto use) {
        try {
            if (const std::string value = settings::text(setting); !value.empty()) use(value);
        } catch (const Error& error) {
            mistakes.emplace_back(error.what());
        }
    };
    check(settings::kTcpInterface,
          [](const std::string& list) { network::choose_presence(list, {}); });
    check(settings::kTcpPorts, [](const std::string&) { network::PortPlan::from_setting(); });
    check(settings::kSocketInterface, [](const std::string&) { verbs::check_socket_interface(); });
    return mistakes;
}

bool is_working(const AdapterChoice& choice) {
    if (is_software(choice)) return true;
    const auto port = port_of(choice);
    return port && verbs::is_usable(*port);
}

OpenAdapter open_adapter(const AdapterChoice& choice, Reactor& reactor,
                         adapter::AdapterObserver& observer) {
    if (auto port = port_of(choice)) {
        port->families = choice.families;
        return {verbs::open(*port, reactor, observer), DataPath::verbs};
    }
    if (!is_software(choice)) throw_absent(choice);
    if (choice.name == kSharedMemory) return {soft::shm::open(reactor), DataPath::soft};

    if (choice.name == kBest) warn_of_unused_port();
    if (choice.name == kTcp) network::require_an_address();
    return {soft::iwarp::open(reactor, choice.name.c_str(), choice.families,
                              choice.name == kBest ? soft::shm::add_transport : nullptr),
            DataPath::soft};
}

}  // namespace dapple
