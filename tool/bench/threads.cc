// Latency and bandwidth on several threads. Each drives both ends of a connection of its
// own, so it needs one CPU, and only the library can make it wait for another.

#include <algorithm>
#include <future>
#include <memory>
#include <stdexcept>

#include "base/cpu.h"
#include "tool/bench/benchmarks.h"
#include "tool/bench/link.h"
#include "tool/bench/payload.h"

namespace dapple::bench {
namespace {

// Aligned, so that two threads' counters share no cache line.
class alignas(kCacheLinePair) Loopback {
public:
    Loopback(const std::shared_ptr<const Ia>& ia, const Job& job)
        : job_(job), client_(ia, job, Side::client), server_(ia, job, Side::server) {
        auto accepted = std::async(std::launch::async, [&] { connect(server_, controls_.second); });
        connect(client_, controls_.first);
        accepted.get();
    }

    const Link& client() const noexcept { return client_; }

    // For latency the window is one message, and in a ping-pong each is answered.
    void run(std::uint64_t iterations) {
        const std::uint32_t window = job_.test == Test::latency ? 1 : client_.window();
        for (const std::uint64_t end = next_ + iterations; next_ != end;) {
            const std::uint64_t stop = std::min(end, next_ + window);
            move(client_, server_, stop);
            if (job_.is_ping_pong()) move(server_, client_, stop);
            next_ = stop;
        }
    }

private:
    static void connect(Link& link, const Control& control) {
        try {
            link.connect(control);
        } catch (...) {
            control.hang_up();  // or the other end would wait for ever
            throw;
        }
    }

    // Posts the messages up to `end`, and takes their completions at both ends.
    void move(Link& from, Link& to, std::uint64_t end) const {
        const bool sends = job_.sends();
        for (std::uint64_t message = next_; message != end; ++message) {
            if (job_.check_payload != 0) prepare(from, message);
            from.post(job_.operation, message);
        }
        // Either end may need a poll before the other can finish.
        while (sends && to.received() != end) {
            const std::uint64_t before = to.received();
            to.poll();
            if (to.received() == before) from.poll();
        }
        while (const std::uint64_t before = from.outstanding_requests()) {
            from.poll();
            if (from.outstanding_requests() == before) to.poll();
        }
        for (std::uint64_t message = next_; message != end; ++message) {
            if (job_.check_payload != 0) verify(from, to, message);
            if (sends) to.post_receive();
        }
    }

    void prepare(const Link& from, std::uint64_t message) const {
        if (job_.pushes()) {
            fill_payload(from.outbox(message), message);
        } else {
            std::ranges::fill(from.inbox(message), std::byte{0xFF});
        }
    }

    void verify(const Link& from, const Link& to, std::uint64_t message) const {
        if (job_.pushes()) {
            verify_payload(to.inbox(message), message);
        } else if (job_.operation == Operation::read) {
            verify_payload(from.inbox(message), message % to.slots());
        } else {
            verify_atomic_result(from.inbox(message), message);
        }
    }

    const Job job_;
    const std::pair<Control, Control> controls_ = Control::pair();
    Link client_;
    Link server_;
    std::uint64_t next_ = 0;
};

using Loopbacks = std::vector<std::unique_ptr<Loopback>>;

// From the start of the first thread's messages to the end of the last one's.
Seconds run_together(const Loopbacks& loopbacks, const std::vector<unsigned>& cpus,
                     std::uint64_t iterations) {
    using Span = std::pair<Clock::time_point, Clock::time_point>;
    std::vector<std::future<Span>> threads;
    threads.reserve(loopbacks.size());
    for (std::size_t i = 0; i < loopbacks.size(); ++i) {
        threads.push_back(std::async(std::launch::async, [&, i] {
            pin(cpus, i);
            const auto start = Clock::now();
            loopbacks[i]->run(iterations);
            return Span{start, Clock::now()};
        }));
    }
    Span all{Clock::time_point::max(), Clock::time_point::min()};
    for (auto& thread : threads) {
        const auto [start, end] = thread.get();
        all = {std::min(all.first, start), std::max(all.second, end)};
    }
    return all.second - all.first;
}

Row measure_threads(const Options& options, const Job& job, unsigned threads) {
    Loopbacks loopbacks;
    for (std::shared_ptr<const Ia> ia; loopbacks.size() < threads;) {
        if (!ia || options.ia_per_thread) ia = std::make_shared<Ia>(options.ia);
        loopbacks.push_back(std::make_unique<Loopback>(ia, job));
    }
    const Timing each = measure(options.duration, [&](std::uint64_t iterations) {
        return run_together(loopbacks, options.cpus, iterations);
    });
    const Link& link = loopbacks.front()->client();
    const double rate_of_each = each.per_second() * (job.is_ping_pong() ? 2 : 1);
    const double rate = rate_of_each * threads;
    Row row = {{"ia", link.ia().attributes().adapter_name},
               {"op", name_of(job.operation)},
               {"threads", std::uint64_t{threads}},
               {"ias", std::uint64_t{options.ia_per_thread ? threads : 1}},
               {"bytes", std::uint64_t{job.size}},
               {"iterations", each.iterations * threads}};
    if (job.test == Test::latency) {
        row.insert(row.end(), {{"mean_us", 1e6 / rate_of_each}, {"messages_per_s", rate}});
    } else {
        row.insert(row.end(), {{"window", std::uint64_t{link.window()}},
                               {"messages_per_s", rate},
                               {"mib_per_s", rate * job.size / kMebibyte}});
    }
    return row;
}

}  // namespace

void bench_threads(const Options& options, Report& report) {
    if (!options.host.empty() || options.job.target != Target::polls || options.job.pause_us != 0) {
        throw std::invalid_argument(
            "with --threads, each thread polls both ends itself: drop --server, --target and "
            "--pause");
    }
    if (options.job.pattern != Pattern{}) {
        throw std::invalid_argument(
            "with --threads, each thread posts whole windows and takes every completion: drop "
            "--burst, --signal-every, --polls, --spin-after and --compute");
    }
    for (const Job& job : jobs_for(options)) {
        for (const unsigned threads : options.threads) {
            report.show_progress(name_of(job.operation) + (", " + std::to_string(job.size)) +
                                 " B, " + std::to_string(threads) + " threads");
            report.add(measure_threads(options, job, threads));
        }
    }
}

}  // namespace dapple::bench
