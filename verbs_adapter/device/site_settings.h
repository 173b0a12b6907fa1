#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace dapple::verbs {

// OFA DAPL's environment variables, which sites have tuned and put in their job scripts.
// base/settings.h lists them. Those that are optional have no one default for all managers.
struct SiteSettings {
    static SiteSettings from_environment();

    // How long one try at resolving may take, and how many more follow it.
    struct Patience {
        int milliseconds;
        unsigned retries;
    };

    // The UD connection manager's.
    struct Ud {
        std::chrono::milliseconds reply_wait;
        std::chrono::milliseconds ready_wait;
        unsigned sends;  // of a request or a reply
        std::chrono::milliseconds disconnect_wait;
        unsigned disconnect_retries;
        std::chrono::milliseconds time_wait;
        std::uint32_t queue_depth;
        std::uint32_t completion_entries;
        std::chrono::milliseconds probe_interval;  // 0 for no probes
    };

    std::optional<std::uint8_t> mtu;  // an ibv_mtu
    std::optional<std::uint16_t> partition;
    std::uint8_t service_level;
    bool global_routing;
    std::uint8_t hop_limit;
    std::uint8_t traffic_class;

    std::optional<std::uint8_t> ack_timer;
    std::uint8_t ack_retries;
    std::uint8_t not_ready_timer;
    std::uint8_t not_ready_retries;
    std::optional<std::uint32_t> inline_bytes;

    Patience address;
    Patience route;
    std::optional<std::uint8_t> type_of_service;

    Ud ud;

    bool print_counters;
};

}  // namespace dapple::verbs
