#include "verbs_adapter/device/cached_paths.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <map>
#include <new>
#include <string>
#include <utility>

#include "base/byte_order.h"
#include "base/log.h"
#include "base/process_wide.h"
#include "base/settings.h"

namespace dapple::verbs {
namespace {

topology::Gid in_host_order(const ibv_gid& gid) noexcept {
    using Half = BigEndian<std::uint64_t>;
    return {Half::from_raw(gid.global.subnet_prefix).host(),
            Half::from_raw(gid.global.interface_id).host()};
}

const char* contradiction(const topology::Path& path, const ibv_port_attr& port,
                          std::optional<std::uint16_t> peer_lid) noexcept {
    if (path.slid != 0 && path.slid != port.lid) return "this port has another LID";
    if (peer_lid && path.dlid != 0 && path.dlid != *peer_lid) return "the peer has another LID";
    if (path.mtu_code > port.active_mtu) return "this port has a smaller MTU";
    return nullptr;
}

}  // namespace

// A process reads a file, and warns of its faults, once for all its IAs.
topology::PathFinder* CachedPaths::shared_finder() {
    const std::string file = settings::text(settings::kFabricCache);
    if (file.empty()) return nullptr;
    // By process too, since a child would share its parent's channel to the subnet administrator.
    using Finders = std::map<std::pair<pid_t, std::string>, topology::PathFinder>;
    static constinit ProcessWide<Finders> finders;
    return &finders.lock()->try_emplace({::getpid(), file}, file).first->second;
}

CachedPaths::CachedPaths(topology::PathFinder* finder, Reactor& reactor, bool print_counters)
    : finder_(finder), reactor_(reactor), print_counters_(print_counters) {}

CachedPaths::~CachedPaths() {
    if (!is_enabled() || !print_counters_) return;
    log_problem("fabric cache: hits %" PRIu64 ", misses %" PRIu64 ", fallbacks %" PRIu64, hits_,
                misses_, fallbacks_);
}

std::optional<topology::Path> CachedPaths::find(const PathEnds& ends, const ibv_port_attr& port,
                                                std::optional<std::uint16_t> peer_lid,
                                                bool has_asked_sa) {
    if (!is_enabled()) return std::nullopt;
    auto path = finder_->find(in_host_order(ends.source), in_host_order(ends.destination));
    ++(path && !has_asked_sa ? hits_ : misses_);
    if (const char* why = path ? contradiction(*path, port, peer_lid) : nullptr) {
        discard(ends, why);
        return std::nullopt;
    }
    return path;
}

// This port's MTU alone may be more than the peer's.
std::optional<topology::Path> CachedPaths::find_whole(const PathEnds& ends,
                                                      const ibv_port_attr& port,
                                                      std::optional<std::uint8_t> mtu) {
    auto path = find(ends, port, std::nullopt);
    if (!path) return std::nullopt;
    if (path->dlid == 0 || path->rate_code == 0 || (path->mtu_code == 0 && !mtu)) {
        --hits_;
        ++misses_;
        return std::nullopt;
    }
    if (path->mtu_code == 0) {
        path->mtu_code = port.active_mtu;
        path->packet_lifetime = port.subnet_timeout;
    }
    path->slid = port.lid;
    path->mtu_code = std::min(path->mtu_code, mtu.value_or(path->mtu_code));
    return path;
}

// This is not for rdma_cm, which has the kernel ask. With no cache at all, asking would be the
// storm that a cache avoids.
std::unique_ptr<CachedPaths::SaQuery> CachedPaths::ask_sa(const PathEnds& ends,
                                                          const ibv_port_attr& port,
                                                          std::function<void()> on_done) {
    if (!is_enabled() || !finder_->has_cache() || port.link_layer != IBV_LINK_LAYER_INFINIBAND) {
        return nullptr;
    }
    const topology::Gid source = in_host_order(ends.source);
    const topology::Gid destination = in_host_order(ends.destination);
    if (finder_->find(source, destination)) return nullptr;

    auto query = std::make_unique<SaQuery>(reactor_, std::move(on_done));
    if (!asker_) {
        try {
            asker_.emplace().start();
        } catch (...) {
            asker_.reset();
            throw;
        }
    }
    asker_->defer([finder = finder_, source, destination, link = query->link_] {
        std::unique_lock lock(link->mutex);
        if (link->done == nullptr) return;
        lock.unlock();
        try {
            finder->find(source, destination,
                         topology::PathFinder::OnMiss::ask_sa);  // it remembers
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as if it had no path
        }
        lock.lock();
        if (link->done != nullptr) link->done->raise();
    });
    return query;
}

CachedPaths::SaQuery::SaQuery(Reactor& reactor, std::function<void()> on_done)
    : on_done_(std::move(on_done)), done_(reactor, [this] { std::exchange(on_done_, {})(); }) {
    link_->done = &done_;
}

CachedPaths::SaQuery::~SaQuery() {
    const std::lock_guard lock(link_->mutex);
    link_->done = nullptr;
}

void CachedPaths::discard(const PathEnds& ends, const char* why) {
    ++fallbacks_;
    const topology::Guid peer = in_host_order(ends.destination).guid;
    finder_->mark_wrong(in_host_order(ends.source).guid, peer);
    static std::atomic_flag warned;
    if (warned.test_and_set()) return;
    log_caution(
        "warning: the fabric cache is wrong about the path to port %s: %s. Going on without that "
        "path; 'dapple topo discover' writes a new cache.",
        topology::guid_text(peer).c_str(), why);
}

void CachedPaths::note_overruled() {
    ++fallbacks_;
    static std::atomic_flag warned;
    if (warned.test_and_set()) return;
    log_caution(
        "warning: a peer chose a larger MTU than the fabric cache allows. Give it %s too, or set "
        "DAPL_IB_MTU.",
        settings::kFabricCache.name);
}

}  // namespace dapple::verbs
