#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/fd.h"
#include "soft_adapter/mapped/page_range.h"

namespace dapple::soft::mapped {

// One of the kernel's virtual memory areas: a line of /proc/self/maps.
struct Vma {
    std::string_view name() const noexcept { return name_start.data(); }

    PageRange pages;
    int protection = 0;
    bool is_shared = false;
    std::uint64_t offset = 0;  // in the file
    std::uint64_t inode = 0;   // 0 for anonymous memory
    std::array<char, 48> name_start{};
};

// This process's VMAs. Nothing here allocates, so it serves in a fork handler.
class MemoryMap {
public:
    // Linux has had the query since 6.11. Before that, each walk reads the text from its start.
    enum class Method : bool { text, query };

    // Goes up through the address space, which may change meanwhile.
    class Walk {
    public:
        explicit Walk(const MemoryMap& map) noexcept : map_(map) {}

        // The first VMA that ends above the address, which is no lower than in the last call.
        std::optional<Vma> from(std::uint64_t address) noexcept;

        template <typename Visit>
        void for_each_in(PageRange pages, const Visit& visit) {
            for (auto vma = from(pages.begin); vma && vma->pages.begin < pages.end;) {
                visit(*vma);
                vma = vma->pages.end < pages.end ? from(vma->pages.end) : std::nullopt;
            }
        }

        // If so, what it has not found may be there all the same.
        bool has_failed() const noexcept { return has_failed_; }

    private:
        std::optional<Vma> query(std::uint64_t address) noexcept;
        std::optional<Vma> read_line() noexcept;

        const MemoryMap& map_;
        bool has_failed_ = false;
        std::optional<Vma> last_;
        std::uint64_t position_ = 0;
        std::string_view unread_;
        std::array<char, 1024> text_;
    };

    static constexpr PageRange kEverything{0, UINT64_MAX};

    // Of vm.max_map_count.
    static std::uint64_t most_vmas() noexcept;

    explicit MemoryMap(Method best = Method::query) noexcept;

    // False without /proc, or without a descriptor to spare.
    explicit operator bool() const noexcept { return static_cast<bool>(file_); }
    void close() noexcept { file_ = {}; }

private:
    Fd file_;
    Method method_;
};

}  // namespace dapple::soft::mapped
