#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tool/bench/job.h"
#include "tool/bench/report.h"
#include "tool/bench/timing.h"

// The subcommands of `dapple bench`.
namespace dapple::bench {

// What goes on while a thread waits.
enum class Activity { registration, send, write, read, revocation };
inline constexpr std::array kActivityNames = {"register", "send", "write", "read", "revoke"};

inline constexpr unsigned kMaxThreads = 256;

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

    // For threads that each drive both ends of a connection. With none, two processes are used.
    std::vector<unsigned> threads;
    bool ia_per_thread = false;

    // For waits.
    std::vector<Activity> activities = {Activity::registration, Activity::send, Activity::write,
                                        Activity::read, Activity::revocation};
    bool shares_evd = false;

    // For events.
    std::vector<unsigned> producers = {0, 1};
    unsigned consumers = 1;
    bool blocking = false;
    bool resizing = false;
};

void bench_events(const Options& options, Report& report);
void bench_registration(const Options& options, Report& report);
void bench_waits(const Options& options, Report& report);

// `options.job`, for each operation and size where the test has them.
std::vector<Job> jobs_for(const Options& options);

// These run those jobs: against a server, or on threads of this process.
void bench_pair(const Options& options, Report& report);
void bench_threads(const Options& options, Report& report);

// Waits at `options.host` for one client, and does as it asks.
void serve(const Options& options);

}  // namespace dapple::bench
