#include "topology/path_finder.h"

#include <condition_variable>
#include <map>
#include <mutex>

#include "base/log.h"
#include "topology/cache.h"
#include "topology/routes.h"

namespace dapple::topology {
namespace {

std::optional<Routes> routes_in(const std::string& cache_file) {
    if (cache_file.empty()) return {};
    try {
        return Routes(load_cache(cache_file).fabric);
    } catch (const std::exception& error) {
        log_caution("warning: %s. Going on without it; 'dapple topo discover' writes a new one.",
                    error.what());
        return {};
    }
}

}  // namespace

class PathFinder::State {
public:
    State(Routes routes, SaPatience patience, OpenChannel open_channel)
        : patience_(patience), open_channel_(std::move(open_channel)), routes_(std::move(routes)) {}

    std::optional<Path> find(Gid source, Gid destination, OnMiss on_miss) {
        std::unique_lock lock(mutex_);
        const auto path = known_path(source, destination);
        ++(path ? counters_.hits : counters_.misses);
        if (path || on_miss == OnMiss::give_up) return path;
        return ask_sa(source, destination, lock);
    }

    void mark_wrong(Guid source, Guid destination) {
        const std::lock_guard lock(mutex_);
        overrides_[{source, destination}] = {};
        ++counters_.fallbacks;
    }

    Counters counters() {
        const std::lock_guard lock(mutex_);
        return counters_;
    }

private:
    // What we learnt about a pair of ports. Its presence hides the cache's record.
    struct Override {
        std::optional<Path> path;
        std::uint64_t prefix = 0;  // the destination's, as the SA was asked
        Deadline rest_until{};     // after the SA said that there is no path
    };

    // A local port's access to the SA. One query is out at a time, so a process adds little to a
    // storm, and threads that want the same path share an answer.
    struct Line {
        std::optional<SaClient> client;  // whoever set `busy` may use it without the mutex
        bool busy = false;
        bool warned = false;
        Deadline rest_until{};
    };

    const Override* override_for(Gid source, Gid destination) const {
        const auto found = overrides_.find({source.guid, destination.guid});
        return found == overrides_.end() ? nullptr : &found->second;
    }

    std::optional<Path> known_path(Gid source, Gid destination) {
        if (const Override* learnt = override_for(source, destination)) {
            const bool applies =
                destination.prefix == learnt->prefix || destination.prefix == Gid::kLinkLocal;
            return applies ? learnt->path : std::nullopt;
        }
        const auto from = routes_.by_gid(source);
        const auto to = routes_.by_gid(destination);
        return from && to ? routes_.path(*from, *to) : std::nullopt;
    }

    std::optional<Path> ask_sa(Gid source, Gid destination, std::unique_lock<std::mutex>& lock) {
        const Deadline give_up = Clock::now() + patience_.total();
        Line& line = lines_[source.guid];
        if (!line_freed_.wait_until(lock, give_up, [&] { return !line.busy; })) return std::nullopt;
        if (auto path = known_path(source, destination)) return path;

        const Override* learnt = override_for(source, destination);
        const Deadline now = Clock::now();
        if (now < line.rest_until || (learnt != nullptr && now < learnt->rest_until)) {
            return std::nullopt;
        }
        // Too little time is left to tell a silent SA from a slow one.
        if (give_up - now < patience_.timeout / 2) return std::nullopt;

        ++counters_.sa_queries;
        try {
            const auto path = query(line, source, destination, give_up, lock);
            // A refusal must not hide a record that the cache has under another prefix.
            if (path || !known_path({.guid = source.guid}, {.guid = destination.guid})) {
                overrides_[{source.guid, destination.guid}] = {path, destination.prefix,
                                                               Clock::now() + patience_.rest};
            }
            return path;
        } catch (const std::exception& error) {
            line.rest_until = Clock::now() + patience_.rest;
            if (!std::exchange(line.warned, true)) {
                log_caution(
                    "warning: no path from the subnet administrator through port %s: %s. "
                    "'saquery -p' tests it, and a fresh fabric cache avoids it.",
                    guid_text(source.guid).c_str(), error.what());
            }
            return std::nullopt;
        }
    }

    // Holds a line in place of the mutex, so that other lookups go on meanwhile.
    class Turn : NonMovable {
    public:
        Turn(Line& line, std::unique_lock<std::mutex>& lock, std::condition_variable& freed)
            : line_(line), lock_(lock), freed_(freed) {
            line_.busy = true;
            lock_.unlock();
        }
        ~Turn() {
            lock_.lock();
            line_.busy = false;
            freed_.notify_all();
        }

    private:
        Line& line_;
        std::unique_lock<std::mutex>& lock_;
        std::condition_variable& freed_;
    };

    std::optional<Path> query(Line& line, Gid source, Gid destination, Deadline give_up,
                              std::unique_lock<std::mutex>& lock) {
        const Turn turn(line, lock, line_freed_);
        if (!line.client) line.client.emplace(open_channel_(source.guid), patience_);
        return line.client->query(source, destination, give_up);
    }

    const SaPatience patience_;
    const OpenChannel open_channel_;

    std::mutex mutex_;  // guards what follows
    std::condition_variable line_freed_;
    Routes routes_;
    std::map<std::pair<Guid, Guid>, Override> overrides_;
    std::map<Guid, Line> lines_;
    Counters counters_;
};

PathFinder::PathFinder(const std::string& cache_file, SaPatience patience,
                       OpenChannel open_channel) {
    std::optional<Routes> routes = routes_in(cache_file);
    has_cache_ = routes.has_value();
    state_ = std::make_unique<State>(std::move(routes).value_or(Routes{}), patience,
                                     std::move(open_channel));
}

PathFinder::~PathFinder() = default;

std::optional<Path> PathFinder::find(Gid source, Gid destination, OnMiss on_miss) {
    return state_->find(source, destination, on_miss);
}

void PathFinder::mark_wrong(Guid source, Guid destination) {
    state_->mark_wrong(source, destination);
}

PathFinder::Counters PathFinder::counters() const { return state_->counters(); }

}  // namespace dapple::topology
