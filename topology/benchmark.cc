// Times path lookup on fat trees, against rdma-core's reader: bazel run //topology:benchmark
//
// Every figure is CPU time, and the contenders take turns, so that a busy machine skews little.

#include <fcntl.h>
#include <infiniband/ibnetdisc.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <random>

#include "base/mapping.h"
#include "topology/cache.h"
#include "topology/path_finder.h"
#include "topology/sample_fabrics.h"
#include "topology/scratch.h"

namespace dapple::topology {
namespace {

constexpr unsigned kLargeRadix = 36;
constexpr unsigned kSmallRadix = 16;
constexpr int kRounds = 7;
constexpr std::size_t kLookups = 1'000'000;

unsigned hosts_of(unsigned radix) { return radix * radix * radix / 4; }

void require(bool condition, const char* what) {
    if (!condition) throw std::runtime_error(std::string(what) + " failed");
}

double cpu_seconds() {
    timespec now{};
    ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

struct Cost {
    double seconds;
    double peak_megabytes;
};

// A child inherits its parent's peak memory, so everything large happens in one.
Cost in_child(const std::function<void()>& work) {
    const pid_t child = checked(::fork(), "fork");
    if (child == 0) {
        [&]() noexcept { work(); }();
        ::_exit(EXIT_SUCCESS);
    }
    int status = 0;
    rusage usage{};
    checked(::wait4(child, &status, 0, &usage), "wait4");
    require(status == 0, "a child");
    timeval total{};
    timeradd(&usage.ru_utime, &usage.ru_stime, &total);
    return {static_cast<double>(total.tv_sec) + static_cast<double>(total.tv_usec) / 1e6,
            static_cast<double>(usage.ru_maxrss) * 1024 / 1e6};
}

// rdma-core writes it last, so that the records are in a real cache's scattered order.
void write_fat_tree(unsigned radix, const std::string& file) {
    in_child([&] {
        save_cache(fat_tree(radix), file);
        ibnd_fabric_t* fabric = ::ibnd_load_fabric(file.c_str(), 0);
        require(fabric != nullptr && ::ibnd_cache_fabric(fabric, file.c_str(), 0) == 0,
                "rewriting");
    });
}

std::string write_text(const std::string& cache) {
    const std::string file = cache + ".txt";
    in_child([&] {
        ::dup2(::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO);
        ::execl("/usr/sbin/ibnetdiscover", "ibnetdiscover", "--load-cache", cache.c_str(), nullptr);
        throw_errno("ibnetdiscover");
    });
    return file;
}

Cost run_ibnd_load(const std::string& file) {
    return in_child([&] { require(::ibnd_load_fabric(file.c_str(), 0) != nullptr, "loading"); });
}

Cost run_topo_path(const char* dapple, const std::string& file, unsigned radix) {
    const std::string last = "host" + std::to_string(hosts_of(radix) - 1);
    return in_child([&] {
        ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        ::execl(dapple, dapple, "topo", "path", "--cache", file.c_str(), "host0", last.c_str(),
                nullptr);
        throw_errno("execl");
    });
}

// The time of one lookup between random hosts, once each leaf has been searched from.
Cost run_lookups(const std::string& file, unsigned radix) {
    std::vector<Guid> hosts(hosts_of(radix));
    for (unsigned host = 0; host < hosts.size(); ++host) hosts[host] = fat_tree_host(host);
    const Fd shared = memory_file(std::string(sizeof(double), '\0'));
    const Mapping result = Mapping::shared(shared, sizeof(double), Mapping::Mode::read_write);
    const Cost cost = in_child([&] {
        PathFinder finder(file);
        for (const Guid host : hosts) finder.find(host, hosts[0]);
        std::minstd_rand random;
        const double start = cpu_seconds();
        for (std::size_t i = 0; i < kLookups; ++i) {
            finder.find(hosts[random() % hosts.size()], hosts[random() % hosts.size()]);
        }
        *result.as<double>() = (cpu_seconds() - start) / kLookups;
        require(finder.counters().misses == 0, "a lookup");
    });
    return {*result.as<double>(), cost.peak_megabytes};
}

class Samples {
public:
    void add(Cost cost) { costs_.push_back(cost); }

    double peak_megabytes() const {
        return std::ranges::max(costs_, {}, &Cost::peak_megabytes).peak_megabytes;
    }
    double median_seconds() const {
        return median([&](std::size_t round) { return costs_[round].seconds; });
    }
    double median_ratio_to(const Samples& other) const {
        return median([&](std::size_t i) { return costs_[i].seconds / other.costs_[i].seconds; });
    }

private:
    double median(const std::function<double(std::size_t)>& of_round) const {
        std::vector<double> values(costs_.size());
        for (std::size_t round = 0; round < values.size(); ++round) values[round] = of_round(round);
        std::ranges::sort(values);
        return values[values.size() / 2];
    }

    std::vector<Cost> costs_;
};

bool run(const char* dapple) {
    const ScratchFolder folder;
    const std::string large = folder / "large";
    const std::string small = folder / "small";
    write_fat_tree(kLargeRadix, large);
    write_fat_tree(kSmallRadix, small);
    const std::string large_text = write_text(large);
    const std::string small_text = write_text(small);

    Samples text;
    Samples text_small;
    Samples theirs;
    Samples ours;
    Samples ours_small;
    Samples lookups;
    for (int round = 0; round < kRounds; ++round) {
        theirs.add(run_ibnd_load(large));
        ours.add(run_topo_path(dapple, large, kLargeRadix));
        ours_small.add(run_topo_path(dapple, small, kSmallRadix));
        text.add(run_topo_path(dapple, large_text, kLargeRadix));
        text_small.add(run_topo_path(dapple, small_text, kSmallRadix));
        lookups.add(run_lookups(large, kLargeRadix));
    }

    const std::string against_small =
        "Its time against that on " + std::to_string(hosts_of(kSmallRadix)) + " hosts";
    bool all_met = true;
    const auto row = [](const char* what, double value, const char* unit) {
        std::printf("| %s | %.1f %s | |\n", what, value, unit);
    };
    const auto goal = [&](const char* what, double value, const char* unit, double most) {
        std::printf("| %s | %.1f %s | at most %.3g%s |\n", what, value, unit, most,
                    value <= most ? "" : ": MISSED");
        all_met = all_met && value <= most;
    };
    std::printf("| On %u hosts | Measured | Goal |\n|---|---|---|\n", hosts_of(kLargeRadix));
    row("`ibnd_load_fabric`", theirs.median_seconds() * 1e3, "ms");
    row("`dapple topo path`, the whole process", ours.median_seconds() * 1e3, "ms");
    goal("The second as a share of the first", ours.median_ratio_to(theirs) * 100, "%", 5);
    goal("Its peak memory", ours.peak_megabytes(), "MB", 32);
    const double linear = 1.0 * hosts_of(kLargeRadix) / hosts_of(kSmallRadix);
    goal(against_small.c_str(), ours.median_ratio_to(ours_small), "times", linear);
    row("The same from `ibnetdiscover`'s text", text.median_seconds() * 1e3, "ms");
    row("Its peak memory", text.peak_megabytes(), "MB");
    goal(against_small.c_str(), text.median_ratio_to(text_small), "times", linear);
    goal("A warm lookup between random hosts", lookups.median_seconds() * 1e9, "ns", 999);
    goal("Peak memory with lookups from every host", lookups.peak_megabytes(), "MB", 32);
    return all_met;
}

}  // namespace
}  // namespace dapple::topology

int main(int argc, char** argv) {
    if (argc != 2) {
        std::fputs("usage: benchmark DAPPLE\n", stderr);
        return 2;
    }
    return dapple::topology::run(argv[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
}
