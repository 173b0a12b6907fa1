#include "verbs_adapter/diagnosis/obstacles.h"

#include <unistd.h>

#include <cerrno>

#include "base/quoting.h"
#include "base/settings.h"
#include "verbs_adapter/diagnosis/interfaces.h"
#include "verbs_adapter/diagnosis/locked_memory.h"
#include "verbs_adapter/diagnosis/sysfs.h"
#include "verbs_adapter/rdma_core/libibverbs.h"
#include "verbs_adapter/rdma_core/librdmacm.h"

namespace dapple::verbs {
namespace {

constexpr const char* kConnectionManagerNode = "/dev/infiniband/rdma_cm";
// With this limit or less libibverbs prints a warning, and hardly a queue can be made.
constexpr std::uint64_t kUselessLockLimit = 32 * 1024;
constexpr unsigned kLastGid = settings::kGidIndex.range->most;

std::string node_obstacle(const std::string& node, const std::string& module) {
    if (::access(node.c_str(), R_OK | W_OK) == 0) return {};
    if (errno == ENOENT) {
        return node + " is missing. Run 'modprobe " + module +
               "', or pass /dev/infiniband into the container.";
    }
    return node + " is closed to this user. Run 'chmod a+rw " + node +
           "', and install rdma-core, whose udev rules keep it so.";
}

// For use in a command. An interface's name may have any bytes.
std::string interface_word(const std::string& interface) {
    const std::string quoted = quoted_text(interface);
    return quoted.size() == interface.size() + 2 ? interface : quoted;
}

std::string link_obstacle(const PortName& name) {
    const int state = sysfs::state(name);
    if (state == IBV_PORT_ACTIVE) return {};
    if (state == IBV_PORT_INIT || state == IBV_PORT_ARMED) {
        return "its link is up, but no subnet manager has made it active. Start one, such as "
               "opensm.";
    }
    const std::string interface = sysfs::interface(name);
    return "its link is down. Check the cable and the switch" +
           (interface.empty() ? "."
                              : ", and run 'ip link set " + interface_word(interface) + " up'.");
}

// RoCE keeps a link-local GID even where IPv6 is off, but version 2 then has no route for it.
bool is_usable_gid(const PortName& name, unsigned index) {
    const sysfs::Gid gid = sysfs::gid(name, index);
    if (gid == sysfs::Gid::needs_ipv6) return has_ipv6_address(sysfs::interface(name));
    return gid != sysfs::Gid::none;
}

}  // namespace

std::string library_obstacle(bool needs_rdma_cm) {
    const std::string why = loaded::load_libibverbs();
    return why.empty() && needs_rdma_cm ? loaded::load_librdmacm() : why;
}

std::string process_obstacle(bool needs_rdma_cm) {
    if (std::string why = library_obstacle(needs_rdma_cm); !why.empty()) return why;
    if (needs_rdma_cm) {
        std::string why = node_obstacle(kConnectionManagerNode, "rdma_ucm");
        if (!why.empty()) return why;
    }
    const auto limit = lock_limit();
    return limit && *limit <= kUselessLockLimit ? lock_limit_advice(*limit) : "";
}

std::string port_obstacle(const PortName& name) {
    const std::string node = sysfs::device_node(name);
    if (node.empty()) return "the kernel does not offer it to programs. Run 'modprobe ib_uverbs'.";
    const std::string why = node_obstacle(node, "ib_uverbs");
    return !why.empty() ? why : link_obstacle(name);
}

std::string gid_table_obstacle(const PortName& name) {
    for (unsigned index = 0; index <= kLastGid; ++index) {
        if (is_usable_gid(name, index)) return {};
    }
    return "it has no usable GID. " + how_to_add_an_address(name);
}

std::string gid_index_obstacle(const PortName& name) {
    const unsigned wanted = settings::number(settings::kGidIndex);
    if (is_usable_gid(name, wanted)) return {};
    std::string text = "it has no usable GID " + std::to_string(wanted) + ". Set " +
                       settings::kGidIndex.name + " to one of:";
    for (unsigned index = 0; index <= kLastGid; ++index) {
        if (is_usable_gid(name, index)) text += ' ' + std::to_string(index);
    }
    return text;
}

std::string how_to_add_an_address(const PortName& name) {
    const std::string interface = sysfs::interface(name);
    if (interface.empty()) return "Run 'modprobe ib_ipoib', and give the new interface an address.";
    return "Give it an address with 'ip address add ADDRESS dev " + interface_word(interface) +
           "'.";
}

}  // namespace dapple::verbs
