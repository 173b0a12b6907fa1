#include "soft_adapter/mapped/shared_pages.h"

#include <chrono>
#include <mutex>

#include "base/backoff.h"
#include "base/log.h"
#include "base/membarrier.h"
#include "base/memory_file.h"
#include "base/settings.h"
#include "soft_adapter/mapped/page_moves.h"

namespace dapple::soft::mapped {
namespace {

// A peer that is running ends its copy well within this.
constexpr std::chrono::milliseconds kLongestWaitForQuiet{5};
// For a move that cannot be tried again. Only a peer that is frozen takes as long.
constexpr std::chrono::seconds kLastWaitForQuiet{1};

using Company = AddressSpace::Company;

constinit ProcessWide<std::weak_ptr<SharedPages>> process_pages;

void log_unmapped(const char* cause) noexcept {
    log_at(LogLevel::warning, "%s has no effect: %s", settings::kShmMapRegions.name, cause);
}

}  // namespace

std::shared_ptr<SharedPages> SharedPages::open() {
    if (!RegionFile::is_within_limit()) {
        log_unmapped("file size is limited; use ulimit -f unlimited");
        return nullptr;
    }
    if (!has_memfd()) {
        log_unmapped("this kernel has no memfd_create, which came with Linux 3.17");
        return nullptr;
    }
    const auto known = process_pages.lock();
    auto pages = known->lock();
    if (pages && !pages->parting_.is_inherited()) return pages;
    try {
        *known = pages = std::make_shared<SharedPages>();
        return pages;
    } catch (const std::system_error& error) {
        log_unmapped(error.what());
        return nullptr;
    }
}

std::optional<std::uint64_t> SharedPages::join(Exporter& exporter) noexcept {
    const std::lock_guard lock(mutex_);
    exporters_.push_back(exporter);
    return space_.file().new_list();
}

void SharedPages::leave(Exporter& exporter) noexcept {
    const std::lock_guard lock(mutex_);
    exporters_.erase(exporters_.iterator_to(exporter));
}

SharedPages::Claim::Claim(SharedPages& pages, Exporter* exporter, adapter::RemoteKey key,
                          std::uint64_t address, std::uint64_t length)
    : owner_(pages),
      exporter_(exporter),
      key_(key),
      touched_(PageRange::touched_by(address, length)) {
    const std::lock_guard lock(owner_.mutex_);
    owner_.ledger_.add(touched_);
    owner_.claims_.push_back(*this);
    if (exporter == nullptr) return;
    shared_ = owner_.share(PageRange::within(address, length));
    if (!shared_.pages.empty()) {
        exporter->publish(key, {shared_.pages, shared_.pages.begin + shared_.shift});
    }
}

SharedPages::Claim::~Claim() {
    const std::lock_guard lock(owner_.mutex_);
    owner_.release(*this);
    owner_.claims_.erase(owner_.claims_.iterator_to(*this));
}

void SharedPages::release(const Claim& claim) noexcept {
    bool is_paused = false;
    bool has_taken_back = false;
    const auto company_in = [&](PageRange pages) {
        if (!is_used_beside(claim, pages)) return Company::none_expected;
        if (!std::exchange(is_paused, true)) {
            pause_direct_copies(true);
            await_quiet(kLastWaitForQuiet);
        }
        return Company::others_at_work;
    };
    ledger_.for_each_in(claim.touched_, [&](PageRange pages, const PageLedger::Use& use) {
        if (use.regions != 1 || use.shift == 0) return;
        take_back(pages, use.shift, std::cref(company_in));
        has_taken_back = true;
    });
    if (is_paused) pause_direct_copies(false);
    ledger_.remove(claim.touched_);
    if (has_taken_back) space_.sweep(ledger_);
}

bool SharedPages::is_used_beside(const Claim& claim, PageRange pages) noexcept {
    bool is_used = false;
    ledger_.for_each_in(pages, [&](PageRange part, const PageLedger::Use& use) {
        is_used |= use.regions > (part.clipped_to(claim.touched_).empty() ? 0U : 1U);
    });
    return is_used;
}

// A peer maps a region in one piece, so its pages must be together in the file.
SharedPages::Stretch SharedPages::longest_run_in(PageRange pages) {
    Stretch longest{};
    Stretch run{};
    PageRange room;  // in the run's arena
    for (const Stretch& stretch : space_.survey(pages)) {
        ledger_.for_each_in(stretch.pages, [&](PageRange part, const PageLedger::Use& use) {
            const bool is_in_use_unmoved = use.shift == 0 && use.regions != 1;
            if (use.shift != stretch.shift || use.is_withdrawn || is_in_use_unmoved) return;
            const bool fits = run.shift == 0 || use.shift == 0 || run.shift == use.shift;
            if (part.begin != run.pages.end || !fits) run = {part, 0};
            run.pages.end = part.end;
            if (run.shift == 0) {
                run.shift = use.shift;
                room = use.shift != 0 ? RegionFile::room_around(part.begin, use.shift)
                                      : PageRange{0, run.pages.begin + RegionFile::kLongestRun};
            }
            const PageRange usable = run.pages.clipped_to(room);
            if (usable.size() > longest.pages.size()) longest = {usable, run.shift};
        });
    }
    return longest;
}

SharedPages::Stretch SharedPages::share(PageRange pages) noexcept try {
    if (pages.empty() || !RegionFile::is_within_limit()) return {};
    Stretch run = longest_run_in(pages);
    if (run.pages.empty() || !space_.has_room_for_move()) return {};
    if (run.shift == 0) run.shift = space_.file().new_shift(run.pages).value_or(0);
    if (run.shift == 0) return {};
    run.pages = move(run);
    ledger_.tidy(pages);
    return run;
} catch (const std::bad_alloc&) {
    return {};
}

// Moves those pages of a run that are still private. Returns as much of its start as is then
// shared.
PageRange SharedPages::move(Stretch run) {
    std::vector<PageRange> unmoved;
    ledger_.for_each_in(run.pages, [&](PageRange pages, const PageLedger::Use& use) {
        if (use.shift == 0) unmoved.push_back(pages);
    });
    for (PageRange left : unmoved) {
        for (; !left.empty(); left.begin += kMostMovedAtOnce) {
            const PageRange part = left.clipped_to({0, left.begin + kMostMovedAtOnce});
            ledger_.split(part.begin);
            ledger_.split(part.end);
            if (!space_.share(part, run.shift)) return {run.pages.begin, part.begin};
            ledger_.for_each_in(part, [&](PageRange, auto& use) { use.shift = run.shift; });
        }
    }
    return run.pages;
}

bool SharedPages::take_back(PageRange pages, std::uint64_t shift,
                            const AddressSpace::CompanyIn& company_in) noexcept {
    const bool is_last = ledger_.at(pages.end).shift != shift;
    if (space_.take_back(pages, shift, is_last, company_in)) return true;
    log_at(LogLevel::warning,
           "%zu KiB of a mapped region stay shared, for lack of memory or of vm.max_map_count",
           static_cast<std::size_t>(pages.size() / 1024));
    return false;
}

bool SharedPages::try_to_withdraw(const Exporter& exporter, adapter::RemoteKey key) noexcept {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    const auto stalled = std::find_if(claims_.begin(), claims_.end(), [&](const Claim& claim) {
        return claim.exporter_ == &exporter && claim.key_ == key && !claim.shared_.pages.empty();
    });
    if (stalled == claims_.end()) return true;

    const std::uint64_t shift = stalled->shared_.shift;
    const PageRange room = RegionFile::room_around(stalled->shared_.pages.begin, shift);
    const auto is_affected = [&](const Claim& claim) {
        return claim.shared_.shift == shift && !claim.shared_.pages.clipped_to(room).empty();
    };
    for (const Claim& claim : claims_) {
        if (is_affected(claim)) claim.exporter_->retract(claim.key_);
    }
    ledger_.for_each_in(room,
                        [&](PageRange, auto& use) { use.is_withdrawn |= use.shift == shift; });

    pause_direct_copies(true);
    bool is_withdrawn = await_quiet(kLongestWaitForQuiet);
    if (is_withdrawn) {
        for (Exporter& each : exporters_) each.cut_off();
        ledger_.for_each_in(room, [&](PageRange pages, PageLedger::Use& use) {
            if (use.shift != shift || !is_withdrawn) return;
            is_withdrawn =
                take_back(pages, shift, [](PageRange) { return Company::others_at_work; });
            if (is_withdrawn) use = {.regions = use.regions};
        });
        ledger_.tidy(room);
    }
    pause_direct_copies(false);

    for (Claim& claim : claims_) {
        if (is_withdrawn && is_affected(claim)) claim.shared_ = {};
    }
    return is_withdrawn;
}

void SharedPages::pause_direct_copies(bool is_paused) noexcept {
    for (Exporter& each : exporters_) each.pause_direct_copies(is_paused);
}

bool SharedPages::await_quiet(Clock::duration longest) noexcept {
    fence_other_processes();  // each access has been announced, or will find its region retracted
    const Deadline deadline = Clock::now() + longest;
    for (Backoff backoff;; backoff.pause()) {
        bool are_quiet = true;
        for (Exporter& each : exporters_) are_quiet &= each.is_quiet();
        if (are_quiet || Clock::now() >= deadline) return are_quiet;
    }
}

}  // namespace dapple::soft::mapped
