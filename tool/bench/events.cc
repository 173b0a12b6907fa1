// The throughput of an EVD, with software events.

#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <stdexcept>
#include <thread>

#include "tool/bench/benchmarks.h"
#include "tool/bench/event_flow.h"
#include "tool/bench/ia.h"

namespace dapple::bench {
namespace {

constexpr DAT_TIMEOUT kWaitTimeout = 100'000;
constexpr std::chrono::milliseconds kResizePeriod{1};

// Each thread has a copy of its own.
class EvdQueue {
public:
    EvdQueue(DAT_EVD_HANDLE evd, bool blocking) : evd_(evd), blocking_(blocking) {}

    void post(std::uintptr_t value) {
        posted_.event_data.software_event_data.pointer = reinterpret_cast<void*>(value);
        check(dat_evd_post_se(evd_, &posted_), "dat_evd_post_se");
    }

    std::uintptr_t take() {
        DAT_EVENT event;
        DAT_COUNT more;
        const DAT_RETURN status = blocking_ ? dat_evd_wait(evd_, kWaitTimeout, 1, &event, &more)
                                            : dat_evd_dequeue(evd_, &event);
        if (status == DAT_SUCCESS) {
            return reinterpret_cast<std::uintptr_t>(event.event_data.software_event_data.pointer);
        }
        if (DAT_GET_TYPE(status) != (blocking_ ? DAT_TIMEOUT_EXPIRED : DAT_QUEUE_EMPTY)) {
            check(status, blocking_ ? "dat_evd_wait" : "dat_evd_dequeue");
        }
        return 0;
    }

private:
    DAT_EVD_HANDLE evd_;
    bool blocking_;
    DAT_EVENT posted_{.event_number = DAT_SOFTWARE_EVENT};
};

// Grows and shrinks an EVD, never below its first length, until stopped.
class Resizer {
public:
    Resizer(DAT_EVD_HANDLE evd, DAT_COUNT length)
        : resizes_(std::async(std::launch::async, [=, this] { return run(evd, length); })) {}
    ~Resizer() { stopping_ = true; }

    // Gives the number of resizes, or throws what the thread threw.
    std::uint64_t stop() {
        stopping_ = true;
        return resizes_.get();
    }

private:
    std::uint64_t run(DAT_EVD_HANDLE evd, DAT_COUNT length) const {
        std::uint64_t resizes = 0;
        do {
            check(dat_evd_resize(evd, ++resizes % 2 != 0 ? 4 * length : length), "dat_evd_resize");
            std::this_thread::sleep_for(kResizePeriod);
        } while (!stopping_);
        return resizes;
    }

    std::atomic<bool> stopping_ = false;
    std::future<std::uint64_t> resizes_;
};

Row measure_events(const Ia& ia, const Options& options, const EventThreads& threads) {
    using Flow = EventFlow<EvdQueue>;
    const DAT_COUNT length = Flow::capacity(threads);
    DAT_EVD_HANDLE evd = ia.make_evd(length, DAT_EVD_SOFTWARE_FLAG);
    std::optional<Resizer> resizer;
    std::uint64_t resizes = 0;
    const Timing timing = measure(options.duration, [&](std::uint64_t events) {
        if (options.resizing) resizer.emplace(evd, length);
        const Seconds elapsed = Flow::run({evd, options.blocking}, threads, events);
        if (resizer) resizes = resizer->stop();
        return elapsed;
    });
    return {{"ia", ia.attributes().adapter_name},
            {"producers", std::uint64_t{threads.producers}},
            {"consumers", std::uint64_t{threads.consumers}},
            {"consumer", options.blocking ? "waits" : "polls"},
            {"resizes", resizes},
            {"iterations", timing.iterations},
            {"events_per_s", timing.per_second()}};
}

}  // namespace

void bench_events(const Options& options, Report& report) {
    if (options.blocking && options.consumers > 1) {
        throw std::invalid_argument("only one thread may wait on an EVD: drop --consumers");
    }
    const Ia ia(options.ia);
    for (const unsigned producers : options.producers) {
        report.show_progress("events from " + std::to_string(producers) + " producer threads");
        const EventThreads threads{producers, producers == 0 ? 1 : options.consumers, options.cpus};
        report.add(measure_events(ia, options, threads));
    }
}

}  // namespace dapple::bench
