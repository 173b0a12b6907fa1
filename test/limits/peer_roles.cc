// The other end of load_test's connections.

#include "test/api/peer.h"
#include "test/limits/usage.h"

namespace dapple::test {
namespace {

// Connects in bursts, with no pause inside one, and then sends each connection's number over it.
TEST_CASE_FIXTURE(Role, "crowd") {
    allow_all_descriptors();
    Node node;
    const auto listener = test.hear<Listener>();
    const auto count = test.hear<std::size_t>();
    const auto burst = test.hear<std::size_t>();
    const DAT_EVD_HANDLE events =
        node.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, static_cast<DAT_COUNT>(count));

    std::vector<Endpoint> endpoints;
    while (endpoints.size() < count) {
        const std::size_t size = std::min(burst, count - endpoints.size());
        for (std::size_t i = 0; i < size; ++i) {
            std::size_t number = endpoints.size();
            ok(endpoints.emplace_back(node.endpoint_on(events))
                   .connect(listener, sizeof number, &number));
        }
        test.tell(size);
        for (std::size_t i = 0; i < size; ++i)
            expect_event(events, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    const Region words = node.region(8 * count);
    for (std::size_t i = 0; i < count; ++i) {
        words.part(8 * i, 8).set_word(i + 1);
        ok(endpoints[i].send(words.part(8 * i, 8), i, DAT_COMPLETION_SUPPRESS_FLAG));
    }
    test.hear<bool>();
}

}  // namespace
}  // namespace dapple::test
