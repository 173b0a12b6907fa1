#include "test/mapped/pages.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "test/faults/system_calls.h"

namespace dapple::test {
namespace {

const Setting kMapping("DAPPLE_SHM_MAP_REGIONS", "1");

struct MapLine {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::string mode;
    bool is_region_file;
};

bool names_region_file(const std::string& text) {
    return text.find("dapple-regions") != std::string::npos;
}

std::vector<MapLine> read_map() {
    std::vector<MapLine> lines;
    std::ifstream maps("/proc/self/maps");
    for (std::string text; std::getline(maps, text);) {
        MapLine line{.is_region_file = names_region_file(text)};
        char dash = 0;
        std::istringstream(text) >> std::hex >> line.begin >> dash >> line.end >> line.mode;
        lines.push_back(line);
    }
    REQUIRE(!lines.empty());
    return lines;
}

}  // namespace

Pages::Pages(std::size_t count, unsigned pattern) {
    void* start = mmap(nullptr, (count + 2) * kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    bytes_ = {static_cast<std::uint8_t*>(start) + kPage, count * kPage};
    REQUIRE(mprotect(bytes_.data, bytes_.size, PROT_READ | PROT_WRITE) == 0);
    bytes_.fill(pattern);
}

Pages::~Pages() { munmap(bytes_.data - kPage, bytes_.size + 2 * kPage); }

std::string sharing_of(Bytes bytes) {
    const std::vector<MapLine> lines = read_map();
    const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data);
    std::string letters;
    for (std::uintptr_t page = begin - begin % kPage; page < begin + bytes.size; page += kPage) {
        const auto line = std::ranges::find_if(
            lines, [&](const MapLine& each) { return each.begin <= page && page < each.end; });
        letters += line == lines.end()        ? '-'
                   : line->mode.back() == 'p' ? 'p'
                   : line->is_region_file     ? 'S'
                                              : 'o';
    }
    return letters;
}

std::size_t count_vmas(Bytes bytes) {
    const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data);
    return std::ranges::count_if(read_map(), [&](const MapLine& line) {
        return line.begin < begin + bytes.size && line.end > begin;
    });
}

std::size_t count_views() {
    return std::ranges::count_if(
        read_map(), [](const MapLine& line) { return line.is_region_file && line.mode == "-w-s"; });
}

std::size_t bytes_in_region_files() {
    const std::size_t lists = 4 * kPage;
    std::size_t most = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        std::error_code gone;
        struct stat status {};
        if (names_region_file(read_symlink(entry, gone)) &&
            stat(entry.path().c_str(), &status) == 0) {
            most = std::max<std::size_t>(most, status.st_blocks * 512);
        }
    }
    return most - std::min(most, lists);
}

void forbid_direct_copies() {
    intercept_system_call(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM);
    intercept_system_call(SYS_process_vm_writev, SECCOMP_RET_ERRNO | EPERM);
}

bool lacks_mapping() {
    rlimit size{};
    getrlimit(RLIMIT_FSIZE, &size);
    return skips(size.rlim_cur != RLIM_INFINITY, "no region is mapped under ulimit -f");
}

bool lacks_store_traps() {
    const int faults = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
    uffdio_api api{.api = UFFD_API};
    const bool works = ioctl(faults, UFFDIO_API, &api) == 0 &&
                       (api.features & UFFD_FEATURE_WP_HUGETLBFS_SHMEM) != 0;
    close(faults);
    return lacks_mapping() || skips(!works, "userfaultfd cannot protect pages here");
}

}  // namespace dapple::test
