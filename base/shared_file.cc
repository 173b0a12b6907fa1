#include "base/shared_file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>

#include "base/memory_file.h"

namespace dapple {
namespace {

Fd new_memory_file(const char* label, std::size_t size) {
    if (size > SharedFile::size_limit()) {
        throw std::system_error(EFBIG, std::generic_category(), "shared memory, under ulimit -f");
    }
    Fd file = create_memory_file(label);
    checked(::ftruncate(file.get(), static_cast<off_t>(size)), "ftruncate");
    return file;
}

Seals seals_for(Mapping::Mode others) noexcept {
    return others == Mapping::Mode::read_only ? Seals::size_and_new_writers : Seals::size;
}

}  // namespace

std::size_t SharedFile::size_limit() noexcept {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    return std::min<rlim_t>(limit.rlim_cur, SIZE_MAX);
}

SharedFile SharedFile::create(const char* label, std::size_t size, Mapping::Mode others) {
    Fd file = new_memory_file(label, size);
    Mapping memory = Mapping::shared(file, size, Mapping::Mode::read_write);
    seal(file, seals_for(others));
    return {std::move(file), std::move(memory)};
}

SharedFile SharedFile::create_within_limit(const char* label, std::size_t size,
                                           Mapping::Mode others) {
    const std::size_t limit = size_limit();
    if (size <= limit) return create(label, size, others);

    const std::size_t shared = limit - limit % Mapping::page_size();
    Fd file = new_memory_file(label, shared);
    Mapping memory = Mapping::anonymous(size);
    if (shared != 0) memory.share_front(file, shared);
    seal(file, seals_for(others));
    return {std::move(file), std::move(memory)};
}

Fd SharedFile::create_unmapped(const char* label, std::size_t size) {
    Fd file = new_memory_file(label, size);
    seal(file, Seals::size);
    return file;
}

std::size_t SharedFile::sealed_size(const Fd& file, std::size_t least, std::size_t most) {
    struct stat status {};
    checked(::fstat(file.get(), &status), "fstat");
    const auto size = static_cast<std::size_t>(status.st_size);
    if (!keeps_its_size(file) || size < least || size > most) {
        throw std::system_error(EPROTO, std::generic_category(), "a peer's shared memory");
    }
    return size;
}

Mapping SharedFile::map(const Fd& file, std::size_t size, Mapping::Mode mode) {
    return Mapping::shared(file, sealed_size(file, size, size), mode);
}

}  // namespace dapple
