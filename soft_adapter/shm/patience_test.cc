#include "soft_adapter/shm/patience.h"

#include <doctest/doctest.h>

namespace dapple::soft::shm {
namespace {

// Returns how many requests are then copied with no wait.
unsigned recall(PollingRecord& record, std::uint32_t requests = 1) {
    record.note_recall(requests);
    unsigned copies = 0;
    for (; record.is_in_doubt(); ++copies) record.note_direct_copy();
    return copies;
}

TEST_CASE("doubt doubles with each recall in a row, and starts over when the peer takes a frame") {
    PollingRecord record;
    CHECK_FALSE(record.is_in_doubt());
    for (const unsigned copies : {1, 3, 7, 15, 31, 63, 64, 64}) CHECK(recall(record) == copies);
    record.note_taken();
    CHECK(recall(record) == 1);
}

TEST_CASE("all the requests that were recalled are copied") {
    PollingRecord record;
    CHECK(recall(record, 200) == 200);
}

TEST_CASE("a peer is reliable after 64 requests in a row, until its spell of polling ends") {
    PollingRecord record;
    const auto take = [&record](int requests) {
        while (requests-- > 0) record.note_taken();
        return record.is_reliable_in(1);
    };
    CHECK_FALSE(take(0));
    CHECK_FALSE(take(63));
    record.note_neglect();
    CHECK_FALSE(take(63));
    CHECK(take(1));
    CHECK_FALSE(record.is_reliable_in(2));
}

}  // namespace
}  // namespace dapple::soft::shm
