#include "base/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>

namespace dapple {
namespace {

Fd new_memory_file(const char* label, std::size_t size) {
    if (size > SharedFile::size_limit()) {
        throw std::system_error(EFBIG, std::generic_category(), "shared memory, under ulimit -f");
    }
    Fd file(checked(::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
    checked(::ftruncate(file.get(), static_cast<off_t>(size)), "ftruncate");
    return file;
}

// Call it once the owner has its own mapping.
void seal(const Fd& file, Mapping::Mode others) {
    // Linux has this seal since 5.1. Without it, others are trusted to map the file read-only.
    if (others == Mapping::Mode::read_only) ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    checked(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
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
    seal(file, others);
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
    seal(file, others);
    return {std::move(file), std::move(memory)};
}

Fd SharedFile::create_unmapped(const char* label, std::size_t size) {
    Fd file = new_memory_file(label, size);
    seal(file, Mapping::Mode::read_write);
    return file;
}

std::size_t SharedFile::sealed_size(const Fd& file, std::size_t least, std::size_t most) {
    struct stat status {};
    const int seals = checked(::fcntl(file.get(), F_GET_SEALS), "fcntl");
    checked(::fstat(file.get(), &status), "fstat");
    const auto size = static_cast<std::size_t>(status.st_size);
    if ((seals & F_SEAL_SHRINK) == 0 || size < least || size > most) {
        throw std::system_error(EPROTO, std::generic_category(), "a peer's shared memory");
    }
    return size;
}

Mapping SharedFile::map(const Fd& file, std::size_t size, Mapping::Mode mode) {
    return Mapping::shared(file, sealed_size(file, size, size), mode);
}

}  // namespace dapple
