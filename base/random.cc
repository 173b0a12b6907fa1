#include "base/random.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/fd.h"

namespace dapple {

void fill_randomly(std::span<std::byte> bytes) {
    // The call needs no descriptor and no /dev, but came only with Linux 3.17.
    if (::syscall(__NR_getrandom, bytes.data(), bytes.size(), 0) >= 0) return;
    const Fd source(checked(::open("/dev/urandom", O_RDONLY | O_CLOEXEC), "/dev/urandom"));
    checked(::read(source.get(), bytes.data(), bytes.size()), "/dev/urandom");
}

}  // namespace dapple
