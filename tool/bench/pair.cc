// The benchmarks between two processes: each job's client and server side.

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "tool/bench/benchmarks.h"
#include "tool/bench/connector.h"
#include "tool/bench/probe.h"
#include "tool/bench/traffic.h"

namespace dapple::bench {
namespace {

constexpr DAT_COUNT kIdleEvdLength = 64;

// `legs` is the number of times that a message crosses in a lap.
void add_latencies(Row& row, Laps& laps, std::uint64_t count, int legs) {
    const auto us = [legs](Seconds lap) { return lap.count() * 1e6 / legs; };
    row.insert(row.end(), {{"mean_us", us(laps.total() / count)},
                           {"p50_us", us(laps.percentile(0.5))},
                           {"p99_us", us(laps.percentile(0.99))},
                           {"p99.9_us", us(laps.percentile(0.999))}});
}

// Each client opens its IA before it sends the job, so that a bad name is reported only once.
Row measure_traffic(const Options& options, const Control& control, const Job& job) {
    Link link(std::make_shared<Ia>(options.ia), job, Side::client);
    send_job(control, job);
    link.connect(control);
    Traffic traffic(link, control, job);
    const Timing timing =
        measure(options.duration, [&](std::uint64_t messages) { return traffic.run(messages); });
    traffic.finish();

    Row row = {{"ia", link.ia().attributes().adapter_name},
               {"op", name_of(job.operation)},
               {"target", kTargetNames[static_cast<int>(job.target)]},
               {"bytes", std::uint64_t{job.size}},
               {"iterations", timing.iterations}};
    if (job.test == Test::latency) {
        add_latencies(row, traffic.laps(), timing.iterations, job.is_ping_pong() ? 2 : 1);
        if (job.times_its_polls()) {
            row.push_back({"polls_us", (traffic.polling() / timing.iterations).count() * 1e6});
        }
    } else {
        row.insert(row.end(), {{"window", std::uint64_t{link.window()}},
                               {"messages_per_s", timing.per_second()},
                               {"mib_per_s", timing.per_second() * job.size / kMebibyte}});
    }
    return row;
}

double resident_kib() {
    double mapped = 0;
    double resident = 0;
    if (!(std::ifstream("/proc/self/statm") >> mapped >> resident)) {
        throw std::runtime_error("cannot read /proc/self/statm");
    }
    return resident * static_cast<double>(::sysconf(_SC_PAGESIZE)) / 1024;
}

// One side of a job's connections, made with default attributes and left idle.
struct IdleConnections {
    IdleConnections(const Ia& ia, const Control& control, const Job& job, Side side)
        : completions(ia.make_evd(kIdleEvdLength, DAT_EVD_DTO_FLAG)) {
        Connector connector(ia, control, side);
        connector.connect(completions);  // pays for what all connections share
        const double before = resident_kib();
        laps.start(job.endpoints);
        for (std::uint32_t i = 0; i < job.endpoints; ++i) {
            connector.connect(completions);
            laps.lap();
        }
        const double ours = std::max(resident_kib() - before, 0.0);
        control.send(ours);
        larger_growth_kib = std::max(ours, control.receive<double>());
    }

    DAT_EVD_HANDLE completions;
    Laps laps;
    double larger_growth_kib;  // of the two processes
};

// The share of a core that the whole process uses while it waits for an event that never comes.
double waiting_cpu_percent(DAT_EVD_HANDLE evd, Seconds wait) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    DAT_RETURN status = DAT_SUCCESS;
    const auto timeout = static_cast<DAT_TIMEOUT>(wait.count() * 1e6);
    const std::clock_t before = std::clock();
    const Seconds elapsed = time_of([&] { status = dat_evd_wait(evd, timeout, 1, &event, &more); });
    const Seconds used(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
    if (DAT_GET_TYPE(status) != DAT_TIMEOUT_EXPIRED) throw_dat(status, "an idle dat_evd_wait");
    return 100 * used / elapsed;
}

Row measure_connections(const Options& options, const Control& control, const Job& job) {
    const Ia ia(options.ia);
    send_job(control, job);
    IdleConnections connections(ia, control, job, Side::client);
    Row row = {{"ia", ia.attributes().adapter_name}, {"connections", std::uint64_t{job.endpoints}}};
    if (job.test == Test::idle) {
        const Seconds wait(options.duration.seconds);
        row.insert(row.end(),
                   {{"kib_per_connection", connections.larger_growth_kib / job.endpoints},
                    {"cpu_percent", waiting_cpu_percent(connections.completions, wait)}});
    } else {
        row.push_back({"connections_per_s", job.endpoints / connections.laps.total().count()});
        add_latencies(row, connections.laps, job.endpoints, 1);
    }
    control.meet();
    return row;
}

bool moves_data(const Job& job) { return job.test == Test::latency || job.test == Test::bandwidth; }

void follow_jobs(const std::string& ia_name, const Control& control) {
    while (control.has_more()) {
        const auto version = control.receive<std::uint32_t>();
        if (version == kProbeVersion) return answer_probes(ia_name, control);
        const Job job = receive_job(control, version);
        if (moves_data(job)) {
            Link link(std::make_shared<Ia>(ia_name), job, Side::server);
            link.connect(control);
            Traffic(link, control, job).follow();
        } else {
            const Ia ia(ia_name);
            const IdleConnections connections(ia, control, job, Side::server);
            control.meet();
        }
    }
}

void lead_jobs(const Options& options, const std::vector<Job>& jobs, const Control& control,
               Report& report) {
    pin(options.cpus, 0);
    for (std::size_t done = 0; const Job& job : jobs) {
        const std::string work =
            moves_data(job) ? name_of(job.operation) + (", " + std::to_string(job.size) + " B")
                            : std::to_string(job.endpoints) + " connections";
        report.show_progress('[' + std::to_string(++done) + '/' + std::to_string(jobs.size()) +
                             "] " + work);
        report.add(
            (moves_data(job) ? measure_traffic : measure_connections)(options, control, job));
    }
}

}  // namespace

std::vector<Job> jobs_for(const Options& options) {
    Job job = options.job;
    if (!moves_data(job)) {
        job.endpoints = options.connections;
        return {job};
    }
    const std::vector<std::uint32_t> one_word = {sizeof(std::uint64_t)};
    std::vector<Job> jobs;
    for (const Operation operation : options.operations) {
        job.operation = operation;
        for (const std::uint32_t size : job.is_atomic() ? one_word : options.sizes) {
            job.size = size;
            job.validate();
            jobs.push_back(job);
        }
    }
    return jobs;
}

void bench_pair(const Options& options, Report& report) {
    const std::vector<Job> jobs = jobs_for(options);
    if (!options.host.empty()) {
        return lead_jobs(options, jobs, Control::connect(options.host, options.port), report);
    }
    const LocalPeer server([&](const Control& control) {
        pin(options.cpus, 1);
        follow_jobs(options.ia, control);
    });
    lead_jobs(options, jobs, server.control(), report);
}

void serve(const Options& options) {
    pin(options.cpus, 0);
    const Listener listener(options.host, options.port);
    std::cout << "Waiting for a client on port " << listener.port() << '\n' << std::flush;
    follow_jobs(options.ia, listener.accept());
}

}  // namespace dapple::bench
