#pragma once

#include <cstdint>
#include <string_view>

namespace dapple::verbs {

// What no query tells of a driver. The defaults are those of a device that keeps to the
// specifications, and cost nothing. drivers.cc has the table.
struct Driver {
    const char* name;

    // The first size to try. Inlining more would widen every entry of every send queue.
    std::uint32_t inline_bytes = 128;
    bool has_reliable_connections = true;

    // Faults, each of which turns on a workaround.
    bool misses_solicited_messages = false;  // if a CQ is to notify of those alone
    bool mishandles_reads_near_fences = false;
    bool finishes_reads_out_of_order = false;
    bool sends_before_first_frame = false;  // on the passive side of an iWARP connection
    bool writes_after_deregistration = false;
    bool loses_cq_in_failed_resize = false;
    bool sends_datagrams_late = false;  // when their address handle or queue pair may be gone
    bool reads_acknowledgements_late = false;  // so that rdma_cm's disconnect can overtake them
};

// No send queue has more entries in a device. It is mlx5's limit, and elsewhere bounds the memory
// that a connection pins.
inline constexpr std::uint32_t kMostSendEntries = 2048;

// `bus_driver` is that of the PCI function, as sysfs names it. `vendor` is from ibv_query_device.
const Driver& driver_on_bus(std::string_view bus_driver) noexcept;
const Driver& driver_of(std::uint32_t vendor, std::string_view bus_driver) noexcept;

}  // namespace dapple::verbs
