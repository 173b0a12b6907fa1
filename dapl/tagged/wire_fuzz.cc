// An input is a greeting and then packets, each after a byte that gives its size. Every piece also
// stands for the private data of a call and of an answer.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "dapl/tagged/flow.h"
#include "dapl/tagged/handshake.h"
#include "dapl/tagged/wire.h"

namespace dapple::tagged {
namespace {

void require(bool condition) {
    if (!condition) std::abort();
}

// A copy, so that ASan knows where it ends.
std::vector<std::byte> next_piece(Bytes& input) {
    if (input.empty()) return {};
    const auto size = std::min(std::to_integer<std::size_t>(input[0]), input.size() - 1);
    const Bytes piece = input.subspan(1, size);
    input = input.subspan(1 + size);
    return {piece.begin(), piece.end()};
}

Bytes unpadded(Bytes data) {
    while (!data.empty() && data.back() == std::byte{}) data = data.first(data.size() - 1);
    return data;
}

void check_private_data(Bytes data) {
    const auto offer = find_offer(data);
    const auto answer = find_answer(data);
    const auto greeting = find_greeting(data);
    require(int{offer.has_value()} + answer.has_value() + greeting.has_value() <= 1);
    if (offer) require(std::ranges::equal(with_offer(*offer), unpadded(data)));
    if (answer) require(std::ranges::equal(encode(*answer), unpadded(data)));
    if (greeting) {
        const std::vector<std::byte> again = encode(*greeting);
        require(std::ranges::equal(again, unpadded(data).last(again.size())));
    }
    // Whatever a program's own data looks like, it comes through.
    const std::vector<std::byte> offered = with_offer(data);
    const auto own = find_offer(offered);
    require(own && std::ranges::equal(*own, data));
}

std::vector<std::byte> bytes_of(const Packet& packet) {
    const adapter::MessageHead head = encode(packet.header);
    const Bytes header = std::as_bytes(std::span(head.words)).first(head.size);
    std::vector<std::byte> bytes(header.begin(), header.end());
    bytes.insert(bytes.end(), packet.payload.begin(), packet.payload.end());
    return bytes;
}

std::optional<Header> check_packet(Bytes bytes) {
    Packet packet{};
    Packet plain{};
    const bool is_valid = decode(bytes, packet);
    const Header& header = packet.header;
    if (is_valid) require(std::ranges::equal(bytes_of(packet), bytes));
    require(decode_plain(bytes, plain) ==
            (is_valid && header.type == Type::eager && !header.has_data && header.number == 0));
    if (decode_plain(bytes, plain)) require(std::ranges::equal(bytes_of(plain), bytes));
    return is_valid ? std::optional(header) : std::nullopt;
}

// No packet may let us send more than the peer's terms allow, or make us hold more than our own do.
class Accounts {
public:
    explicit Accounts(const Terms& terms) : terms_(terms), flow_(terms) { flow_.open(terms); }

    void take(const Header& header) {
        if (header.type == Type::credit && flow_.take_credit(header)) {
            require(header.number <= buffers_spent_ && header.length <= room_spent_);
            buffers_spent_ -= header.number;
            room_spent_ -= header.length;
        }
        const std::uint32_t cost = Terms::cost_of(header.type == Type::eager ? header.length : 0);
        if (flow_.hold(cost)) held_ += cost;
        if (flow_.allows(cost)) {
            flow_.spend(cost);
            ++buffers_spent_;
            room_spent_ += cost;
        }
        require(held_ <= terms_.room && room_spent_ <= terms_.room &&
                buffers_spent_ < terms_.buffers);
    }

private:
    Terms terms_;
    Flow flow_;
    std::uint64_t held_ = 0;
    std::uint64_t buffers_spent_ = 0;
    std::uint64_t room_spent_ = 0;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    Bytes input = std::as_bytes(std::span(data, size));
    std::optional<Accounts> accounts;
    while (!input.empty()) {
        const std::vector<std::byte> piece = next_piece(input);
        check_private_data(piece);
        if (const auto greeting = find_greeting(piece)) accounts.emplace(greeting->terms);
        const auto header = check_packet(piece);
        if (header && accounts) accounts->take(*header);
    }
    return 0;
}

}  // namespace dapple::tagged
