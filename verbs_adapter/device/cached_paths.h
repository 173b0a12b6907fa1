#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "base/non_movable.h"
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
    explicit CachedPaths(bool print_counters);
    ~CachedPaths();

    bool is_enabled() const noexcept { return finder_ != nullptr; }

    // Gives only a path that agrees with the port as it is now, and with the LID that the peer
    // sent, if it has. Blocks only to ask the SA about such a peer that the cache lacks.
    std::optional<topology::Path> find(const PathEnds& ends, const ibv_port_attr& port,
                                       std::optional<std::uint16_t> peer_lid);

    // The path that find() gave is wrong, and no IA is to get it again.
    void discard(const PathEnds& ends, const char* why);
    // It may be right, but the peer has already chosen a larger MTU.
    void note_overruled();

private:
    topology::PathFinder* const finder_;
    const bool print_counters_;
    std::uint64_t hits_ = 0;
    std::uint64_t misses_ = 0;
    std::uint64_t fallbacks_ = 0;  // hits that went unused
};

}  // namespace dapple::verbs
