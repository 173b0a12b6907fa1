#include "verbs_adapter/socket_cm/messages.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace dapple::verbs::socket_cm {
namespace {

using Bytes = std::vector<std::byte>;
using Progress = Parser::Progress;

// Where these are in a header.
constexpr std::size_t kVersionAt = 1;
constexpr std::size_t kKindAt = 3;
constexpr std::size_t kDataBytesAt = 17;
constexpr std::size_t kMtuAt = 32;
constexpr std::size_t kQueueAt = 40;
constexpr std::size_t kQueueTypeAt = 63;

Message sample(Kind kind) {
    return {kind,
            {.queue = 0x123456, .lid = 0x789a, .gid = {0xfe, 0x80}, .mtu = 3, .reads_in = 4},
            {std::byte{'a'}, std::byte{'b'}, std::byte{'c'}}};
}

Bytes encoded(const Message& message) { return encode(message, SocketAddress::loopback()); }

// Removes what the parser takes from `stream`.
Progress feed(Parser& parser, Bytes& stream, std::size_t piece = SIZE_MAX) {
    Progress progress = Progress::partial;
    while (progress == Progress::partial && !stream.empty()) {
        const std::span<std::byte> room = parser.room();
        const std::ptrdiff_t count = std::min({room.size(), stream.size(), piece});
        std::copy_n(stream.begin(), count, room.begin());
        stream.erase(stream.begin(), stream.begin() + count);
        progress = parser.advance(count);
    }
    return progress;
}

TEST_CASE("messages come out one at a time, however they are cut up") {
    for (const std::size_t piece : {1, 3, 1000}) {
        const Message sent[] = {sample(Kind::reply), {Kind::ready}, {Kind::goodbye}};
        Bytes stream;
        for (const Message& each : sent) std::ranges::copy(encoded(each), back_inserter(stream));
        Parser parser;
        for (const Message& each : sent) {
            REQUIRE(feed(parser, stream, piece) == Progress::whole);
            CHECK(parser.take() == each);
        }
        CHECK(stream.empty());
    }
}

TEST_CASE("the two stray bytes of OFA DAPL's second try are skipped") {
    Bytes stream = encoded(sample(Kind::request));
    stream.insert(stream.begin() + kHeaderBytes, {std::byte{'a'}, std::byte{'b'}});
    Parser parser;
    REQUIRE(feed(parser, stream) == Progress::whole);
    CHECK(parser.take() == sample(Kind::request));
}

TEST_CASE("version 8 tells no MTU") {
    Bytes stream = encoded(sample(Kind::request));
    stream[kVersionAt] = std::byte{8};
    Parser parser;
    REQUIRE(feed(parser, stream) == Progress::whole);
    CHECK(parser.take().sender.mtu == 0);
}

TEST_CASE("a field that is out of range makes a message malformed") {
    const std::pair<std::size_t, std::uint8_t> faults[] = {
        {kVersionAt, 7}, {kKindAt, 0}, {kKindAt, 6},  {kDataBytesAt, 69}, {kDataBytesAt, 2},
        {kMtuAt, 0},     {kMtuAt, 6},  {kQueueAt, 1}, {kQueueTypeAt, 3}};
    for (const auto& fault : faults) {
        INFO("at ", fault.first);
        Bytes stream = encoded(sample(Kind::request));
        stream[fault.first] = std::byte{fault.second};
        Parser parser;
        CHECK(feed(parser, stream) == Progress::malformed);
    }
}

}  // namespace
}  // namespace dapple::verbs::socket_cm
