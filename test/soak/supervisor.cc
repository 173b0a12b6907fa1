#include "test/soak/supervisor.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <utility>

#include "test/soak/dice.h"
#include "test/soak/verdict.h"
#include "test/soak/worker.h"

namespace dapple::soak {
namespace {

Ledger& map_ledger() {
    void* memory =
        ::mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::runtime_error("cannot map the ledger");
    return *new (memory) Ledger{};
}

// It makes no DAT call and starts no thread, so it can fork. It signals only its own children.
class Supervisor {
public:
    explicit Supervisor(const Options& options) : options_(options), dice_(options.seed) {}
    Supervisor(const Supervisor&) = delete;
    ~Supervisor();

    void run();
    void print_totals() const;

private:
    static constexpr unsigned kNobody = kWorkers;

    void spawn(unsigned worker);
    void strike();
    void kill(unsigned worker);
    void await_progress(unsigned except);
    void await_lanes(const char* what, unsigned except,
                     const std::function<bool(unsigned, unsigned)>& is_done);
    void await(const char* what, const std::function<bool()>& is_done);
    void reap();
    void enter(Phase phase);

    const Options& options_;
    Dice dice_;
    Ledger& ledger_ = map_ledger();
    std::array<pid_t, kWorkers> pids_{};
    std::uint64_t stops_ = 0;
};

Supervisor::~Supervisor() {
    ledger_.failed = true;  // or each would complain of the others' deaths
    for (const pid_t pid : pids_) {
        if (pid != 0 && ::kill(pid, SIGKILL) == 0) ::waitpid(pid, nullptr, 0);
    }
    ::munmap(&ledger_, sizeof ledger_);
}

void Supervisor::spawn(unsigned worker) {
    const pid_t parent = ::getpid();
    const pid_t pid = ::fork();
    if (pid < 0) throw std::runtime_error("cannot fork");
    pids_[worker] = pid;
    if (pid != 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() == parent) work(options_, ledger_, {worker, ledger_.workers[worker].life});
    std::exit(0);
}

void Supervisor::reap() {
    for (unsigned worker = 0; worker < kWorkers; ++worker) {
        int status = 0;
        if (pids_[worker] == 0 || ::waitpid(pids_[worker], &status, WNOHANG) == 0) continue;
        pids_[worker] = 0;
        if (status == 0 && ledger_.phase == Phase::closing) continue;
        throw std::runtime_error(WIFSIGNALED(status)
                                     ? text("worker %u died of signal %d", worker, WTERMSIG(status))
                                     : text("worker %u failed", worker));
    }
}

// It waits longer than the workers do, since they can say more.
void Supervisor::await(const char* what, const std::function<bool()>& is_done) {
    const auto deadline = Clock::now() + 3 * options_.patience;
    for (reap(); !is_done(); reap()) {
        if (Clock::now() > deadline) throw std::runtime_error(text("waited in vain for %s", what));
        ::usleep(2000);
    }
}

void Supervisor::await_lanes(const char* what, unsigned except,
                             const std::function<bool(unsigned, unsigned)>& is_done) {
    for (unsigned worker = 0; worker < kWorkers; ++worker) {
        for (unsigned lane = 0; lane < kLanes && worker != except; ++lane) {
            await(what, [&] { return is_done(worker, lane); });
        }
    }
}

// Every lane's call to every worker must move on. Without this between strikes, the next kill
// would excuse a connection that was stuck.
void Supervisor::await_progress(unsigned except) {
    std::uint64_t before[kWorkers][kLanes][kWorkers];
    const auto successes = [&](unsigned worker, unsigned lane, unsigned peer) {
        return ledger_.workers[worker].lanes[lane].successes[peer].get();
    };
    for (unsigned worker = 0; worker < kWorkers; ++worker) {
        for (unsigned lane = 0; lane < kLanes; ++lane) {
            for (unsigned peer = 0; peer < kWorkers; ++peer) {
                before[worker][lane][peer] = successes(worker, lane, peer);
            }
        }
    }
    await_lanes("progress", except, [&](unsigned worker, unsigned lane) {
        for (unsigned peer = 0; peer < kWorkers; ++peer) {
            if (peer != except && successes(worker, lane, peer) == before[worker][lane][peer]) {
                return false;
            }
        }
        return true;
    });
}

// Worker 0 is never killed, so that what many deaths leave behind is counted in the end.
void Supervisor::strike() {
    const unsigned victim = dice_.one_in(8) ? 0 : 1 + dice_.below(kWorkers - 1);
    if (victim == 0 || dice_.one_in(3)) {
        ::kill(pids_[victim], SIGSTOP);
        ++stops_;
        await_progress(victim);
        if (victim == 0 || dice_.one_in(2)) {
            ::kill(pids_[victim], SIGCONT);
            return;
        }
    }
    kill(victim);
}

void Supervisor::kill(unsigned worker) {
    ++ledger_.workers[worker].life;
    const std::uint32_t deaths = ++ledger_.deaths;
    const pid_t pid = pids_[worker];
    ::kill(pid, SIGKILL);
    ledger_.news.add();

    // It stays a zombie meanwhile, as under a launcher that is slow to notice.
    spawn(worker);
    await_lanes("the connections to a dead worker to end", worker, [&](auto survivor, auto lane) {
        return ledger_.workers[survivor].lanes[lane].mourned == deaths;
    });
    int status = 0;
    ::waitpid(pid, &status, 0);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL || ledger_.failed) {
        throw std::runtime_error(text("a worker failed as worker %u was killed", worker));
    }
}

void Supervisor::enter(Phase phase) {
    ledger_.phase = phase;
    ledger_.news.add();
}

void Supervisor::run() {
    for (unsigned worker = 0; worker < kWorkers; ++worker) spawn(worker);
    const auto end = Clock::now() + options_.duration;
    await_progress(kNobody);
    do {
        ::usleep(dice_.below(20'000));
        if (options_.signals) strike();
        await_progress(kNobody);
    } while (Clock::now() < end);

    enter(Phase::winding_down);
    await_lanes("the last connections to end", kNobody, [&](unsigned worker, unsigned lane) {
        return ledger_.workers[worker].lanes[lane].quiet.load();
    });
    enter(Phase::closing);
    await("the workers to exit", [&] { return pids_ == decltype(pids_){}; });
}

void Supervisor::print_totals() const {
    const Ledger::Totals& totals = ledger_.totals;
    const std::pair<const char*, std::uint64_t> rows[] = {
        {"connections", totals.connections.get()},
        {"operations checked", totals.operations.get()},
        {"operations flushed or refused", totals.failed_operations.get()},
        {"bytes checked", totals.bytes.get()},
        {"datagrams", totals.datagrams.get()},
        {"software events", totals.software_events.get()},
        {"EVD resizes", totals.resizes.get()},
        {"regions", totals.regions.get()},
        {"revocations", totals.revocations.get()},
        {"stops", stops_},
        {"kills", ledger_.deaths},
        {"handshakes cut by a kill", totals.orphaned_handshakes.get()},
        {"connections cut by a kill", totals.orphaned_connections.get()},
        {"handshakes given up after 10 s", totals.overdue_handshakes.get()},
    };
    for (const auto& [name, count] : rows) std::printf("%16" PRIu64 " %s\n", count, name);
}

}  // namespace

bool supervise(const Options& options) {
    Supervisor supervisor(options);
    bool passed = true;
    try {
        supervisor.run();
    } catch (const std::runtime_error& error) {
        std::fprintf(stderr, "soak: %s\n", error.what());
        passed = false;
    }
    supervisor.print_totals();
    return passed;
}

}  // namespace dapple::soak
