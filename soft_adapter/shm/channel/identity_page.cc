#include "soft_adapter/shm/channel/identity_page.h"

#include <sys/auxv.h>

#include <bit>

#include "base/random.h"

namespace dapple::soft::shm {
namespace {

// Programs and heaps lie near the bottom of the address space or at two thirds of it, and mappings
// begin at the top, a sixth, a quarter or a third. That leaves the quarter around the middle.
std::uintptr_t random_unused_address() {
#if defined(__SANITIZE_THREAD__)
    const std::uintptr_t top = std::uintptr_t{1} << 39;  // TSan keeps the real middle
#else
    const std::uintptr_t top = std::bit_ceil(::getauxval(AT_RANDOM));  // it is on the first stack
#endif
    const std::uintptr_t address = top / 8 * 3 + random_value<std::uintptr_t>() % (top / 4);
    return address - address % Mapping::page_size();
}

}  // namespace

IdentityPage::IdentityPage(std::uint64_t identity) {
    constexpr int kAttempts = 8;
    for (int attempt = 0; attempt < kAttempts && !page_; ++attempt) {
        page_ = Mapping::uninherited_at(random_unused_address(), sizeof(IdentityWords));
    }
    if (page_) page_.as<IdentityWords>()->identity = identity;
}

}  // namespace dapple::soft::shm
