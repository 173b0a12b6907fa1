#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/non_movable.h"
#include "topology/path.h"
#include "topology/sa_query.h"

namespace dapple::topology {

// Paths for connections: from a discovery cache, and from the SA where the cache has none.
// Any thread may make any call.
class PathFinder : NonMovable {
public:
    enum class OnMiss : bool { give_up, ask_sa };
    using OpenChannel = std::function<std::unique_ptr<SaChannel>(Guid port)>;

    // Each find() is one hit or one miss.
    struct Counters {
        std::uint64_t hits = 0;        // answered from the cache, or from what the SA said before
        std::uint64_t misses = 0;      // not answered so, whether or not the SA then answered
        std::uint64_t fallbacks = 0;   // calls of mark_wrong()
        std::uint64_t sa_queries = 0;  // misses that went to the SA
    };

    // A missing or damaged cache gives one warning and a finder that knows no paths. So does an
    // empty name, without the warning.
    explicit PathFinder(const std::string& cache_file, SaPatience patience = {},
                        OpenChannel open_channel = open_sa_channel);
    ~PathFinder();

    // Only `ask_sa` can block, and for at most `patience.total()`. The SA is asked through the
    // source, which must be a local port. A path from it is remembered. So is a refusal or a
    // failure, for `patience.rest`, and a port's first failure gives a warning.
    std::optional<Path> find(Gid source, Gid destination, OnMiss on_miss = OnMiss::give_up);
    std::optional<Path> find(Guid source, Guid destination, OnMiss on_miss = OnMiss::give_up) {
        return find(Gid{.guid = source}, Gid{.guid = destination}, on_miss);
    }

    // The path that find() gave for these port GUIDs proved wrong. From now on the cache's record
    // is a miss, and what the SA said is forgotten.
    void mark_wrong(Guid source, Guid destination);

    Counters counters() const;

    // False if the cache was missing or damaged.
    bool has_cache() const noexcept { return has_cache_; }

private:
    class State;
    bool has_cache_ = false;
    std::unique_ptr<State> state_;
};

}  // namespace dapple::topology
