// The other ranks of the tests in this folder.

#include <cstdlib>

#include "test/api/peer.h"
#include "test/mpi/all_to_all.h"
#include "test/mpi/eager_ring.h"

namespace dapple::test {
namespace {

TEST_CASE_FIXTURE(Role, "rank") { take_part_in_all_to_all(test); }

TEST_CASE_FIXTURE(Role, "eager echo") {
    Node node;
    EagerRing ring(node, connect_to_test(node));
    test.tell(ring.inbox());
    ring.aim_at(test.hear<DAT_RMR_TRIPLET>());
    for (unsigned count = test.hear<unsigned>(), i = 0; i < count; ++i) {
        ring.send(~i, ring.receive(i));
    }
    test.hear<bool>();
}

// Sends, sees the sends complete, and exits with everything open.
TEST_CASE_FIXTURE(Role, "last words") {
    Node node;
    const Endpoint ep = connect_to_test(node);
    const auto count = test.hear<unsigned>();
    const auto size = test.hear<std::size_t>();
    const Region source = node.region(count * size);
    for (unsigned i = 0; i < count; ++i) source.part(i * size, size).fill(i);
    for (unsigned i = 0; i < count; ++i) ok(ep.send(source.part(i * size, size), i));
    for (unsigned i = 0; i < count; ++i) expect_success(ep.requests, i);
    std::exit(0);
}

TEST_CASE_FIXTURE(Role, "sleeper") {
    const Node node;
    connect_to_test(node);
    test.hear<bool>();
}

}  // namespace
}  // namespace dapple::test
