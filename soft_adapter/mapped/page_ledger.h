#pragma once

#include <cstdint>
#include <map>

#include "soft_adapter/mapped/page_range.h"

namespace dapple::soft::mapped {

// For each page of the process, how many regions touch it and where it has been moved to.
class PageLedger {
public:
    struct Use {
        bool operator==(const Use&) const = default;

        std::uint32_t regions = 0;
        bool is_withdrawn = false;  // no new region may share it with peers
        std::uint64_t shift =
            0;  // from its address to its offset in the file; 0 if it is not moved
    };

    // If it throws, nothing has changed.
    void add(PageRange pages);
    void remove(PageRange pages) noexcept;

    // Lets the pages on either side of an address be changed apart, until they are tidied.
    void split(std::uint64_t address);
    // Joins neighbours that are alike.
    void tidy(PageRange pages) noexcept;

    Use at(std::uint64_t address) const noexcept;

    // Calls `visit(PageRange, Use&)` for each run of pages that are alike, clipped to `pages`. It
    // may change only a run that was not clipped.
    template <typename Visit>
    void for_each_in(PageRange pages, const Visit& visit) {
        auto step = steps_.upper_bound(pages.begin);
        if (step != steps_.begin()) --step;
        while (step != steps_.end() && step->first < pages.end) {
            const auto run = step++;
            if (step == steps_.end()) return;
            visit(PageRange{run->first, step->first}.clipped_to(pages), run->second.use);
        }
    }

    bool empty() const noexcept { return steps_.empty(); }

private:
    // It holds from its address to the next one's.
    struct Step {
        Use use;
        std::uint32_t edges = 0;  // of regions. They keep it, so that remove() allocates nothing.
    };

    std::map<std::uint64_t, Step> steps_;
};

}  // namespace dapple::soft::mapped
