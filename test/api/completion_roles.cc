// The peers of completion_test.cc. Each exits the moment that it has what it wants.

#include <sched.h>
#include <unistd.h>

#include "test/api/peer.h"

namespace dapple::test {
namespace {

// Sends each part of a pattern, with receives posted for answers that it does not wait for.
TEST_CASE_FIXTURE(Role, "hasty sender") {
    Node node;
    const Endpoint ep = connect_to_test(node);
    const auto count = test.hear<std::size_t>();
    const auto size = test.hear<std::size_t>();
    const Region source = node.region_with(1, count * size);
    const Region answer = node.region(8);
    for (std::size_t i = 0; i < count; ++i) {
        ok(ep.receive(answer));
        ok(ep.send(source.part(i * size, size), i));
    }
    for (std::size_t i = 0; i < count; ++i) expect_success(ep.requests, i);
    _exit(0);
}

TEST_CASE_FIXTURE(Role, "hasty receiver") {
    // A device acknowledges at once. rxe does so in a kernel thread, which an exit could overtake.
    const sched_param none{};
    if (device().emulated) REQUIRE(sched_setscheduler(0, SCHED_IDLE, &none) == 0);
    Node node;
    const Endpoint ep = connect_to_test(node);
    ok(ep.receive(node.region(test.hear<std::size_t>())));
    test.tell(true);
    expect_success(ep.receives, 0);
    _exit(0);
}

}  // namespace
}  // namespace dapple::test
