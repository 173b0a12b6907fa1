#pragma once

#include <algorithm>
#include <cstdint>

#include "base/mapping.h"

namespace dapple::soft::mapped {

// Whole pages of an address space.
struct PageRange {
    static PageRange touched_by(std::uint64_t address, std::uint64_t length) noexcept {
        return {round_down(address), round_up(address + length)};
    }
    static PageRange within(std::uint64_t address, std::uint64_t length) noexcept {
        return {round_up(address), round_down(address + length)};
    }

    bool empty() const noexcept { return end <= begin; }
    std::uint64_t size() const noexcept { return empty() ? 0 : end - begin; }
    void* data() const noexcept { return reinterpret_cast<void*>(begin); }
    bool contains(const void* address) const noexcept {
        return reinterpret_cast<std::uint64_t>(address) - begin < size();
    }
    PageRange clipped_to(PageRange other) const noexcept {
        return {std::max(begin, other.begin), std::min(end, other.end)};
    }

    std::uint64_t begin = 0;
    std::uint64_t end = 0;

private:
    static std::uint64_t round_down(std::uint64_t address) noexcept {
        return address - address % Mapping::page_size();
    }
    static std::uint64_t round_up(std::uint64_t address) noexcept {
        return round_down(address + Mapping::page_size() - 1);
    }
};

}  // namespace dapple::soft::mapped
