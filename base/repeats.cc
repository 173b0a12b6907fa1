#include "base/repeats.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <map>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/log.h"
#include "base/process_wide.h"

namespace dapple {
namespace {

constexpr std::size_t kSubjectsShown = 3;
constexpr std::uint64_t kMilestoneFactor = 100;
// After so long without one, a problem is news again.
constexpr std::chrono::minutes kQuietSpell{10};

struct Tally {
    pid_t process = ::getpid();  // a forked child has its own problems
    std::vector<std::string> subjects_shown;
    std::uint64_t count = 0;
    std::uint64_t told = 0;  // how many of those the lines so far account for
    std::uint64_t milestone = kMilestoneFactor;
    Deadline latest = Clock::now();

    void tell_count(const std::string& kind, const char* when) noexcept {
        if (process != ::getpid() || std::exchange(told, count) == count) return;
        log_problem("%" PRIu64 " %s %s; repeats are counted and not shown", count, kind.c_str(),
                    when);
    }
};

constinit ProcessWide<std::map<std::string, Tally>> tallies;
// Spares an exit the lock. Relaxed: that lock guards the tallies.
std::atomic<bool> has_tallies = false;

// Whether the problem is to be shown.
bool count(const Repeatable& problem) {
    const auto all = tallies.lock();
    has_tallies.store(true, std::memory_order_relaxed);
    auto& [kind, tally] = *all->try_emplace(std::string(problem.kind)).first;
    if (tally.process != ::getpid() || Clock::now() - tally.latest > kQuietSpell) {
        tally.tell_count(kind, "in all");
        tally = {};
    }
    tally.latest = Clock::now();
    ++tally.count;
    std::vector<std::string>& shown = tally.subjects_shown;
    if (shown.size() < kSubjectsShown && std::ranges::count(shown, problem.subject) == 0) {
        shown.emplace_back(problem.subject);
        ++tally.told;
        return true;
    }
    if (tally.count >= tally.milestone) {
        tally.milestone *= kMilestoneFactor;
        tally.tell_count(kind, "so far");
    }
    return false;
}

[[gnu::destructor]] void log_counts_at_exit() { log_final_counts(); }

}  // namespace

void log_counted(const Repeatable& problem, std::string_view line) noexcept {
    try {
        if (!count(problem)) return;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is shown uncounted
    }
    log_problem("%.*s", static_cast<int>(line.size()), line.data());
}

void log_final_counts() noexcept {
    if (!has_tallies.load(std::memory_order_relaxed)) return;
    const auto all = tallies.lock();
    for (auto& [kind, tally] : *all) tally.tell_count(kind, "in all");
    all->clear();
}

}  // namespace dapple
