// MVAPICH2 brings an allocator that has malloc, memalign, posix_memalign and free, and is older
// than aligned_alloc. Memory from that call would go to the wrong free.

#include <malloc.h>

#include "test/api/fixture.h"

namespace {

std::atomic<int> aligned_allocs = 0;

}  // namespace

extern "C" [[gnu::visibility("default")]] void* aligned_alloc(std::size_t alignment,
                                                              std::size_t size) noexcept {
    ++aligned_allocs;
    return ::memalign(alignment, size);
}

namespace dapple::test {
namespace {

TEST_CASE("the library takes no memory from aligned_alloc") {
    {
        Pair pair;
        pair.expect_traffic(pair.client, pair.server);
        pair.far.srq(8);
        ok(dat_evd_resize(pair.client.requests, 1000));
    }
    CHECK(aligned_allocs == 0);

    constexpr std::align_val_t kAlignment{128};
    void* volatile usual = ::operator new(128, kAlignment);
    ::operator delete(usual, kAlignment);
    CHECK(aligned_allocs == 1);  // so such a call would have been seen
}

}  // namespace
}  // namespace dapple::test
