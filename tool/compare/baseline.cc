// usage: baseline WORK NUMBER SECONDS CPU CPU
// Times what the machine, or Boost.Lockfree, can do with no DAT, and prints operations a second.
// NUMBER is a size in bytes, or for boost-queue the number of producer threads.

#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <atomic>
#include <boost/lockfree/queue.hpp>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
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
            while (ping.load(std::memory_order_acquire) == seen) cpu_relax();
            seen = ping.load(std::memory_order_acquire);
        }
    });
    const double rounds = steps_per_second(work, [&, round = std::uint64_t{0}]() mutable {
        ping.store(++round, std::memory_order_release);
        while (pong.load(std::memory_order_acquire) != round) cpu_relax();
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

// Two processes on one CPU, each of which yields it until a shared word says that its turn has
// come.
double yielding_ping_pong(const Work& work) {
    constexpr std::uint64_t kStop = ~std::uint64_t{0};
    using Word = std::atomic<std::uint64_t>;  // odd for the child; it orders nothing else
    void* page =
        ::mmap(nullptr, sizeof(Word), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) throw_errno("mmap");
    const auto unmap = [](Word* word) { ::munmap(word, sizeof(Word)); };
    const std::unique_ptr<Word, decltype(unmap)> turn(new (page) Word(0));
    const auto await_turn = [&](std::uint64_t parity, const Control& other) {
        for (std::uint16_t yields = 1; turn->load(std::memory_order_relaxed) % 2 != parity;) {
            if (++yields == 0) other.check_peer();
            ::sched_yield();
        }
        return turn->load(std::memory_order_relaxed);
    };
    pin(work.cpus, 0);
    const LocalPeer echo([&](const Control& parent) {
        for (std::uint64_t seen = 0; (seen = await_turn(1, parent)) != kStop;) {
            turn->store(seen + 1, std::memory_order_relaxed);
        }
    });
    const double rounds = steps_per_second(work, [&, seen = std::uint64_t{0}]() mutable {
        turn->store(seen + 1, std::memory_order_relaxed);
        seen = await_turn(0, echo.control());
    });
    *turn = kStop;
    return 2 * rounds;
}

// One end of a TCP connection. It polls, as the libraries do, unless both ends share a CPU.
class Socket {
public:
    Socket(Control stream, const Work& work)
        : stream_(std::move(stream)),
          buffer_(work.number),
          flags_(work.cpus[0] == work.cpus[1] ? 0 : MSG_DONTWAIT) {}

    void send() const { stream_.send_bytes(buffer_.data(), buffer_.bytes().size()); }
    // These give false once the other end has closed.
    bool receive() const { return fill(buffer_.bytes()); }
    bool send_and_await_ack() const {
        send();
        return fill(buffer_.bytes().first(1));
    }
    bool receive_and_ack() const {
        if (!receive()) return false;
        stream_.send(std::byte{});
        return true;
    }

private:
    bool fill(std::span<std::byte> rest) const {
        while (!rest.empty()) {
            const ssize_t size = ::recv(stream_.socket().get(), rest.data(), rest.size(), flags_);
            if (size > 0) {
                rest = rest.subspan(size);
            } else if (size == 0 || errno != EAGAIN) {
                return false;
            }
        }
        return true;
    }

    Control stream_;
    Buffer buffer_;
    int flags_;
};

// Each end repeats its step, which gives false once the other has closed.
using SocketStep = bool (*)(const Socket&);

double over_tcp(const Work& work, SocketStep lead, SocketStep follow) {
    const Listener listener("127.0.0.1", 0);
    const LocalPeer follower([&](const Control&) {
        pin(work.cpus, 1);
        const Socket socket(Control::connect("127.0.0.1", listener.port()), work);
        while (follow(socket)) continue;
    });
    pin(work.cpus, 1);  // where the child cannot go, fail here and do not wait for it
    const Socket socket(listener.accept(), work);
    return steps_per_second(work, [&] {
        if (!lead(socket)) throw std::runtime_error("no answer");
    });
}

double tcp_stream(const Work& work) {
    const auto lead = [](const Socket& socket) {
        socket.send();
        return true;
    };
    return over_tcp(work, lead, [](const Socket& socket) { return socket.receive(); });
}

double tcp_ping_pong(const Work& work) {
    const auto ping = [](const Socket& socket) {
        socket.send();
        return socket.receive();
    };
    const auto pong = [](const Socket& socket) {
        if (!socket.receive()) return false;
        socket.send();
        return true;
    };
    return 2 * over_tcp(work, ping, pong);
}

// As a completion needs, each message is acknowledged before its receiver acts on it.
double tcp_acknowledged_ping_pong(const Work& work) {
    const auto ping = [](const Socket& socket) {
        return socket.send_and_await_ack() && socket.receive_and_ack();
    };
    const auto pong = [](const Socket& socket) {
        return socket.receive_and_ack() && socket.send_and_await_ack();
    };
    return 2 * over_tcp(work, ping, pong);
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
        {"yielding-ping-pong", yielding_ping_pong},
        {"tcp-ping-pong", tcp_ping_pong},
        {"tcp-acknowledged-ping-pong", tcp_acknowledged_ping_pong},
        {"tcp-stream", tcp_stream},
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
