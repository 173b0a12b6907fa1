// The parsers, on seeded random streams. DAT_TEST_SEED picks other streams.

#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include <doctest/doctest.h>

#include "soft_adapter/iwarp/wire/ack.h"
#include "soft_adapter/iwarp/wire/parse_trial.h"

namespace dapple::soft::iwarp::trial {
namespace {

template <typename Body>
void for_seeds(unsigned count, const Body& body) {
    const char* chosen = std::getenv("DAT_TEST_SEED");
    const std::uint64_t first = chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : 1;
    for (std::uint64_t seed = first; seed != first + count; ++seed) {
        INFO("DAT_TEST_SEED=", seed);
        Dice dice(seed);
        body(dice);
    }
}

std::array<Cutting, 4> cuttings(Dice& dice) {
    return {{{}, {dice.next(), 40}, {dice.next(), 3000}, {dice.next(), 100'000}}};
}

struct Sample {
    void add(Dice& dice, Opcode opcode, std::uint32_t size, bool last) {
        const bool tagged = is_tagged(opcode);
        const Header header{.opcode = opcode,
                            .last = last,
                            .size = size,
                            .key = RemoteKey{dice.below(UINT32_MAX)},
                            .sequence = tagged ? 0 : dice.below(UINT32_MAX),
                            .offset = tagged ? dice.next() : dice.below(UINT32_MAX)};
        frames.push_back({header, dice.bytes(size)});
        const std::size_t start = stream.size();
        stream.resize(start + header_bytes(opcode));
        encode(header, &stream[start]);
        stream.insert(stream.end(), frames.back().payload.begin(), frames.back().payload.end());
        seal(stream, start);
    }

    Bytes stream;
    std::vector<Frame> frames;
};

// Twelve messages. One in six is long, and may end in a frame of any length.
Sample random_sample(Dice& dice) {
    Sample sample;
    for (int message = 0; message < 12; ++message) {
        const auto opcode = static_cast<Opcode>(dice.below(12));
        const std::uint32_t most = UINT16_MAX + kLengthBytes - header_bytes(opcode);
        for (std::uint32_t more = dice.one_in(6) ? 1 + dice.below(2) : 0; more != 0; --more) {
            sample.add(dice, opcode, dice.one_in(4) ? most : dice.below(most), false);
        }
        sample.add(dice, opcode, dice.below(dice.one_in(2) ? 20 : 2000), true);
    }
    return sample;
}

TEST_CASE("frames: a sound stream gives its frames however it is cut") {
    for_seeds(60, [](Dice& dice) {
        const Sample sample = random_sample(dice);
        const Outcome wanted{.frames = sample.frames, .between_frames = true};
        for (const Cutting cutting : cuttings(dice)) {
            CHECK(FrameTrial(sample.stream, dice.one_in(2), cutting).outcome == wanted);
        }
    });
}

TEST_CASE("frames: a byte at a time is no different") {
    for_seeds(3, [](Dice& dice) {
        const Sample sample = random_sample(dice);
        CHECK(FrameTrial(sample.stream, true, {1, 1}).outcome.frames == sample.frames);
    });
}

TEST_CASE("frames: a damaged or truncated stream gives the same result however it is cut") {
    for_seeds(60, [](Dice& dice) {
        Sample sample = random_sample(dice);
        const std::size_t victim = dice.below(sample.frames.size());
        std::size_t at = 0;
        for (std::size_t i = 0; i < victim; ++i) at += frame_bytes(sample.frames[i].header);
        at += 1 + dice.below(dice.one_in(2) ? 11 : frame_bytes(sample.frames[victim].header) - 1);
        if (dice.one_in(4)) {
            sample.stream.resize(at);
        } else {
            sample.stream[at] ^= std::byte{1} << dice.below(8);
        }
        sample.frames.resize(victim);

        for (const bool crc : {false, true}) {
            const Outcome whole = FrameTrial(sample.stream, crc, {}).outcome;
            for (const Cutting cutting : cuttings(dice)) {
                CHECK(FrameTrial(sample.stream, crc, cutting).outcome == whole);
            }
            if (!crc) continue;
            CHECK(whole.frames == sample.frames);
            CHECK_FALSE(whole.between_frames);
        }
    });
}

TEST_CASE("frames: the last 8 bytes wait for the CRC") {
    for (const std::uint32_t size : {8, 9, 1000, 60'000}) {
        Dice dice(size);
        Sample sample;
        sample.add(dice, Opcode::write, size, true);
        sample.stream.back() ^= std::byte{1};
        std::fill_n(sample.frames[0].payload.rbegin(), 8, std::byte{0});
        const Outcome wanted{.unfinished = sample.frames[0], .fault = Fault::bad_crc};
        for (const Cutting cutting : cuttings(dice)) {
            CHECK(FrameTrial(sample.stream, true, cutting).outcome == wanted);
        }
    }
}

TEST_CASE("frames: all but the start of a long message is read straight into its place") {
    Dice dice(1);
    Sample sample;
    for (int i = 0; i < 32; ++i) sample.add(dice, Opcode::write, 64'000, i == 31);
    CHECK(FrameTrial(sample.stream, true, {}).read_in_place > 31 * 64'000);
}

MpaMessage random_message(Dice& dice) {
    MpaMessage message{.kind = static_cast<MpaMessage::Kind>(dice.one_in(2)),
                       .revision = static_cast<std::uint8_t>(1 + dice.below(2)),
                       .markers = dice.one_in(2),
                       .crc = dice.one_in(2),
                       .rejected = dice.one_in(2)};
    message.enhanced = message.revision == 2 && !dice.one_in(4);
    if (message.enhanced) {
        message.reads_in = dice.below(0x4000);
        message.reads_out = dice.below(0x4000);
        message.ready = {dice.one_in(2), dice.one_in(2), dice.one_in(2)};
    }
    const std::uint32_t most = message.enhanced ? kMostPrivateData : kMostMpaData;
    message.append_data(dice.bytes(dice.one_in(8) ? most : dice.below(dice.one_in(2) ? 6 : most)));
    return message;
}

TEST_CASE("MPA: a message is read the same however it is cut, and nothing behind it is taken") {
    for_seeds(500, [](Dice& dice) {
        const MpaMessage message = random_message(dice);
        const MpaMessage::Encoded encoded = message.encode();
        const Bytes sent(encoded.bytes().begin(), encoded.bytes().end());
        Bytes stream = dice.bytes(sent.size() + 30);
        std::ranges::copy(sent, stream.begin());
        const MpaOutcome wanted{MpaReader::Status::complete, sent.size(), sent};
        for (const Cutting cutting : {Cutting{}, Cutting{1, 1}, Cutting{dice.next(), 30}}) {
            CHECK(read_mpa(stream, message.kind, cutting) == wanted);
        }
        CHECK(read_mpa(std::span(sent).first(dice.below(sent.size())), message.kind, {}).status ==
              MpaReader::Status::incomplete);

        stream[dice.below(MpaMessage::kHeaderBytes)] ^= std::byte{1} << dice.below(8);
        CHECK(read_mpa(stream, message.kind, {dice.next(), 7}) ==
              read_mpa(stream, message.kind, {}));
    });
}

std::uint32_t crc_of(std::span<const std::byte> bytes) {
    Crc32c crc;
    crc.add(bytes);
    return crc.value();
}

TEST_CASE("CRC32c: the examples of RFC 3720, in the order of the wire") {
    const auto on_wire = [](unsigned first, int step) {
        std::array<std::byte, 32> bytes{};
        for (int i = 0; i < 32; ++i) bytes[i] = static_cast<std::byte>(first + i * step);
        put_crc(bytes.data(), crc_of(bytes));
        Be32 word;
        get(bytes.data(), word);
        return word.host();
    };
    CHECK(on_wire(0x00, 0) == 0xAA36918A);
    CHECK(on_wire(0xFF, 0) == 0x43ABA862);
    CHECK(on_wire(0x00, 1) == 0x4E79DD46);
    CHECK(on_wire(0x1F, -1) == 0x5CDB3F11);
}

TEST_CASE("an ack's counts survive the wire, and their wrapping") {
    for_seeds(500, [](Dice& dice) {
        // Just short of a wrap, half of the time.
        const std::uint64_t earlier = dice.next() >> 8 | (dice.one_in(2) ? Ack::kCountMask - 9 : 0);
        const std::uint64_t messages = earlier + dice.below(1 << 22);
        const std::uint64_t credits = earlier + dice.below(20);
        const Ack sent{static_cast<std::uint32_t>(messages), static_cast<std::uint32_t>(credits),
                       dice.one_in(2), dice.one_in(2), dice.one_in(2)};
        const Ack heard = Ack::decode(sent.encode()).value_or(Ack{});
        CHECK(Ack::widen(heard.messages, earlier) == messages);
        CHECK(Ack::widen(heard.credits, earlier) == credits);
        CHECK(heard == Ack{heard.messages, heard.credits, sent.wants_acks, sent.wants_credit,
                           sent.lacks_receive});

        Header with_payload = sent.encode();
        with_payload.size = 1 + dice.below(100);
        CHECK_FALSE(Ack::decode(with_payload));
    });
}

TEST_CASE("CRC32c: the instruction agrees with the table, at any length, alignment and split") {
    for_seeds(500, [](Dice& dice) {
        const Bytes storage = dice.bytes(8 + dice.below(dice.one_in(10) ? 70'000 : 100));
        const auto bytes = std::span(storage).subspan(dice.below(9));
        const std::size_t split = dice.below(bytes.size() + 1);
        Crc32c by_table;
        by_table.add_by_table(bytes);
        Crc32c in_pieces;
        in_pieces.add(bytes.first(split));
        in_pieces.add(bytes.subspan(split));
        CHECK(in_pieces.value() == by_table.value());
    });
}

}  // namespace
}  // namespace dapple::soft::iwarp::trial
