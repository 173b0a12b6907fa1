// How late a short wait on an idle EVD comes back, while slow work goes on in the same IA.

#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <future>
#include <stdexcept>

#include "tool/bench/benchmarks.h"
#include "tool/bench/buffer.h"
#include "tool/bench/connector.h"

namespace dapple::bench {
namespace {

constexpr DAT_TIMEOUT kShortWait = 1000;
constexpr DAT_TIMEOUT kWorkCheckPeriod = 100'000;
constexpr DAT_COUNT kWaitEvdLength = 64;
constexpr unsigned kMessagesPerRound = 4;
constexpr std::uint32_t kMostFrozenBytes = 16U << 20;
constexpr suseconds_t kMicrosecondsBeforeFreezing = 20'000;

// One row.
struct Load {
    Activity activity;
    Side initiator;  // the client is the process that waits
    std::uint32_t size;

    bool is_transfer() const {
        return activity != Activity::registration && activity != Activity::revocation;
    }
    // Of the memory that each side registers beforehand.
    std::size_t resident_bytes() const { return activity == Activity::registration ? 1 : size; }
};

// Memory that has never been touched, so that registering it must bring in every page.
class FreshMemory : NonMovable {
public:
    explicit FreshMemory(std::size_t size)
        : data_(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
          size_(size) {
        if (data_ == MAP_FAILED) throw_errno("mmap");
    }
    ~FreshMemory() { ::munmap(data_, size_); }

    std::span<std::byte> bytes() const { return {static_cast<std::byte*>(data_), size_}; }

private:
    void* data_;
    std::size_t size_;
};

// The handler's, in the second process.
int freezer_socket = -1;
volatile std::sig_atomic_t has_thawed = 0;

// A signal is taken on the way out of a system call, so this nearly always runs within a direct
// copy. To the other side the process is then neither running nor stopped, as in a frozen cgroup.
void freeze(int /*signal*/) {
    const int error = errno;
    char byte = 0;
    if (::write(freezer_socket, &byte, 1) != 1 || ::read(freezer_socket, &byte, 1) != 1) {
        ::_exit(EXIT_FAILURE);
    }
    has_thawed = 1;
    errno = error;
}

// One side's IA for one round, with an idle connection and one for the work.
class Scene : NonMovable {
public:
    Scene(const Options& options, const Load& load, const Buffer& buffer, const Control& control,
          Side side)
        : load_(load),
          control_(control),
          side_(side),
          ia_(options.ia),
          region_(ia_.register_memory(buffer.bytes(), DAT_MEM_PRIV_ALL_FLAG)),
          local_{reinterpret_cast<DAT_VADDR>(buffer.data()), load.size, region_.local_key},
          idle_evd_(ia_.make_evd(kWaitEvdLength, DAT_EVD_DTO_FLAG)),
          work_evd_(options.shares_evd && side == Side::client
                        ? idle_evd_
                        : ia_.make_evd(kWaitEvdLength, DAT_EVD_DTO_FLAG)) {
        if (side == Side::client) control.send(true);  // only now, so a bad name is reported once
        Connector connector(ia_, control, side);
        connector.connect(idle_evd_);
        endpoint_ = connector.connect(work_evd_);
        control.send(DAT_RMR_TRIPLET{local_.virtual_address, load.size, region_.remote_key});
        remote_ = control.receive<DAT_RMR_TRIPLET>();
    }

    const Ia& ia() const noexcept { return ia_; }

    // Before the waits begin, so that they take no part in the peer's copy.
    void await_freeze() const {
        if (load_.activity == Activity::revocation) control_.receive<char>();
    }

    // Returns once both sides have done their parts.
    void work() {
        if (load_.is_transfer()) {
            transfer();
        } else if (load_.activity == Activity::revocation) {
            side_ == Side::client ? revoke() : write_until_thawed();
        } else if (side_ == Side::client) {
            const FreshMemory memory(load_.size);
            check(dat_lmr_free(ia_.register_memory(memory.bytes(), DAT_MEM_PRIV_ALL_FLAG).handle),
                  "dat_lmr_free");
        }
        control_.meet();
    }

    // For a thread other than the one that works. On a shared EVD it takes that one's completions.
    void wait_briefly() { take_completion(idle_evd_, kShortWait); }

private:
    void take_completion(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout) {
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        const DAT_RETURN status = dat_evd_wait(evd, timeout, 1, &event, &more);
        if (DAT_GET_TYPE(status) == DAT_TIMEOUT_EXPIRED) return;
        check(status, "dat_evd_wait");
        if (const int error = event.event_data.dto_completion_event_data.status) {
            throw std::runtime_error("a transfer failed with DTO status " + std::to_string(error));
        }
        ++completions_;
    }

    DAT_RETURN post() {
        constexpr auto kFlags = DAT_COMPLETION_DEFAULT_FLAG;
        if (load_.activity == Activity::send) {
            const auto call = side_ == load_.initiator ? dat_ep_post_send : dat_ep_post_recv;
            return call(endpoint_, 1, &local_, {}, kFlags);
        }
        const auto call =
            load_.activity == Activity::read ? dat_ep_post_rdma_read : dat_ep_post_rdma_write;
        return call(endpoint_, 1, &local_, {}, &remote_, kFlags);
    }

