#include "dapl/tagged/handshake.h"

#include <dapple/tagged.h>

#include <array>
#include <cstring>
#include <initializer_list>

#include "base/byte_order.h"

namespace dapple::tagged {
namespace {

using Word = BigEndian<std::uint64_t>;

// The last word of each part.
constexpr std::uint64_t kOfferMark = 0xDA'54'41'47'9C'E3'5B'01;
constexpr std::uint64_t kAnswerMark = 0xDA'54'41'47'9C'E3'5B'02;
constexpr std::uint64_t kGreetingMark = 0xDA'54'41'47'9C'E3'5B'03;

static_assert(DAPPLE_TAG_CONNECT_BYTES == sizeof(Word));
static_assert(DAPPLE_TAG_ACCEPT_BYTES == 2 * sizeof(Word));

std::vector<std::byte> followed_by(PrivateData data, std::initializer_list<std::uint64_t> words) {
    std::vector<std::byte> bytes(data.begin(), data.end());
    for (const std::uint64_t word : words) {
        const auto sent = std::bit_cast<std::array<std::byte, sizeof word>>(Word(word));
        bytes.insert(bytes.end(), sent.begin(), sent.end());
    }
    return bytes;
}

template <std::size_t kWords>
struct Part {
    PrivateData before;
    std::array<Word, kWords> words;
};

template <std::size_t kWords>
std::optional<Part<kWords>> find_part(PrivateData data, std::uint64_t mark) noexcept {
    while (!data.empty() && data.back() == std::byte{}) data = data.first(data.size() - 1);
    Part<kWords> part{};
    if (data.size() < sizeof part.words) return std::nullopt;
    part.before = data.first(data.size() - sizeof part.words);
    std::memcpy(part.words.data(), data.data() + part.before.size(), sizeof part.words);
    if (part.words.back().host() != mark) return std::nullopt;
    return part;
}

}  // namespace

std::vector<std::byte> with_offer(PrivateData data) { return followed_by(data, {kOfferMark}); }

std::optional<PrivateData> find_offer(PrivateData data) noexcept {
    const auto part = find_part<1>(data, kOfferMark);
    if (!part) return std::nullopt;
    return part->before;
}

std::vector<std::byte> encode(const Answer& answer) {
    return followed_by(answer.data, {static_cast<std::uint64_t>(answer.token), kAnswerMark});
}

std::optional<Answer> find_answer(PrivateData data) noexcept {
    const auto part = find_part<2>(data, kAnswerMark);
    if (!part) return std::nullopt;
    return Answer{part->before, Token{part->words[0].host()}};
}

std::vector<std::byte> encode(const Greeting& greeting) {
    const Terms& terms = greeting.terms;
    return followed_by({},
                       {static_cast<std::uint64_t>(greeting.token),
                        static_cast<std::uint64_t>(greeting.lane) << 32 | terms.room,
                        std::uint64_t{terms.buffers} << 32 | terms.buffer_bytes, kGreetingMark});
}

// Whatever comes before it is for later versions.
std::optional<Greeting> find_greeting(PrivateData data) noexcept {
    const auto part = find_part<4>(data, kGreetingMark);
    if (!part) return std::nullopt;
    const auto high = [](Word word) { return static_cast<std::uint32_t>(word.host() >> 32); };
    const auto low = [](Word word) { return static_cast<std::uint32_t>(word.host()); };
    const auto [token, lane_and_room, buffers, mark] = part->words;
    const Terms terms{high(buffers), low(buffers), low(lane_and_room)};
    if (high(lane_and_room) > static_cast<unsigned>(LaneName::bulk) || !terms.can_work()) {
        return std::nullopt;
    }
    return Greeting{Token{token.host()}, static_cast<LaneName>(high(lane_and_room)), terms};
}

}  // namespace dapple::tagged
