#include "tool/bench/command.h"

#include <iostream>

#include "tool/bench/benchmarks.h"
#include "tool/bench/event_flow.h"
#include "tool/bench/sizes.h"
#include "tool/support/installation.h"

namespace dapple::bench {
namespace {

using cli::Command;
using cli::Option;

constexpr const char* kExamples = R"(
  dapple bench latency --size 8 --cpus 0,1
  dapple bench bandwidth --op send,write,read --size 1..4M --format csv
  dapple bench bandwidth --size 8 --burst 16 --await answer
  dapple bench latency --size 8 --op write --target spins --polls 100
  dapple bench latency --size 8 --op send,tagged,inject
  dapple bench latency --size 8 --threads 1,2,4
  dapple bench events --producers 1,2,4 --wait
  dapple bench serve                        on one host, then on another:
  dapple bench latency --server 10.0.0.1)";

constexpr std::array kFormatNames = {"table", "csv", "json"};

class Commands {
public:
    void add_to(Command bench) {
        add_events(bench);
        add_latency(bench);
        add_bandwidth(bench);
        add_connections(bench);
        add_registration(bench);
        add_waits(bench);
        add_serve(bench);
    }

private:
    using Benchmark = std::function<void(const Options&, Report&)>;

    Command add_common(Command bench, const char* name, const char* help) {
        const Command command = bench.add_command(name, help);
        command.add_option("--ia", options_.ia, "The IA to open").show_default();
        command.add_option("--cpus", options_.cpus,
                           "Pin the processes or threads to these, in turn");
        return command;
    }

    Command add_benchmark(Command bench, const char* name, const char* help, Benchmark benchmark) {
        const Command command = add_common(bench, name, help);
        command.add_choice("--format", format_, kFormatNames, "The form of the output");
        command.set_action([this, benchmark = std::move(benchmark)] {
            options_.sizes = parse_sizes(sizes_);
            options_.job.check_payload = checks_ ? 1 : 0;
            installation::report_other_library();
            Report report(std::cout, format_);
            benchmark(options_, report);
        });
        return command;
    }

    Command add_pair(Command bench, const char* name, const char* help, Test test) {
        const Command command =
            add_benchmark(bench, name, help, [test](Options options, Report& report) {
                options.job.test = test;
                (options.threads.empty() ? bench_pair : bench_threads)(options, report);
            });
        const Option server = command.add_option(
            "--server", options_.host, "The host of `dapple bench serve`; else a local process");
        add_port(command).needs(server);
        return command;
    }

    Command add_traffic(Command bench, const char* name, const char* help, Test test) {
        const Command command = add_pair(bench, name, help, test);
        command
            .add_choice(
                "--op", options_.operations, kOperationNames,
                "The operations; atomics are 8 B, and inject is a tagged send with no completion")
            .show_default("send");
        add_sizes(command, sizes_);
        add_duration(command);
        add_target(command);
        command
            .add_option("--signal-every", options_.job.pattern.signal_every,
                        "One request in this many has a completion; the rest are suppressed")
            .range(1U, kMaxWindow)
            .show_default();
        command
            .add_option("--idle-endpoints", options_.job.endpoints,
                        "Further connections on the same EVD")
            .range(0U, kMaxEndpoints);
        command
            .add_option("--other-receives", options_.job.bystanders.receives,
                        "Tagged receives on each side that never match")
            .range(0U, kMaxBystanders);
        command
            .add_option("--other-messages", options_.job.bystanders.messages,
                        "Tagged messages on each side that never match")
            .range(0U, kMaxBystanders);
        command.add_flag("--check", checks_, "Fill and check the payloads, which is slower");
        add_threads(command);
        return command;
    }

    void add_target(Command command) {
        Pattern& pattern = options_.job.pattern;
        command
            .add_choice("--target", options_.job.target, kTargetNames,
                        "Whether the target polls its EVD, spins on its buffer, sleeps, or "
                        "computes between polls")
            .show_default("polls");
        command
            .add_option("--polls", pattern.polls,
                        "How often the target polls before each spin or computation, or else "
                        "the client before every second ping")
            .range(0U, kMaxPolls);
        command.add_option("--compute", pattern.compute_us, "Microseconds of each computation")
            .range(1U, kMaxMicroseconds);
    }

    Option add_burst(Command command, const char* help) {
        return command.add_option("--burst", options_.job.pattern.burst, help)
            .range(1U, kMaxWindow);
    }

    void add_threads(Command command) {
        const Option threads =
            command
                .add_option("--threads", options_.threads,
                            "Numbers of threads in one process, each of which drives both ends of "
                            "a connection with EVDs of its own")
                .range(1U, kMaxThreads);
        command
            .add_flag("--ia-per-thread", options_.ia_per_thread,
                      "Each thread opens the IA for itself")
            .needs(threads);
    }

