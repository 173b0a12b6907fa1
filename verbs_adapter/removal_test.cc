// It removes the guest's device, so it runs there and nowhere else, and nothing can follow it.
#include <unistd.h>

#include <cstdlib>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

// A software driver tells its users nothing. It takes the device node away, and waits for them.
TEST_CASE_FIXTURE(Pair,
                  "a device that is being removed opens no more, and its open IAs end in order") {
    REQUIRE_MESSAGE(::access("/run/guest-command", F_OK) == 0, "this test runs only in the guest");
    ok(server.receive(far.region(8), 1));
    // NOLINTNEXTLINE(bugprone-command-processor)
    REQUIRE(std::system("rdma link delete rxe0 >/dev/null 2>&1 &") == 0);
    REQUIRE(eventually([] { return ::access("/dev/infiniband/uverbs0", F_OK) != 0; }));

    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    fails(dat_ia_open(device().name, 8, &async, &ia), DAT_INSUFFICIENT_RESOURCES);

    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    server.expect_end();
    expect_flush(server.receives, 1);
    ok(near.close(DAT_CLOSE_ABRUPT_FLAG));
    ok(far.close(DAT_CLOSE_ABRUPT_FLAG));
}

}  // namespace
}  // namespace dapple::test
