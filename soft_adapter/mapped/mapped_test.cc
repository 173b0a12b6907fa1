#include <doctest/doctest.h>
#include <sys/mman.h>

#include <array>
#include <random>
#include <string>
#include <vector>

#include "soft_adapter/mapped/memory_map.h"
#include "soft_adapter/mapped/page_ledger.h"

namespace dapple::soft::mapped {
namespace {

TEST_CASE("the ledger counts the regions on each page, and keeps nothing once they are gone") {
    constexpr std::uint64_t kPages = 24;
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): so that a failure repeats
    PageLedger ledger;
    std::array<std::uint32_t, kPages> expected{};
    std::vector<PageRange> regions;
    for (int step = 0; step < 2000 || !regions.empty(); ++step) {
        if (step < 2000 && regions.size() <= random() % 8) {
            const std::uint64_t begin = random() % kPages;
            const PageRange pages{begin, begin + random() % (kPages - begin + 1)};
            ledger.add(regions.emplace_back(pages));
            for (std::uint64_t page = pages.begin; page < pages.end; ++page) ++expected[page];
        } else {
            std::swap(regions[random() % regions.size()], regions.back());
            const PageRange pages = regions.back();
            regions.pop_back();
            ledger.remove(pages);
            for (std::uint64_t page = pages.begin; page < pages.end; ++page) --expected[page];
        }
        std::array<std::uint32_t, kPages> counted{};
        ledger.for_each_in({0, kPages}, [&](PageRange pages, const PageLedger::Use& use) {
            for (auto page = pages.begin; page < pages.end; ++page) counted[page] = use.regions;
        });
        REQUIRE(counted == expected);
    }
    CHECK(ledger.empty());
}

TEST_CASE("the map tells of each mapping, by either method") {
    const std::size_t page = Mapping::page_size();
    const Mapping memory = Mapping::anonymous(200 * page);
    std::byte* start = memory.as<std::byte>();
    // More lines than one read returns, then a hole, then a name that is longer than any buffer.
    for (int i = 0; i < 196; i += 2) REQUIRE(::mprotect(start + i * page, page, PROT_READ) == 0);
    REQUIRE(::munmap(start + 196 * page, page) == 0);
    const std::string label = "a file " + std::string(200, 'x');
    const Fd file(::memfd_create(label.c_str(), MFD_CLOEXEC));
    REQUIRE(::mmap(start + 197 * page, 2 * page, PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
                   static_cast<off_t>(5 * page)) != MAP_FAILED);

    for (const auto method : {MemoryMap::Method::text, MemoryMap::Method::query}) {
        INFO("method ", static_cast<int>(method));
        const MemoryMap map(method);
        const auto begin = reinterpret_cast<std::uint64_t>(start);
        std::vector<Vma> vmas;
        vmas.reserve(200);
        MemoryMap::Walk walk(map);
        walk.for_each_in({begin + page, begin + 198 * page},
                         [&](const Vma& vma) { vmas.push_back(vma); });
        CHECK(!walk.has_failed());
        REQUIRE(vmas.size() == 196);
        for (std::size_t i = 0; i < 195; ++i) {
            REQUIRE(vmas[i].pages.begin == begin + (i + 1) * page);
            REQUIRE(vmas[i].pages.size() == page);
            REQUIRE(vmas[i].protection == (i % 2 == 0 ? PROT_READ | PROT_WRITE : PROT_READ));
            REQUIRE((!vmas[i].is_shared && vmas[i].inode == 0 && vmas[i].name().empty()));
        }
        const Vma& last = vmas.back();
        CHECK(last.pages.end == begin + 199 * page);
        CHECK(last.protection == PROT_WRITE);
        CHECK((last.is_shared && last.inode != 0 && last.offset == 5 * page));
        CHECK(last.name().starts_with("/memfd:a file xxx"));

        CHECK(!MemoryMap::Walk(map).from(UINT64_MAX - page));
    }
}

}  // namespace
}  // namespace dapple::soft::mapped