    void transfer() {
        const bool initiates = side_ == load_.initiator;
        const unsigned posts =
            initiates || load_.activity == Activity::send ? kMessagesPerRound : 0;
        // Receives are posted before the meeting, and requests after it.
        if (initiates) control_.meet();
        for (unsigned i = 0; i < posts; ++i) check(post(), "posting a transfer");
        if (!initiates) control_.meet();
        while (completions_ != posts) {
            if (work_evd_ == idle_evd_) {
                ::usleep(kShortWait);
            } else {
                take_completion(work_evd_, kWorkCheckPeriod);
            }
            control_.check_peer();
        }
    }

    // Where a revocation waits for the peer, it gives up after a while.
    void revoke() const {
        const DAT_RETURN status = dat_lmr_free(region_.handle);
        if (DAT_GET_TYPE(status) != DAT_INVALID_STATE) check(status, "dat_lmr_free");
        control_.send(char{});
    }

    // The last write may fail, since its key is revoked.
    void write_until_thawed() {
        freezer_socket = control_.socket().get();
        has_thawed = 0;
        std::signal(SIGALRM, freeze);
        const itimerval once{.it_value = {0, kMicrosecondsBeforeFreezing}};
        checked(::setitimer(ITIMER_REAL, &once, nullptr), "setitimer");
        while (has_thawed == 0) {
            const DAT_RETURN status = post();
            if (has_thawed == 0) check(status, "dat_ep_post_rdma_write");
            DAT_EVENT event{};
            while (has_thawed == 0 && dat_evd_dequeue(work_evd_, &event) != DAT_SUCCESS) {
            }
        }
    }

    const Load load_;
    const Control& control_;
    const Side side_;
    const Ia ia_;
    const Region region_;
    DAT_LMR_TRIPLET local_;
    DAT_RMR_TRIPLET remote_{};
    DAT_EVD_HANDLE idle_evd_;
    DAT_EVD_HANDLE work_evd_;
    DAT_EP_HANDLE endpoint_ = DAT_HANDLE_NULL;
    std::atomic<unsigned> completions_ = 0;  // sequentially consistent: it is not hot
};

struct Waits {
    std::uint64_t count = 0;
    Seconds total{};
    Seconds longest{};
};

// Gives the time that the work took. The IA is open before any thread is pinned, so its own
// threads may run anywhere.
Seconds wait_during_work(Scene& scene, const Options& options, const Control& control,
                         Waits& waits) {
    scene.await_freeze();
    std::atomic<bool> is_working = true;
    std::promise<void> waiting;
    auto waiter = std::async(std::launch::async, [&] {
        try {
            waiting.set_value();
            pin(options.cpus, 0);
            do {
                const Seconds wait = time_of([&] { scene.wait_briefly(); });
                waits = {waits.count + 1, waits.total + wait, std::max(waits.longest, wait)};
            } while (is_working);
        } catch (...) {
            control.hang_up();  // which ends the work
            throw;
        }
    });
    waiting.get_future().wait();
    auto worker = std::async(std::launch::async, [&] {
        pin(options.cpus, 1);
        return time_of([&] { scene.work(); });
    });
    worker.wait();
    is_working = false;
    waiter.get();
    return worker.get();
}

Row measure_waits(const Options& options, const Load& load, const Control& control) {
    const Buffer buffer(load.resident_bytes());
    Waits waits;
    Seconds longest_work{};
    std::string ia_name;
    const auto end = Clock::now() + Seconds(options.duration.seconds);
    do {
        Scene scene(options, load, buffer, control, Side::client);
        longest_work = std::max(longest_work, wait_during_work(scene, options, control, waits));
        ia_name = scene.ia().attributes().adapter_name;
    } while (Clock::now() < end);
    control.send(false);
    return {{"ia", ia_name},
            {"during", kActivityNames[static_cast<int>(load.activity)]},
            {"by", load.initiator == Side::client ? "thread" : "peer"},
            {"evd", options.shares_evd ? "shared" : "own"},
            {"bytes", std::uint64_t{load.size}},
            {"work_ms", longest_work.count() * 1e3},
            {"waits", waits.count},
            {"mean_ms", waits.total.count() * 1e3 / static_cast<double>(waits.count)},
            {"longest_ms", waits.longest.count() * 1e3}};
}

std::vector<Load> loads_for(const Options& options) {
    std::vector<Load> loads;
    for (const Activity activity : options.activities) {
        for (const std::uint32_t size : options.sizes) {
            const bool revokes = activity == Activity::revocation;
            const Load load{activity, Side::client,
                            revokes ? std::min(size, kMostFrozenBytes) : size};
            loads.push_back(load);
            if (load.is_transfer()) loads.push_back({activity, Side::server, size});
        }
    }
    return loads;
}

}  // namespace

void bench_waits(const Options& options, Report& report) {
    const std::vector<Load> loads = loads_for(options);
    const LocalPeer peer([&](const Control& control) {
        pin(options.cpus, 1);
        for (const Load& load : loads) {
            const Buffer buffer(load.resident_bytes());
            while (control.receive<bool>()) {
                Scene(options, load, buffer, control, Side::server).work();
            }
        }
    });
    for (const Load& load : loads) {
        report.show_progress(std::string("waiting during ") +
                             kActivityNames[static_cast<int>(load.activity)]);
        report.add(measure_waits(options, load, peer.control()));
    }
}

}  // namespace dapple::bench
