#pragma once

#include <dapple/tagged.h>

#include <optional>

#include "test/api/fixture.h"

// Tagged messages, for the tests that use them.
namespace dapple::test::tags {

// On every adapter, the first goes whole and the second waits at its sender.
inline constexpr std::size_t kShort = 1000;
inline constexpr std::size_t kLong = 9000;
inline constexpr std::uint64_t kAnyTag = ~std::uint64_t{0};  // to ignore

struct Done : Completion, DAPPLE_TAG_EVENT_DATA {};

DAT_EP_ATTR attributes(DAT_COUNT depth = 64);
DAPPLE_TAG_GROUP_HANDLE make_group(const Node& node, DAT_EVD_HANDLE evd, DAT_COUNT depth = 64);

DAT_RETURN send(const Endpoint& ep, const Region& source, std::uint64_t tag, std::uint64_t id = 0,
                int flags = 0);
DAT_RETURN receive(DAPPLE_TAG_SOURCE source, const Region& sink, std::uint64_t tag,
                   std::uint64_t id = 0, std::uint64_t ignore = 0);
// Tries until there is room.
void inject(const Endpoint& ep, std::uint64_t word, std::uint64_t tag,
            Where where = Where::current());

Done done_of(const DAT_EVENT& event, Where where = Where::current());
// The next event is a tagged completion with this cookie and status.
Done expect(DAT_EVD_HANDLE evd, std::uint64_t id,
            DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS, Where where = Where::current());
// Probes until such a message has come.
DAPPLE_TAG_MESSAGE await(DAPPLE_TAG_SOURCE source, std::uint64_t tag, std::uint64_t ignore = 0,
                         Where where = Where::current());
// A checked message of that size crosses a connection.
void expect_crossing(Node& from, const Endpoint& sender, Node& to, const Endpoint& receiver,
                     std::size_t size, Where where = Where::current());

struct TaggedPair : Pair {
    TaggedPair() : Pair(attributes()) {}
};

}  // namespace dapple::test::tags
