#include "base/memory_file.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <string>

namespace dapple {
namespace {

// Linux's values, which glibc 2.17 has no names for.
constexpr unsigned kCloseOnExec = 1;
constexpr unsigned kAllowSealing = 2;
constexpr int kAddSeals = 1033;
constexpr int kGetSeals = 1034;
constexpr int kSealSeals = 0x01;
constexpr int kSealShrink = 0x02;
constexpr int kSealGrow = 0x04;
constexpr int kSealFutureWrite = 0x10;

int create_memfd(const char* label, unsigned flags) noexcept {
    return static_cast<int>(::syscall(__NR_memfd_create, label, flags));
}

Fd create_deleted_file(const char* label) {
    std::string path = "/dev/shm/" + std::string(label) + ".XXXXXX";
    Fd file(checked(::mkostemp(path.data(), O_CLOEXEC),
                    "this kernel has no memfd_create, so /dev/shm must be mounted and writable"));
    ::unlink(path.c_str());
    return file;
}

}  // namespace

// A kernel that knows the call finds fault with the flags.
bool has_memfd() noexcept {
    static const bool is_known = create_memfd("", ~0U) < 0 && errno != ENOSYS;
    return is_known;
}

Fd create_memory_file(const char* label) {
    if (!has_memfd()) return create_deleted_file(label);
    return Fd(checked(create_memfd(label, kCloseOnExec | kAllowSealing), "memfd_create"));
}

void seal(const Fd& file, Seals seals) {
    if (!has_memfd()) return;
    // Linux has this seal since 5.1. Without it, others are trusted to map the file read-only.
    if (seals == Seals::size_and_new_writers) ::fcntl(file.get(), kAddSeals, kSealFutureWrite);
    checked(::fcntl(file.get(), kAddSeals, kSealShrink | kSealGrow | kSealSeals), "fcntl");
}

bool keeps_its_size(const Fd& file) {
    return !has_memfd() || (checked(::fcntl(file.get(), kGetSeals), "fcntl") & kSealShrink) != 0;
}

}  // namespace dapple
