#include "verbs_adapter/device/cached_paths.h"

#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <map>
#include <string>

#include "base/byte_order.h"
#include "base/log.h"
#include "base/process_wide.h"
#include "base/settings.h"

namespace dapple::verbs {
namespace {

// A process reads a file, and warns of its faults, once for all its IAs.
topology::PathFinder* finder_for(const std::string& file) {
    if (file.empty()) return nullptr;
    // By process too, since a child would share its parent's channel to the subnet administrator.
    using Finders = std::map<std::pair<pid_t, std::string>, topology::PathFinder>;
    static constinit ProcessWide<Finders> finders;
    return &finders.lock()->try_emplace({::getpid(), file}, file).first->second;
}

topology::Gid in_host_order(const ibv_gid& gid) noexcept {
    using Half = BigEndian<std::uint64_t>;
    return {Half::from_raw(gid.global.subnet_prefix).host(),
            Half::from_raw(gid.global.interface_id).host()};
}

const char* contradiction(const topology::Path& path, const ibv_port_attr& port,
                          std::optional<std::uint16_t> peer_lid) noexcept {
    if (path.slid != port.lid) return "this port has another LID";
    if (peer_lid && path.dlid != *peer_lid) return "the peer has another LID";
    if (path.mtu_code > port.active_mtu) return "this port has a smaller MTU";
    return nullptr;
}

}  // namespace

CachedPaths::CachedPaths(bool print_counters)
    : finder_(finder_for(settings::text(settings::kFabricCache))),
      print_counters_(print_counters) {}

CachedPaths::~CachedPaths() {
    if (!is_enabled() || !print_counters_) return;
    log_problem("fabric cache: hits %" PRIu64 ", misses %" PRIu64 ", fallbacks %" PRIu64, hits_,
                misses_, fallbacks_);
}

std::optional<topology::Path> CachedPaths::find(const PathEnds& ends, const ibv_port_attr& port,
                                                std::optional<std::uint16_t> peer_lid) {
    if (!is_enabled()) return std::nullopt;
    const topology::Gid source = in_host_order(ends.source);
    const topology::Gid destination = in_host_order(ends.destination);
    auto path = finder_->find(source, destination);
    ++(path ? hits_ : misses_);
    // rdma_cm has the kernel ask. With no cache at all, asking would be the storm that it avoids.
    if (!path && peer_lid && port.link_layer == IBV_LINK_LAYER_INFINIBAND && finder_->has_cache()) {
        path = finder_->find(source, destination, topology::PathFinder::OnMiss::ask_sa);
    }
    if (const char* why = path ? contradiction(*path, port, peer_lid) : nullptr) {
        discard(ends, why);
        return std::nullopt;
    }
    return path;
}

void CachedPaths::discard(const PathEnds& ends, const char* why) {
    ++fallbacks_;
    const topology::Guid peer = in_host_order(ends.destination).guid;
    finder_->mark_wrong(in_host_order(ends.source).guid, peer);
    static std::atomic_flag warned;
    if (warned.test_and_set()) return;
    log_problem(
        "warning: the fabric cache is wrong about the path to port %s: %s. Going on without that "
        "path; 'dapple topo discover' writes a new cache.",
        topology::guid_text(peer).c_str(), why);
}

void CachedPaths::note_overruled() {
    ++fallbacks_;
    static std::atomic_flag warned;
    if (warned.test_and_set()) return;
    log_problem(
        "warning: a peer chose a larger MTU than the fabric cache allows. Give it %s too, or set "
        "DAPL_IB_MTU.",
        settings::kFabricCache.name);
}

}  // namespace dapple::verbs
