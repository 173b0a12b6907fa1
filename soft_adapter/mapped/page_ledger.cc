#include "soft_adapter/mapped/page_ledger.h"

namespace dapple::soft::mapped {

void PageLedger::add(PageRange pages) {
    split(pages.begin);
    split(pages.end);
    for (const std::uint64_t edge : {pages.begin, pages.end}) ++steps_.find(edge)->second.edges;
    for_each_in(pages, [](PageRange, Use& use) { ++use.regions; });
}

void PageLedger::remove(PageRange pages) noexcept {
    for (const std::uint64_t edge : {pages.begin, pages.end}) --steps_.find(edge)->second.edges;
    for_each_in(pages, [](PageRange, Use& use) {
        if (--use.regions == 0) use = {};
    });
    tidy(pages);
}

void PageLedger::split(std::uint64_t address) { steps_.try_emplace(address, Step{at(address)}); }

void PageLedger::tidy(PageRange pages) noexcept {
    auto step = steps_.lower_bound(pages.begin);
    Use before = step == steps_.begin() ? Use{} : std::prev(step)->second.use;
    while (step != steps_.end() && step->first <= pages.end) {
        const bool is_needed = step->second.edges != 0 || step->second.use != before;
        before = step->second.use;
        step = is_needed ? std::next(step) : steps_.erase(step);
    }
}

PageLedger::Use PageLedger::at(std::uint64_t address) const noexcept {
    const auto above = steps_.upper_bound(address);
    return above == steps_.begin() ? Use{} : std::prev(above)->second.use;
}

}  // namespace dapple::soft::mapped
