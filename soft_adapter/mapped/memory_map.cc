#include "soft_adapter/mapped/memory_map.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <charconv>
#include <climits>

namespace dapple::soft::mapped {
namespace {

// The kernel's struct procmap_query, which the headers that we build with may lack.
struct VmaQuery {
    static constexpr std::uint64_t kReadable = 1;
    static constexpr std::uint64_t kWritable = 2;
    static constexpr std::uint64_t kExecutable = 4;
    static constexpr std::uint64_t kShared = 8;
    static constexpr std::uint64_t kCoveringOrNext = 16;

    std::uint64_t size = sizeof(VmaQuery);
    std::uint64_t query_flags = kCoveringOrNext;
    std::uint64_t address = 0;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t flags = 0;
    std::uint64_t page_size = 0;
    std::uint64_t offset = 0;
    std::uint64_t inode = 0;
    std::uint64_t device = 0;
    std::uint32_t name_size = 0;
    std::uint32_t build_id_size = 0;
    std::uint64_t name = 0;
    std::uint64_t build_id = 0;
};

bool ask(const Fd& file, VmaQuery& query) noexcept {
    return ::ioctl(file.get(), _IOWR('f', 17, VmaQuery), &query) == 0;
}

int protection_of(bool readable, bool writable, bool executable) noexcept {
    return (readable ? PROT_READ : 0) | (writable ? PROT_WRITE : 0) | (executable ? PROT_EXEC : 0);
}

void set_name(Vma& vma, std::string_view name) noexcept {
    name.copy(vma.name_start.data(), vma.name_start.size() - 1);
}

std::string_view take_field(std::string_view& line, char separator = ' ') noexcept {
    const std::string_view field = line.substr(0, line.find(separator));
    line.remove_prefix(std::min(line.find_first_not_of(separator, field.size()), line.size()));
    return field;
}

bool parse_number(std::string_view field, int base, std::uint64_t& number) noexcept {
    return std::from_chars(field.data(), field.data() + field.size(), number, base).ec ==
           std::errc{};
}

// "begin-end rwxp offset device inode name"
std::optional<Vma> parse_line(std::string_view line) noexcept {
    Vma vma;
    const std::string_view begin = take_field(line, '-');
    const std::string_view end = take_field(line);
    const std::string_view mode = take_field(line);
    const std::string_view offset = take_field(line);
    take_field(line);
    const std::string_view inode = take_field(line);
    if (!parse_number(begin, 16, vma.pages.begin) || !parse_number(end, 16, vma.pages.end) ||
        mode.size() != 4 || !parse_number(offset, 16, vma.offset) ||
        !parse_number(inode, 10, vma.inode)) {
        return std::nullopt;
    }
    vma.protection = protection_of(mode[0] == 'r', mode[1] == 'w', mode[2] == 'x');
    vma.is_shared = mode[3] == 's';
    set_name(vma, line);
    return vma;
}

}  // namespace

std::uint64_t MemoryMap::most_vmas() noexcept {
    std::uint64_t most = 65530;  // the kernel's default
    std::array<char, 32> text{};
    const Fd file(::open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC));
    if (file && ::read(file.get(), text.data(), text.size() - 1) > 0) {
        parse_number(text.data(), 10, most);
    }
    return most;
}

MemoryMap::MemoryMap(Method best) noexcept
    : file_(Fd::uninherited(::open("/proc/self/maps", O_RDONLY | O_CLOEXEC))), method_(best) {
    if (VmaQuery first; !ask(file_, first)) method_ = Method::text;
}

std::optional<Vma> MemoryMap::Walk::from(std::uint64_t address) noexcept {
    if (last_ && last_->pages.end > address) return last_;
    if (map_.method_ == Method::query) return last_ = query(address);
    do {
        last_ = read_line();
    } while (last_ && last_->pages.end <= address);
    return last_;
}

std::optional<Vma> MemoryMap::Walk::query(std::uint64_t address) noexcept {
    std::array<char, PATH_MAX> name;
    name[0] = '\0';
    VmaQuery query{.address = address,
                   .name_size = name.size(),
                   .name = reinterpret_cast<std::uint64_t>(name.data())};
    if (!ask(map_.file_, query)) {
        has_failed_ |= errno != ENOENT;
        return std::nullopt;
    }
    const auto has = [&](std::uint64_t flag) { return (query.flags & flag) != 0; };
    Vma vma{.pages = {query.begin, query.end},
            .protection = protection_of(has(VmaQuery::kReadable), has(VmaQuery::kWritable),
                                        has(VmaQuery::kExecutable)),
            .is_shared = has(VmaQuery::kShared),
            .offset = query.offset,
            .inode = query.inode};
    set_name(vma, name.data());
    return vma;
}

std::optional<Vma> MemoryMap::Walk::read_line() noexcept {
    std::array<char, 160> line;  // only a long name is cut short
    for (std::size_t size = 0;;) {
        if (unread_.empty()) {
            const ssize_t got = ::pread(map_.file_.get(), text_.data(), text_.size(),
                                        static_cast<off_t>(position_));
            has_failed_ |= got < 0 || (got == 0 && position_ == 0);
            if (got <= 0) return std::nullopt;
            position_ += got;
            unread_ = {text_.data(), static_cast<std::size_t>(got)};
        }
        const std::string_view piece = unread_.substr(0, unread_.find('\n'));
        size += piece.copy(line.data() + size, line.size() - size);
        unread_.remove_prefix(piece.size());
        if (unread_.empty()) continue;

        unread_.remove_prefix(1);
        const auto vma = parse_line({line.data(), size});
        has_failed_ |= !vma;
        return vma;
    }
}

}  // namespace dapple::soft::mapped
