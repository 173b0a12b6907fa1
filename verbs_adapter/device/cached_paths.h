#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/non_movable.h"
#include "base/reactor.h"
#include "topology/path_finder.h"

namespace dapple::verbs {

struct PathEnds {
    ibv_gid source;
    ibv_gid destination;
};

// One IA's use of DAPPLE_FABRIC_CACHE. Whenever it gives no path, the connection goes on as it
// would with no cache.
class CachedPaths : NonMovable {
public:
    class SaQuery;

    // The process's finder for the file in DAPPLE_FABRIC_CACHE. Null if there is no such setting.
    static topology::PathFinder* shared_finder();

    CachedPaths(topology::PathFinder* finder, Reactor& reactor, bool print_counters);
    ~CachedPaths();

    bool is_enabled() const noexcept { return finder_ != nullptr; }

    // Gives only a path that agrees with the port as it is now, and with the LID that the peer
    // sent, if it has. It never blocks. After ask_sa(), a path counts as the miss that it was.
    std::optional<topology::Path> find(const PathEnds& ends, const ibv_port_attr& port,
                                       std::optional<std::uint16_t> peer_lid,
                                       bool has_asked_sa = false);

    // For rdma_cm, which needs a whole record before it has heard from the peer. What a text
    // topology lacks comes from this port and from `mtu`, the site's, or else the path is a miss.
    std::optional<topology::Path> find_whole(const PathEnds& ends, const ibv_port_attr& port,
                                             std::optional<std::uint8_t> mtu);

    // Starts to ask the SA for a path that the cache lacks. Null if there is no need. Once find()
    // knows as much as it will, `on_done` runs on the service thread, and may destroy the query.
    std::unique_ptr<SaQuery> ask_sa(const PathEnds& ends, const ibv_port_attr& port,
                                    std::function<void()> on_done);

    // The path that find() gave is wrong, and no IA is to get it again.
    void discard(const PathEnds& ends, const char* why);
    // It may be right, but the peer has already chosen a larger MTU.
    void note_overruled();

private:
    topology::PathFinder* const finder_;
    Reactor& reactor_;
    std::optional<Reactor> asker_;  // only for its thread, which waits for the SA
    const bool print_counters_;
    std::uint64_t hits_ = 0;
    std::uint64_t misses_ = 0;
    std::uint64_t fallbacks_ = 0;  // hits that went unused
};

// Destroying it withdraws the call of `on_done`, and never waits for the SA.
class CachedPaths::SaQuery : dapple::NonMovable {
public:
    SaQuery(Reactor& reactor, std::function<void()> on_done);
    ~SaQuery();

private:
    friend class CachedPaths;

    // What the asking thread keeps of it.
    struct Link {
        std::mutex mutex;
        DeferredWork* done = nullptr;  // null once the query is gone
    };

    std::function<void()> on_done_;
    DeferredWork done_;
    const std::shared_ptr<Link> link_ = std::make_shared<Link>();
};

}  // namespace dapple::verbs