    Option add_port(Command command) {
        return command.add_option("--port", options_.port, "The server's TCP port").show_default();
    }

    static void add_sizes(Command command, std::vector<std::string>& sizes) {
        command.add_option("--size", sizes, "Sizes such as 8,64K, or a doubling range")
            .show_default(sizes.front());
    }

    Option add_seconds(Command command) {
        return command.add_option("--seconds", options_.duration.seconds, "The time for each row")
            .range(0.001, 60.0)
            .show_default();
    }

    void add_duration(Command command) {
        const Option seconds = add_seconds(command);
        command.add_option("--iterations", options_.duration.iterations, "A count instead")
            .range(1U, 100'000'000U)
            .excludes(seconds);
    }

    void add_events(Command bench) {
        const Command command =
            add_benchmark(bench, "events", "Software events through one EVD", bench_events);
        add_duration(command);
        command
            .add_option("--producers", options_.producers,
                        "Numbers of posting threads; with 0, the consumer posts")
            .range(0U, kMaxEventThreads)
            .show_default("0,1");
        command.add_option("--consumers", options_.consumers, "The number of polling threads")
            .range(1U, kMaxEventThreads);
        command.add_flag("--wait", options_.blocking, "The consumer blocks in dat_evd_wait");
        command.add_flag("--resize", options_.resizing, "Resize the EVD every millisecond");
    }

    void add_latency(Command bench) {
        const Command command =
            add_traffic(bench, "latency",
                        "Half a ping-pong of sends or writes; for the rest, and for writes to a "
                        "target that sleeps or computes, post to completion",
                        Test::latency);
        add_burst(command, "Messages posted back to back for each ping and each pong");
        command
            .add_choice("--spin-after", options_.job.pattern.spin_after, kSpinAfterNames,
                        "Whether a side spins straight after its post, having polled before it, "
                        "or takes the completion and polls first")
            .show_default("post");
        command
            .add_option(
                "--pause", options_.job.pause_us,
                "Microseconds to sleep after each ping, so that a profile has no empty polls")
            .range(0U, kMaxMicroseconds);
    }

    void add_bandwidth(Command bench) {
        const Command command = add_traffic(
            bench, "bandwidth", "Message rate and bandwidth in one direction", Test::bandwidth);
        const Option window =
            command.add_option("--window", options_.job.window, "Operations outstanding at once")
                .range(1U, kMaxWindow)
                .show_default();
        const Option burst =
            add_burst(command, "Post this many, then wait before the next").excludes(window);
        command
            .add_choice("--await", options_.job.pattern.await, kAwaitNames,
                        "Wait for a burst's completions, or also for the receiver's answer to it")
            .show_default("completions")
            .needs(burst);
    }

    void add_connections(Command bench) {
        const Command connect =
            add_pair(bench, "connect", "Connections made one after another", Test::connect);
        const Command idle =
            add_pair(bench, "idle", "Memory and CPU use of idle connections", Test::idle);
        add_seconds(idle);
        for (const Command command : {connect, idle}) {
            command.add_option("--connections", options_.connections, "How many")
                .range(1U, kMaxEndpoints)
                .show_default();
        }
    }

    void add_registration(Command bench) {
        const Command command =
            add_benchmark(bench, "register", "The cost of registering memory", bench_registration);
        add_sizes(command, sizes_);
        add_duration(command);
    }

    void add_waits(Command bench) {
        const Command command = add_benchmark(
            bench, "wait", "The longest 1 ms wait on an idle EVD, during slow work on its IA",
            [this](Options options, Report& report) {
                options.sizes = parse_sizes(work_sizes_);
                bench_waits(options, report);
            });
        command
            .add_choice("--during", options_.activities, kActivityNames,
                        "Registering new memory, transfers on another connection, or revoking "
                        "memory that a frozen peer is writing to")
            .show_default("all");
        add_sizes(command, work_sizes_);
        add_seconds(command);
        command.add_flag("--share-evd", options_.shares_evd,
                         "The other connection uses the same EVD");
    }

    void add_serve(Command bench) {
        const Command command =
            add_common(bench, "serve",
                       "Be the other side for one benchmark or `dapple doctor HOST`, then exit");
        command.add_option("address", options_.host, "The local address to listen on; else all");
        add_port(command);
        command.set_action([this] {
            installation::report_other_library();
            serve(options_);
        });
    }

    Options options_;
    Format format_ = Format::table;
    std::vector<std::string> sizes_ = {"1..4M"};
    std::vector<std::string> work_sizes_ = {"1G"};
    bool checks_ = false;
};

}  // namespace

void add_command(Command top) {
    const Command bench = top.add_command("bench", "Measure an IA through the DAT API");
    bench.set_examples(kExamples);
    bench.make<Commands>().add_to(bench);
}

}  // namespace dapple::bench
