#include "base/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace dapple {

SharedFile SharedFile::create(const char* label, std::size_t size, Mapping::Mode others) {
    Fd file(checked(::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
    checked(::ftruncate(file.get(), static_cast<off_t>(size)), "ftruncate");
    Mapping memory = Mapping::shared(file, size, Mapping::Mode::read_write);
    // Linux has this seal since 5.1. Without it, others are trusted to map the file read-only.
    if (others == Mapping::Mode::read_only) ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    checked(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
    return {std::move(file), std::move(memory)};
}

Mapping SharedFile::map(const Fd& file, std::size_t size, Mapping::Mode mode) {
    struct stat status {};
    const int seals = checked(::fcntl(file.get(), F_GET_SEALS), "fcntl");
    checked(::fstat(file.get(), &status), "fstat");
    if ((seals & F_SEAL_SHRINK) == 0 || static_cast<std::size_t>(status.st_size) != size) {
        throw std::system_error(EPROTO, std::generic_category(), "a peer's shared memory");
    }
    return Mapping::shared(file, size, mode);
}

}  // namespace dapple
