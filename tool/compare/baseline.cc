// usage: baseline WORK NUMBER SECONDS CPU CPU
// Times what the machine, or Boost.Lockfree, can do with no DAT, and prints operations a second.
// NUMBER is a size in bytes, or for boost-queue the number of producer threads.

#include <sys/socket.h>
#include <sys/uio.h>

#include <atomic>
#include <boost/lockfree/queue.hpp>
#include <cstdio>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include "base/cpu.h"
#include "base/log.h"
#include "tool/bench/buffer.h"
#include "tool/bench/control.h"
#include "tool/bench/event_flow.h"
#include "tool/bench/timing.h"

namespace dapple::bench {
namespace {

struct Work {
    unsigned number;
    Duration duration;
    std::vector<unsigned> cpus;
};

template <typename Step>
double steps_per_second(const Work& work, Step step) {
    pin(work.cpus, 0);
    const auto batch = [&](std::uint64_t steps) {
        return time_of([&] {
            for (std::uint64_t i = 0; i < steps; ++i) step();
        });
    };
    return measure(work.duration, batch).per_second();
}

// Crossings of a line between two cores, with a line for each direction as in a pair of rings.
double cache_line(const Work& work) {
    constexpr std::uint64_t kStop = ~std::uint64_t{0};
    alignas(kCacheLinePair) std::atomic<std::uint64_t> ping = 0;
    alignas(kCacheLinePair) std::atomic<std::uint64_t> pong = 0;
    pin(work.cpus, 0);  // a bad CPU throws before there is a thread to stop
    pin(work.cpus, 1);
    const std::jthread echo([&] {
        for (std::uint64_t seen = 0; seen != kStop; pong.store(seen, std::memory_order_release)) {
            while (ping.load(std::memory_order_acquire) == seen) continue;
            seen = ping.load(std::memory_order_acquire);
        }
    });
    const double rounds = steps_per_second(work, [&, round = std::uint64_t{0}]() mutable {
        ping.store(++round, std::memory_order_release);
        while (pong.load(std::memory_order_acquire) != round) continue;
    });
    ping = kStop;
    return 2 * rounds;
}

double copy(const Work& work) {
    const Buffer from(work.number);
    const Buffer to(work.number);
    return steps_per_second(work, [&] {
        std::memcpy(to.data(), from.data(), work.number);
        asm volatile("" : : "r"(to.data()) : "memory");  // keeps the copy
    });
}

double process_write(const Work& work) {
    const Buffer buffer(work.number);
    const LocalPeer target([](const Control& control) { control.has_more(); });
    const iovec range{buffer.data(), work.number};  // the child has the same addresses
    return steps_per_second(work, [&] {
        checked(::process_vm_writev(target.pid(), &range, 1, &range, 1, 0), "process_vm_writev");
    });
}

// Each process writes to a word that the other spins on.
double process_ping_pong(const Work& work) {
    constexpr std::uint64_t kStop = ~std::uint64_t{0};
    alignas(kCacheLinePair) std::atomic<std::uint64_t> inbox = 0;  // each process has its own
    const auto write = [&](pid_t to, std::uint64_t value) {
        const iovec from{&value, sizeof value};
        const iovec there{&inbox, sizeof inbox};
        checked(::process_vm_writev(to, &from, 1, &there, 1, 0), "process_vm_writev");
    };
    pin(work.cpus, 0);  // a bad CPU throws before there is a child to stop
    pin(work.cpus, 1);
    const LocalPeer echo([&, parent = ::getpid()](const Control&) {
        for (std::uint64_t seen = 0;; write(parent, seen)) {
            while (inbox.load(std::memory_order_acquire) == seen) continue;
            if ((seen = inbox.load(std::memory_order_acquire)) == kStop) return;
        }
    });
    const double rounds = steps_per_second(work, [&, round = std::uint64_t{0}]() mutable {
        write(echo.pid(), ++round);
        for (std::uint16_t turns = 1; inbox.load(std::memory_order_acquire) != round; ++turns) {
            if (turns == 0) echo.control().check_peer();  // Yama may forbid it the answer
        }
    });
    write(echo.pid(), kStop);
    return 2 * rounds;
}

// Polls, as the libraries do. False once the other end has closed.
bool spin_receive(const Control& stream, std::span<std::byte> rest) {
    while (!rest.empty()) {
        const ssize_t size = ::recv(stream.socket().get(), rest.data(), rest.size(), MSG_DONTWAIT);
        if (size > 0) {
            rest = rest.subspan(size);
        } else if (size == 0 || errno != EAGAIN) {
            return false;
        }
    }
    return true;
}

double over_tcp(const Work& work, bool echoed) {
    const Buffer buffer(work.number);
    const Listener listener("127.0.0.1", 0);
    const LocalPeer receiver([&](const Control&) {
        pin(work.cpus, 1);
        const Control stream = Control::connect("127.0.0.1", listener.port());
        while (spin_receive(stream, buffer.bytes())) {
            if (echoed) stream.send_bytes(buffer.data(), work.number);
        }
    });
    pin(work.cpus, 1);  // where the child cannot go, fail here and do not wait for it
    const Control stream = listener.accept();
    return steps_per_second(work, [&] {
        stream.send_bytes(buffer.data(), work.number);
        if (echoed && !spin_receive(stream, buffer.bytes())) throw std::runtime_error("no echo");
    });
}

struct BoostQueue {
    void post(std::uintptr_t event) const {
        if (!queue->bounded_push(event)) throw std::runtime_error("the queue is full");
    }
    std::uintptr_t take() const {
        std::uintptr_t event = 0;
        return queue->pop(event) ? event : 0;
    }

    boost::lockfree::queue<std::uintptr_t>* queue;
};

double boost_queue(const Work& work) {
    using Flow = EventFlow<BoostQueue>;
    const EventThreads threads{work.number, 1, work.cpus};
    boost::lockfree::queue<std::uintptr_t> queue(Flow::capacity(threads));
    const auto batch = [&](std::uint64_t events) { return Flow::run({&queue}, threads, events); };
    return measure(work.duration, batch).per_second();
}

double run(const std::vector<std::string>& arguments) {
    const std::map<std::string, double (*)(const Work&)> kinds = {
        {"cache-line", cache_line},
        {"memcpy", copy},
        {"process-write", process_write},
        {"process-ping-pong", process_ping_pong},
        {"tcp-ping-pong", [](const Work& work) { return 2 * over_tcp(work, true); }},
        {"tcp-stream", [](const Work& work) { return over_tcp(work, false); }},
        {"boost-queue", boost_queue}};
    if (arguments.size() != 5 || !kinds.contains(arguments[0])) {
        throw std::invalid_argument("usage: baseline WORK NUMBER SECONDS CPU CPU");
    }
    const auto whole = [&](int i) { return static_cast<unsigned>(std::stoul(arguments[i])); };
    return kinds.at(arguments[0])({whole(1), {std::stod(arguments[2])}, {whole(3), whole(4)}});
}

}  // namespace
}  // namespace dapple::bench

int main(int argc, char** argv) {
    try {
        std::printf("%f\n", dapple::bench::run({argv + 1, argv + argc}));
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        dapple::log_problem("%s", error.what());
        return EXIT_FAILURE;
    }
}
