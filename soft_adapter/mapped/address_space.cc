#include "soft_adapter/mapped/address_space.h"

#include <sys/mman.h>

#include "base/solitude.h"
#include "soft_adapter/mapped/page_moves.h"
#include "soft_adapter/mapped/store_trap.h"

namespace dapple::soft::mapped {
namespace {

// The C library's heaps for threads have inaccessible pages between them too, but far more.
constexpr std::uint64_t kMostStackGuardPages = 16;

std::uint64_t shift_of(const Vma& vma) noexcept { return vma.offset - vma.pages.begin; }

bool is_anonymous(const Vma& vma) noexcept {
    const std::string_view name = vma.name();
    return !vma.is_shared && vma.inode == 0 &&
           (name.empty() || name == "[heap]" || name.starts_with("[anon:"));
}

// The first thread's is known by its name. Others lie just above a guard.
bool is_stack(const Vma& vma, const MemoryMap& map) noexcept {
    if (vma.pages.contains(__builtin_frame_address(0))) return true;
    if (vma.name() == "[heap]") return false;
    const auto below = MemoryMap::Walk(map).from(vma.pages.begin - 1);
    return below && below->pages.end == vma.pages.begin && below->protection == PROT_NONE &&
           below->pages.size() <= kMostStackGuardPages * Mapping::page_size();
}

}  // namespace

AddressSpace::AddressSpace() {
    if (!map_) throw_errno("/proc/self/maps");
    faults_ = StoreTrap::open();
}

std::vector<AddressSpace::Stretch> AddressSpace::survey(PageRange pages) const {
    std::vector<Vma> vmas;
    MemoryMap::Walk(map_).for_each_in(pages, [&](const Vma& vma) { vmas.push_back(vma); });
    std::vector<Stretch> stretches;
    for (const Vma& vma : vmas) {
        if (vma.protection != (PROT_READ | PROT_WRITE)) continue;
        if (file_.backs(vma)) {
            stretches.push_back({vma.pages.clipped_to(pages), shift_of(vma)});
        } else if ((is_anonymous(vma) || RegionFile::once_backed(vma)) && !is_stack(vma, map_)) {
            stretches.push_back({vma.pages.clipped_to(pages), 0});
        }
    }
    return stretches;
}

// Half of the limit is left to the program. Counting is slow, so each count allows as many moves as
// are sure to fit, and one that finds no room is not soon repeated.
bool AddressSpace::has_room_for_move() noexcept {
    constexpr std::uint64_t kMostVmasForAMove = 4;
    if (moves_before_count_ == 0) {
        std::uint64_t vmas = 0;
        MemoryMap::Walk(map_).for_each_in(MemoryMap::kEverything, [&](const Vma&) { ++vmas; });
        const std::uint64_t most = MemoryMap::most_vmas() / 2;
        const std::uint64_t moves = (most - std::min(most, vmas)) / kMostVmasForAMove;
        has_room_ = moves > vmas / 64;
        moves_before_count_ = has_room_ ? moves : vmas / 16 + 1;
    }
    --moves_before_count_;
    return has_room_;
}

bool AddressSpace::share(PageRange pages, std::uint64_t shift) noexcept {
    if (move_to_file(pages, file_.descriptor(), pages.begin + shift, faults_)) return true;
    file_.discard(pages.begin + shift, pages.size());
    return false;
}

bool AddressSpace::take_back(PageRange pages, std::uint64_t shift, bool is_last,
                             const CompanyIn& company_in) noexcept {
    bool is_private = true;
    std::uint64_t found = 0;
    MemoryMap::Walk at_home(map_);
    at_home.for_each_in(pages, [&](const Vma& vma) {
        if (!file_.backs(vma) || shift_of(vma) != shift) return;
        PageRange part = vma.pages.clipped_to(pages);
        found += part.size();
        if (is_last) part.end = vma.pages.end;  // mremap may have extended it
        is_private &= make_private(vma, part, company_in(part));
    });
    if (found == pages.size()) return is_private;

    // The rest has been unmapped, unless mremap has taken it elsewhere.
    MemoryMap::Walk everywhere(map_);
    everywhere.for_each_in(MemoryMap::kEverything, [&](const Vma& vma) {
        if (file_.backs(vma) && shift_of(vma) != shift &&
            RegionFile::arena_of(vma.offset) == RegionFile::arena_of(pages.begin + shift)) {
            is_private &= make_private(vma, vma.pages, company_in(vma.pages));
        }
    });
    if (!is_private || at_home.has_failed() || everywhere.has_failed()) return false;
    file_.discard(pages.begin + shift, pages.size());
    return true;
}

void AddressSpace::sweep(PageLedger& ledger) noexcept try {
    constexpr std::uint64_t kSlack = 4 << 20;
    const std::uint64_t held = file_.bytes_held();
    least_held_ = std::min(least_held_, held);
    if (held <= least_held_ + least_held_ / 2 + kSlack || RegionFile::forks_under_way != 0) return;

    std::set<std::uint64_t> in_use;
    ledger.for_each_in(MemoryMap::kEverything, [&](PageRange pages, const PageLedger::Use& use) {
        if (use.shift != 0) in_use.insert(RegionFile::arena_of(pages.begin + use.shift));
    });
    MemoryMap::Walk everywhere(map_);
    everywhere.for_each_in(MemoryMap::kEverything, [&](const Vma& vma) {
        if (file_.backs(vma)) in_use.insert(RegionFile::arena_of(vma.offset));
    });
    if (!everywhere.has_failed()) file_.discard_all_but(in_use);
    least_held_ = file_.bytes_held();
} catch (const std::bad_alloc&) {
    return;  // until the next region is freed
}

bool AddressSpace::make_private(const Vma& vma, PageRange pages, Company company) noexcept {
    const bool holds_our_stack = vma.pages.contains(__builtin_frame_address(0));
    while (!pages.empty()) {
        const PageRange part = pages.clipped_to({0, pages.begin + kMostMovedAtOnce});
        const std::uint64_t offset = part.begin + shift_of(vma);
        std::optional<Solitude> solitude;
        if (company == Company::none_expected && !holds_our_stack) solitude.emplace();
        const auto move = solitude && solitude->is_complete() ? copy_from_file : detach_from_file;
        if (!move(part, vma.protection, file_.descriptor(), offset)) return false;
        solitude.reset();
        file_.discard(offset, part.size());
        pages.begin = part.end;
    }
    return true;
}

void AddressSpace::part_from_parent() noexcept {
    map_.close();  // it shows the parent, and there may be no other descriptor to be had
    const SignalsBlocked signals;
    const MemoryMap own;
    MemoryMap::Walk(own).for_each_in(MemoryMap::kEverything, [&](const Vma& vma) {
        if (!file_.backs(vma)) return;
        for (PageRange left = vma.pages; !left.empty(); left.begin += kMostMovedAtOnce) {
            copy_from_file(left.clipped_to({0, left.begin + kMostMovedAtOnce}), vma.protection,
                           file_.descriptor(), left.begin + shift_of(vma));
        }
    });
}

}  // namespace dapple::soft::mapped
