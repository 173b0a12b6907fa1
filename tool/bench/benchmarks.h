#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tool/bench/job.h"
#include "tool/bench/report.h"
#include "tool/bench/timing.h"

// The subcommands of `dapple bench`.
namespace dapple::bench {

struct Options {
    std::string ia = "dapple";
    Duration duration;
    std::vector<unsigned> cpus;

    // For two processes. With no host, the second is a child of this one.
    std::string host;
    std::uint16_t port = 18520;
    Job job;
    std::vector<Operation> operations = {Operation::send};
    std::vector<std::uint32_t> sizes;
    std::uint32_t connections = 1000;

    // For events.
    std::vector<unsigned> producers = {0, 1};
    unsigned consumers = 1;
    bool blocking = false;
    bool resizing = false;
};

void bench_events(const Options& options, Report& report);
void bench_registration(const Options& options, Report& report);

// Runs `options.job` against a server, for each operation and size where the test has them.
void bench_pair(const Options& options, Report& report);

// Waits at `options.host` for one client, and does as it asks.
void serve(const Options& options);

}  // namespace dapple::bench
