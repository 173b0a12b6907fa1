// The first byte of an input is the size of the pieces in which the rest arrives.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "verbs_adapter/socket_cm/messages.h"

namespace dapple::verbs::socket_cm {
namespace {

void require(bool condition) {
    if (!condition) std::abort();
}

// Takes the next message off the front of `stream`.
std::optional<Message> next(Parser& parser, std::span<const std::byte>& stream, std::size_t piece) {
    while (!stream.empty()) {
        const std::span<std::byte> room = parser.room();
        require(!room.empty());
        const std::size_t count = std::min({room.size(), stream.size(), piece});
        std::ranges::copy(stream.first(count), room.begin());
        stream = stream.subspan(count);
        const Parser::Progress progress = parser.advance(count);
        if (progress == Parser::Progress::whole) return parser.take();
        if (progress == Parser::Progress::malformed) break;
    }
    return std::nullopt;
}

void check(Message message, std::size_t piece) {
    require(message.data.size() <= kMostPrivateBytes);
    if (message.kind == Kind::request || message.kind == Kind::reply) {
        require(message.sender.mtu <= 5 && message.sender.queue < 1U << 24);
        // We write version 9, which must name an MTU.
        if (message.sender.mtu == 0) message.sender.mtu = 1;
    }
    const std::vector<std::byte> bytes = encode(message, SocketAddress::loopback());
    std::span<const std::byte> stream(bytes);
    Parser parser;
    require(next(parser, stream, piece) == message && stream.empty());
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* input, std::size_t size) {
    if (size == 0) return 0;
    const std::size_t piece = input[0] + 1;
    auto stream = std::as_bytes(std::span(input + 1, size - 1));
    Parser parser;
    while (const auto message = next(parser, stream, piece)) check(*message, piece);
    return 0;
}

}  // namespace dapple::verbs::socket_cm
