#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Every environment variable that Dapple reads. Each is read when an IA opens. A test keeps
// docs/settings.md and dapple(7) in step with this table.
namespace dapple::settings {

struct Range {
    std::uint64_t least;
    std::uint64_t most;
    bool powers_of_two = false;
};

struct Setting {
    const char* name;
    const char* fallback;  // empty if there is none, or if `help` tells what it depends on
    const char* help;
    std::optional<Range> range = {};          // for a whole number
    std::span<const char* const> words = {};  // for one of these, in any letter case
};

inline constexpr Range kFlag{0, 1};
inline constexpr std::array kLogLevelNames = {"error", "warning", "info", "debug"};

inline constexpr Setting kAdapter{
    "DAPPLE_ADAPTER", "", "The built-in IA that every open gets, whatever name it asks for."};
inline constexpr Setting kSpinMicroseconds{
    "DAPPLE_SPIN_US", "100", "Microseconds that a wait for an event polls before it sleeps.",
    Range{0, 10'000'000}};
inline constexpr Setting kShmDirectCopy{
    "DAPPLE_SHM_DIRECT_COPY", "1",
    "0 keeps dapple-shm from calling process_vm_readv and process_vm_writev.", kFlag};
inline constexpr Setting kShmMapRegions{
    "DAPPLE_SHM_MAP_REGIONS", "0",
    "1 moves registered memory onto shared pages, which peers on the host then read and write "
    "directly.",
    kFlag};
inline constexpr Setting kTcpInterface{
    "DAPPLE_TCP_INTERFACE", "",
    "The interfaces for TCP: names, patterns, addresses and subnets, with commas between. All that "
    "follow a ^ are left out. Unset, listeners take every interface, and the IA gives out the "
    "default route's address."};
inline constexpr Setting kTcpPorts{
    "DAPPLE_TCP_PORTS", "",
    "The only TCP ports to listen on and to call, such as 50000-50999. It must be the same on "
    "every host."};
inline constexpr Setting kTcpCrc{"DAPPLE_TCP_CRC", "0", "1 asks for a CRC on each frame over TCP.",
                                 kFlag};
inline constexpr Setting kTcpFrameBytes{
    "DAPPLE_TCP_FRAME_BYTES", "64768",
    "The longest frame to send over TCP. Some iWARP adapters need it to fit in one packet.",
    Range{128, 64768}};
// Keep-alives count in whole seconds, so it cannot be shorter.
inline constexpr Setting kTcpTimeout{
    "DAPPLE_TCP_TIMEOUT", "30",
    "Seconds within which a TCP connection breaks, once its peer has stopped answering.",
    Range{3, 86400}};
inline constexpr Setting kFabricCache{
    "DAPPLE_FABRIC_CACHE", "",
    "A file from ibnetdiscover, a cache or its text, in which to look up InfiniBand paths."};
inline constexpr Setting kGidIndex{"DAPPLE_GID_INDEX", "0",
                                   "The GID that the socket and UD connection managers offer.",
                                   Range{0, 255}};
inline constexpr Setting kUdSockets{
    "DAPPLE_UCM_SOCKETS", "0",
    "1 serves libdaploucm lines with the socket connection manager and IPv4 addresses.", kFlag};
inline constexpr Setting kUdProbeInterval{
    "DAPPLE_UCM_PROBE_MS", "10000",
    "Milliseconds between checks that the peer of a connection made over UD is still there. 0 "
    "makes none.",
    Range{0, INT32_MAX}};
inline constexpr Setting kRaiseFileLimit{
    "DAPPLE_RAISE_FILE_LIMIT", "1",
    "0 keeps Dapple from raising the soft limit on open files, and from moving its descriptors "
    "above 1023.",
    kFlag};
inline constexpr Setting kLogLevel{"DAPPLE_LOG_LEVEL",
                                   "",
                                   "What to print on stderr. Unset, DAPL_DBG_TYPE decides.",
                                   {},
                                   kLogLevelNames};
inline constexpr Setting kHooks{
    "DAPPLE_HOOKS", "",
    "Layers over every DAT call, outermost first, with commas between: trace, perf, fault, or the "
    "path of a library. It and the hooks' settings are read once a process."};
inline constexpr Setting kTraceFile{
    "DAPPLE_TRACE_FILE", "",
    "Where the trace hook writes, in place of stderr. A .json name gets a Chrome trace."};
inline constexpr Setting kPerfFile{
    "DAPPLE_PERF_FILE", "",
    "Where the perf hook writes, in place of stderr. A .json name gets JSON."};
inline constexpr Setting kFault{
    "DAPPLE_FAULT", "",
    "What the fault hook does, such as fail:lmr_create:at=3,delay:2ms:rate=10%,break:at=100."};
inline constexpr Setting kFaultSeed{
    "DAPPLE_FAULT_SEED", "1", "The seed of the fault hook's random choices.", Range{0, INT64_MAX}};

// The rest are OFA DAPL's, which sites have tuned and put in their job scripts.
inline constexpr Setting kConfFile{"DAT_OVERRIDE", "",
                                   "The only dat.conf to read, in place of all those under /etc."};
inline constexpr Setting kDebugType{
    "DAPL_DBG_TYPE", "",
    "A mask that picks a log level. 0 silences warnings, and 0x1000 prints the fabric cache's "
    "counters.",
    Range{0, UINT32_MAX}};
inline constexpr Setting kMtu{
    "DAPL_IB_MTU", "", "The largest MTU, with sockets, UD or a cached path. Unset, the port's.",
    Range{256, 4096, true}};
inline constexpr Setting kServiceLevel{
    "DAPL_IB_SL", "0", "The service level, with sockets, UD or a cached path.", Range{0, 15}};
inline constexpr Setting kPartition{
    "DAPL_IB_PKEY", "", "The partition key, with sockets or UD. Unset or 0, the port's first.",
    Range{0, UINT16_MAX}};
inline constexpr Setting kGlobalRouting{
    "DAPL_GLOBAL_ROUTING", "0",
    "1 adds a global route header, with sockets, UD or a cached path. RoCE, and a port that "
    "requires one, always get it.",
    kFlag};
inline constexpr Setting kHopLimit{"DAPL_HOP_LIMIT", "255",
                                   "The hop limit in a global route header.", Range{1, 255}};
inline constexpr Setting kTrafficClass{
    "DAPL_TCLASS", "0", "The traffic class in a global route header.", Range{0, 255}};
inline constexpr Setting kSocketInterface{"DAPL_SCM_NETDEV", "",
                                          "The only interface on which the socket connection "
                                          "manager listens, and whose address it gives out."};
inline constexpr Setting kAckTimer{
    "DAPL_ACK_TIMER", "",
    "The wait for an acknowledgement is 4.096 us times 2 to this power. Unset, 20 with sockets or "
    "UD, and the path's with rdma_cm.",
    Range{0, 31}};
inline constexpr Setting kAckRetries{"DAPL_ACK_RETRY", "7",
                                     "The retries when no acknowledgement comes.", Range{0, 7}};
// rdma_cm's default would have a send that finds no receive wait 655 ms.
inline constexpr Setting kNotReadyTimer{
    "DAPL_RNR_TIMER", "12", "The code for the pause when no receive is posted. 12 is 0.64 ms.",
    Range{0, 31}};
inline constexpr Setting kNotReadyRetries{
    "DAPL_RNR_RETRY", "7", "The retries when no receive is posted. 7 is for ever.", Range{0, 7}};
inline constexpr Setting kInlineBytes{
    "DAPL_MAX_INLINE", "",
    "The longest inline send or write, in bytes. Unset, 128 or what the device allows.",
    Range{0, 4096}};
inline constexpr Setting kAddressTimeout{
    "DAPL_CM_ARP_TIMEOUT_MS", "4000", "Milliseconds that rdma_cm may take to resolve an address.",
    Range{1, INT32_MAX}};
inline constexpr Setting kAddressRetries{
    "DAPL_CM_ARP_RETRY_COUNT", "2", "The retries at resolving an address.", Range{0, INT32_MAX}};
inline constexpr Setting kRouteTimeout{"DAPL_CM_ROUTE_TIMEOUT_MS", "4000",
                                       "Milliseconds that rdma_cm may take to resolve a route.",
                                       Range{1, INT32_MAX}};
inline constexpr Setting kRouteRetries{"DAPL_CM_ROUTE_RETRY_COUNT", "2",
                                       "The retries at resolving a route.", Range{0, INT32_MAX}};
inline constexpr Setting kTypeOfService{
    "DAPL_CM_TOS", "", "The type of service of outgoing rdma_cm connections.", Range{0, 255}};
inline constexpr Setting kUdReplyWait{"DAPL_UCM_REP_TIME", "800",
                                      "Milliseconds before a request over UD is first repeated.",
                                      Range{1, INT32_MAX}};
inline constexpr Setting kUdReadyWait{"DAPL_UCM_RTU_TIME", "800",
                                      "Milliseconds before a reply over UD is first repeated.",
                                      Range{1, INT32_MAX}};
inline constexpr Setting kUdSends{"DAPL_UCM_RETRY", "10",
                                  "How many times a request or a reply over UD is sent.",
                                  Range{1, INT32_MAX}};
inline constexpr Setting kUdDisconnectWait{
    "DAPL_UCM_DREP_TIME", "200", "Milliseconds before a disconnect over UD is first repeated.",
    Range{1, INT32_MAX}};
// OFA DAPL's is 1, since its program waits meanwhile.
inline constexpr Setting kUdDisconnectRetries{"DAPL_UCM_DREQ_RETRY", "7",
                                              "How many times a disconnect over UD is repeated.",
                                              Range{0, INT32_MAX}};
inline constexpr Setting kUdTimeWait{
    "DAPL_UCM_WAIT_TIME", "60000",
    "Milliseconds for which a reject, or the end of a datagram exchange, can be repeated over UD.",
    Range{0, INT32_MAX}};
inline constexpr Setting kUdQueueDepth{
    "DAPL_UCM_QP_SIZE", "500",
    "The depth of the UD connection manager's queues, as far as the device allows.",
    Range{1, INT32_MAX}};
inline constexpr Setting kUdCompletionEntries{
    "DAPL_UCM_CQ_SIZE", "500",
    "The size of the UD connection manager's CQ, if that is more than both its queues need.",
    Range{1, INT32_MAX}};

// clang-format off
inline constexpr std::array kAll = {
    &kAdapter, &kSpinMicroseconds, &kShmDirectCopy, &kShmMapRegions,
    &kTcpInterface, &kTcpPorts, &kTcpCrc, &kTcpFrameBytes, &kTcpTimeout,
    &kFabricCache, &kGidIndex, &kUdSockets, &kUdProbeInterval, &kRaiseFileLimit, &kLogLevel,
    &kHooks, &kTraceFile, &kPerfFile, &kFault, &kFaultSeed,
    &kConfFile, &kDebugType,
    &kMtu, &kServiceLevel, &kPartition, &kGlobalRouting, &kHopLimit, &kTrafficClass,
    &kSocketInterface, &kAckTimer, &kAckRetries, &kNotReadyTimer, &kNotReadyRetries, &kInlineBytes,
    &kAddressTimeout, &kAddressRetries, &kRouteTimeout, &kRouteRetries, &kTypeOfService,
    &kUdReplyWait, &kUdReadyWait, &kUdSends, &kUdDisconnectWait, &kUdDisconnectRetries,
    &kUdTimeWait, &kUdQueueDepth, &kUdCompletionEntries};
// clang-format on

// The value, or the fallback if the variable is unset or empty.
std::string text(const Setting& setting);

// For a setting with a range. A value outside it gives the fallback, and is one of mistakes().
std::optional<std::uint64_t> number_if_any(const Setting& setting);
// The same, with 0 for no number.
std::uint64_t number(const Setting& setting);

// For a setting with words, the position of its value among them.
std::optional<std::size_t> word_if_any(const Setting& setting);

// "0 or 1", "a whole number from 3 to 86400". Empty for a setting with no range and no words.
std::string valid_values(const Setting& setting);

// A sentence for each variable that is misspelt or has a bad value, with the nearest valid one.
// Those that name something, such as an IA, are checked where the names are known.
std::vector<std::string> mistakes();

}  // namespace dapple::settings
