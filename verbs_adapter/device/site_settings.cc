#include "verbs_adapter/device/site_settings.h"

#include "base/settings.h"
#include "topology/codes.h"

namespace dapple::verbs {
namespace {

// The bit of DAPL_DBG_TYPE that stands for counters.
constexpr std::uint32_t kDebugCounters = 0x1000;

}  // namespace

// The table's ranges fit the fields.
SiteSettings SiteSettings::from_environment() {
    using namespace settings;
    SiteSettings site{};
    if (const auto bytes = number_if_any(kMtu)) site.mtu = topology::mtu_code(*bytes);
    if (const auto key = number(kPartition); key != 0) site.partition = key;
    site.service_level = number(kServiceLevel);
    site.global_routing = number(kGlobalRouting) != 0;
    site.hop_limit = number(kHopLimit);
    site.traffic_class = number(kTrafficClass);

    site.ack_timer = number_if_any(kAckTimer);
    site.ack_retries = number(kAckRetries);
    site.not_ready_timer = number(kNotReadyTimer);
    site.not_ready_retries = number(kNotReadyRetries);
    site.inline_bytes = number_if_any(kInlineBytes);

    site.address.milliseconds = number(kAddressTimeout);
    site.address.retries = number(kAddressRetries);
    site.route.milliseconds = number(kRouteTimeout);
    site.route.retries = number(kRouteRetries);
    site.type_of_service = number_if_any(kTypeOfService);

    using std::chrono::milliseconds;
    site.ud.reply_wait = milliseconds(number(kUdReplyWait));
    site.ud.ready_wait = milliseconds(number(kUdReadyWait));
    site.ud.sends = number(kUdSends);
    site.ud.disconnect_wait = milliseconds(number(kUdDisconnectWait));
    site.ud.disconnect_retries = number(kUdDisconnectRetries);
    site.ud.time_wait = milliseconds(number(kUdTimeWait));
    site.ud.queue_depth = number(kUdQueueDepth);
    site.ud.completion_entries = number(kUdCompletionEntries);
    site.ud.probe_interval = milliseconds(number(kUdProbeInterval));

    site.print_counters = (number(kDebugType) & kDebugCounters) != 0;
    return site;
}

}  // namespace dapple::verbs
