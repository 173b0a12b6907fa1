#include "test/soak/supervisor.h"

#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <functional>
#include <list>
#include <memory>
#include <stdexcept>
#include <utility>

#include "test/soak/episode.h"
#include "test/soak/shared.h"
#include "test/soak/verdict.h"
#include "test/soak/worker.h"

namespace dapple::soak {
namespace {

struct Series {
    Part part;
    void (*play)(const Site& blank, Dice dice);
    Counter Ledger::Totals::*played;
};

constexpr Series kSeries[] = {
    {Part::announcements, play_announcements, &Ledger::Totals::announcements},
    {Part::exits, play_exit, &Ledger::Totals::exits},
    {Part::execs, play_exec, &Ledger::Totals::execs},
    {Part::domains, play_domains, &Ledger::Totals::domain_episodes},
    {Part::tags, play_tags, &Ledger::Totals::tag_episodes},
};

// However short the run, one episode counts.
void play_series(const Series& series, const Site& blank) {
    const Dice dice =
        Dice(blank.options.seed).branch(kWorkers + static_cast<unsigned>(series.part));
    const Counter& played = blank.ledger.totals.*series.played;
    for (unsigned episode = 0; blank.ledger.phase == Phase::running || played.get() == 0;
         ++episode) {
        series.play(blank, dice.branch(episode));
    }
}

// It makes no DAT call and starts no thread, so it can fork. It signals only its own children.
class Supervisor {
public:
    explicit Supervisor(const Options& options) : options_(options), dice_(options.seed) {
        report_failures_to(ledger_);
    }
    Supervisor(const Supervisor&) = delete;
    ~Supervisor() { ledger_.failed = true; }  // or each child would complain of the others' deaths

    void run();
    void print_totals() const;

private:
    static constexpr unsigned kNobody = kWorkers;

    void hold_conversations(Clock::time_point end);
    void spawn(unsigned worker);
    void strike();
    void kill(unsigned worker);
    void await_progress(unsigned except);
    void await_lanes(const char* what, unsigned except,
                     const std::function<bool(unsigned, unsigned)>& is_done);
    void await(const char* what, const std::function<bool()>& is_done);
    bool have_all_finished();
    void enter(Phase phase);

    const Options& options_;
    Dice dice_;
    Shared<Ledger> shared_ledger_;
    Ledger& ledger_ = *shared_ledger_;
    std::array<std::unique_ptr<Child>, kWorkers> workers_;
    std::list<Child> series_;
    std::uint64_t stops_ = 0;
};

void Supervisor::spawn(unsigned worker) {
    const Identity self{worker, ledger_.workers[worker].life};
    workers_[worker] = std::make_unique<Child>(text("worker %u, life %u", worker, self.life),
                                               [&] { work(options_, ledger_, self); });
}

// It throws if any has failed.
bool Supervisor::have_all_finished() {
    bool all = true;
    for (const auto& worker : workers_) all &= !worker || worker->has_finished();
    for (Child& series : series_) all &= series.has_finished();
    return all;
}

// It waits longer than the workers do, since they can say more.
void Supervisor::await(const char* what, const std::function<bool()>& is_done) {
    soak::await(what, 3 * options_.patience, [&] {
        have_all_finished();
        return is_done();
    });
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
        workers_[victim]->stop();
        ++stops_;
        await_progress(victim);
        if (victim == 0 || dice_.one_in(2)) {
            workers_[victim]->resume();
            return;
        }
    }
    kill(victim);
}

void Supervisor::kill(unsigned worker) {
    ++ledger_.workers[worker].life;
    const std::uint32_t deaths = ++ledger_.deaths;
    const std::unique_ptr<Child> victim = std::move(workers_[worker]);
    victim->kill();
    ledger_.news.add();

    // It stays a zombie meanwhile, as under a launcher that is slow to notice.
    spawn(worker);
    await_lanes("the connections to a dead worker to end", worker, [&](auto survivor, auto lane) {
        return ledger_.workers[survivor].lanes[lane].mourned == deaths;
    });
    victim->await_death();
    if (ledger_.failed) {
        throw std::runtime_error(text("a check failed as worker %u was killed", worker));
    }
}

void Supervisor::enter(Phase phase) {
    ledger_.phase = phase;
    ledger_.news.add();
}

void Supervisor::hold_conversations(Clock::time_point end) {
    for (unsigned worker = 0; worker < kWorkers; ++worker) spawn(worker);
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
}

void Supervisor::run() {
    const auto end = Clock::now() + options_.duration;
    for (const Series& series : kSeries) {
        if (!options_.has(series.part)) continue;
        series_.emplace_back(kPartNames[static_cast<std::size_t>(series.part)], [&] {
            play_series(series, {options_, ledger_});
        });
    }
    if (options_.has(Part::conversations)) hold_conversations(end);
    while (!have_all_finished() && Clock::now() < end) ::usleep(20'000);
    enter(Phase::closing);
    await("the last processes to exit", [&] { return have_all_finished(); });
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
        {"announcements on another connection", totals.announcements.get()},
        {"exits at the last completion", totals.exits.get()},
        {"execs", totals.execs.get()},
        {"bursts in separate domains", totals.bursts_apart.get()},
        {"bursts in a domain joined by an EVD", totals.bursts_on_one_evd.get()},
        {"bursts in a domain joined by an SRQ", totals.bursts_on_one_srq.get()},
        {"domains joined and parted under traffic", totals.ties.get()},
        {"bursts while so joined", totals.bursts_while_tied.get()},
        {"bursts after parting", totals.bursts_after_parting.get()},
        {"binds on another thread's endpoint", totals.foreign_binds.get()},
        {"revocations in a joined domain", totals.tie_revocations.get()},
        {"tagged messages taken by their tags", totals.tags_by_name.get()},
        {"tagged messages taken by a group's mask", totals.tags_by_mask.get()},
        {"tagged messages claimed", totals.tags_claimed.get()},
        {"tagged receives flushed by an exit", totals.tags_flushed.get()},
        {"stops", stops_},
        {"kills", ledger_.deaths},
        {"handshakes cut by a kill", totals.orphaned_handshakes.get()},
        {"connections cut by a kill", totals.orphaned_connections.get()},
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
