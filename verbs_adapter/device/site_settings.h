#pragma once

#include <cstdint>
#include <optional>

namespace dapple::verbs {

// OFA DAPL's environment variables, which sites have tuned and put in their job scripts.
// base/settings.h lists them. Those that are optional have no one default for both managers.
struct SiteSettings {
    static SiteSettings from_environment();

    // How long one try at resolving may take, and how many more follow it.
    struct Patience {
        int milliseconds;
        unsigned retries;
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

    bool print_counters;
};

}  // namespace dapple::verbs
