#include "tool/inspect/fabric/path_check.h"

#include <vector>

#include "base/quoting.h"
#include "base/settings.h"
#include "topology/cache.h"
#include "topology/routes.h"
#include "topology/sa_query.h"

namespace dapple::inspect {
namespace {

using namespace topology;
using std::to_string;

// The SA of a large fabric has enough to do.
constexpr std::size_t kMostQueries = 200;
constexpr std::chrono::seconds kLongestCheck{20};
constexpr std::size_t kMostShown = 5;

// Evenly spread over the cache.
std::vector<const Port*> sample_of_hosts(const Fabric& fabric) {
    std::vector<const Port*> all;
    for (const Port& port : fabric.ports) {
        if (!fabric.node_of(port).is_switch() && port.state() == PortState::active) {
            all.push_back(&port);
        }
    }
    const std::size_t count = std::min(all.size(), kMostQueries);
    for (std::size_t i = 0; i < count; ++i) all[i] = all[i * all.size() / count];
    all.resize(count);
    return all;
}

// What would harm a connection, or nothing. What the cache does not know is 0.
std::string fault_of(const Path& cached, const std::optional<Path>& told) {
    if (!told) return "the SA has no path";
    const auto differs = [](const char* what, unsigned ours, unsigned theirs) {
        return what + (" is " + to_string(ours)) + " in the cache, and " + to_string(theirs) +
               " by the SA";
    };
    if (cached.slid != 0 && cached.slid != told->slid) {
        return differs("this port's LID", cached.slid, told->slid);
    }
    if (cached.dlid != 0 && cached.dlid != told->dlid) {
        return differs("the LID", cached.dlid, told->dlid);
    }
    if (cached.mtu_bytes > told->mtu_bytes) {
        return differs("the MTU", cached.mtu_bytes, told->mtu_bytes);
    }
    if (cached.rate_mbps > told->rate_mbps) {
        return differs("the rate in Mb/s", cached.rate_mbps, told->rate_mbps);
    }
    return {};
}

struct Tally {
    void add(const Path& cached, const Path& told) {
        const auto is_below = [](unsigned ours, unsigned theirs) {
            return ours != 0 && ours < theirs;
        };
        const bool is_lower = is_below(cached.mtu_bytes, told.mtu_bytes) ||
                              is_below(cached.rate_mbps, told.rate_mbps);
        ++(is_lower ? lower : agreeing);
        if (told.service_level != settings::number(settings::kServiceLevel)) {
            other_level = told.service_level;
        }
    }

    std::size_t agreeing = 0;
    std::size_t lower = 0;
    std::size_t wrong = 0;
    std::size_t absent = 0;
    std::optional<unsigned> other_level;
};

}  // namespace

void check_paths(const std::string& subject, const LocalPort& port, const std::string& cache_file,
                 Findings& findings) try {
    const Fabric fabric = load_cache(cache_file).fabric;
    Routes routes(fabric);
    const auto source = routes.by_gid(port.gid);
    if (!source) {
        return findings.warn(subject, quoted_text(cache_file) + " does not have this port, " +
                                          guid_text(port.gid.guid) + ", so its paths all miss");
    }

    Tally tally;
    SaClient sa(open_sa_channel(port.gid.guid), {});
    const Deadline give_up = Clock::now() + kLongestCheck;
    for (const Port* host : sample_of_hosts(fabric)) {
        if (Clock::now() >= give_up) break;
        const auto destination = routes.by_guid(host->guid);
        const auto cached = destination ? routes.path(*source, *destination) : std::nullopt;
        if (!cached) {
            ++tally.absent;
            continue;
        }
        const auto told = sa.query(port.gid, {port.gid.prefix, host->guid});
        const std::string fault = fault_of(*cached, told);
        if (fault.empty()) {
            tally.add(*cached, *told);
        } else if (++tally.wrong <= kMostShown) {
            findings.fail(subject, "to " + quoted_text(fabric.node_of(*host).name()) + ' ' +
                                       guid_text(host->guid) + ", " + fault);
        }
    }

    const std::string counts = "agreeing with the SA: " + to_string(tally.agreeing) +
                               ", lower: " + to_string(tally.lower) +
                               ", wrong: " + to_string(tally.wrong) +
                               ", not joined in the cache: " + to_string(tally.absent);
    if (tally.wrong == 0) {
        findings.ok(subject, counts);
    } else {
        findings.fail(subject, counts + ". 'dapple topo discover' writes a new cache.");
    }
    if (tally.other_level) {
        findings.warn(subject, "the SA gives some paths service level " +
                                   to_string(*tally.other_level) + ", and a cache has none. Set " +
                                   settings::kServiceLevel.name + '.');
    }
} catch (const DamagedCache& error) {
    findings.fail(subject, error.what());
} catch (const std::runtime_error& error) {
    findings.warn(subject, std::string("not compared with the SA's: ") + error.what() +
                               ". 'saquery -p' tests the SA, and usually needs root.");
}

}  // namespace dapple::inspect
