#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <future>
#include <stdexcept>
#include <vector>

#include "base/cpu.h"
#include "tool/bench/timing.h"

// Moves events through any queue, so that an EVD and its peers do the very same work. A Queue has
// `void post(std::uintptr_t)` and `std::uintptr_t take()`, which gives 0 if it is empty.
namespace dapple::bench {

inline constexpr unsigned kMaxEventThreads = 64;  // of each kind

struct EventThreads {
    unsigned producers = 1;  // with none, one thread posts each event and then takes it
    unsigned consumers = 1;
    std::vector<unsigned> cpus;  // for the consumers, then the producers
};

template <typename Queue>
class EventFlow {
public:
    // The queue must hold this many. It never fills, since an EVD treats that as an error.
    static unsigned capacity(const EventThreads& threads) {
        return std::max(4096U, 2 * kBatch * (threads.producers + threads.consumers));
    }

    // Throws if an event is lost, doubled or out of its producer's order.
    static Seconds run(Queue queue, const EventThreads& threads, std::uint64_t events) {
        if (threads.producers != 0) return EventFlow(threads, events).run_threads(queue);
        pin(threads.cpus, 0);
        return time_of([&] {
            for (std::uintptr_t event = 1; event <= events; ++event) {
                queue.post(event);
                if (queue.take() != event) fail();
            }
        });
    }

private:
    // The threads share their counts only once in this many events.
    static constexpr unsigned kBatch = 256;

    EventFlow(const EventThreads& threads, std::uint64_t events)
        : threads_(threads), events_(events), producing_(threads.producers) {}

    [[noreturn, gnu::cold]] static void fail() {
        throw std::runtime_error("an event was lost, doubled or reordered");
    }

    Seconds run_threads(Queue queue) {
        std::vector<std::future<void>> threads;
        const auto start = Clock::now();
        try {
            // Producers come last, so that the first events find their consumers running.
            for (unsigned i = 0; i < threads_.consumers + threads_.producers; ++i) {
                threads.push_back(std::async(std::launch::async, [=, this] { play(queue, i); }));
            }
        } catch (...) {
            failed_ = true;
            throw;
        }
        for (auto& thread : threads) thread.get();
        const Seconds elapsed = Clock::now() - start;
        // In 128 bits, so that halving comes before the wrap that the sum has been through.
        const auto expected = static_cast<std::uint64_t>(__uint128_t{events_} * (events_ + 1) / 2);
        if (sum_ != expected) fail();
        return elapsed;
    }

    void play(Queue queue, unsigned thread) {
        try {
            pin(threads_.cpus, thread);
            thread < threads_.consumers ? consume(queue)
                                        : produce(queue, thread - threads_.consumers);
        } catch (...) {
            failed_ = true;
            throw;
        }
    }

    // An event is its number, from 1, and its producer.
    void produce(Queue queue, unsigned producer) {
        const unsigned room = capacity(threads_);
        for (std::uint64_t done = 0; (done = claimed_.fetch_add(kBatch)) < events_;) {
            const std::uint64_t last = std::min(done + kBatch, events_);
            for (std::uint16_t turns = 0; last > consumed_ + room; rest(turns)) {
                if (failed_) return;
            }
            while (done != last) queue.post(++done * kMaxEventThreads + producer);
        }
        --producing_;
    }

    void consume(Queue queue) {
        std::array<std::uintptr_t, kMaxEventThreads> latest{};
        std::uint64_t sum = 0;
        std::uint16_t turns = 0;
        bool draining = false;  // all was posted before the latest take()
        for (std::uint64_t taken = 0; taken != events_;) {
            if (const std::uintptr_t event = queue.take()) {
                std::uintptr_t& previous = latest[event % kMaxEventThreads];
                if (event <= previous) fail();
                previous = event;
                sum += event / kMaxEventThreads;
                if (++taken % kBatch == 0) consumed_ += kBatch;
            } else if (draining || failed_) {
                break;
            } else {
                draining = producing_ == 0;
                rest(turns);
            }
        }
        sum_ += sum;
    }

    // There may be more threads than CPUs.
    static void rest(std::uint16_t& turns) {
        ++turns % 1024 == 0 ? void(::sched_yield()) : cpu_relax();
    }

    const EventThreads& threads_;
    const std::uint64_t events_;
    std::atomic<unsigned> producing_;
    std::atomic<bool> failed_ = false;
    std::atomic<std::uint64_t> sum_ = 0;
    alignas(kCacheLinePair) std::atomic<std::uint64_t> claimed_ = 0;
    alignas(kCacheLinePair) std::atomic<std::uint64_t> consumed_ = 0;
};

}  // namespace dapple::bench
