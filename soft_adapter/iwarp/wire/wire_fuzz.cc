// A libFuzzer target: scripts/fuzz //soft_adapter/iwarp/wire:wire_fuzz SECONDS
//
// An input is a byte of options, a byte that seeds the cutting, and a stream.

#include "soft_adapter/iwarp/wire/ack.h"
#include "soft_adapter/iwarp/wire/parse_trial.h"

namespace dapple::soft::iwarp::trial {
namespace {

constexpr std::uint8_t kChecksCrc = 1;
constexpr std::uint8_t kOnlyHeaders = 2;

void require(bool condition) {
    if (!condition) std::abort();
}

// Gives each header a payload and a CRC, so that a short input reaches long and sound messages.
Bytes flesh_out(std::span<const std::byte> headers) {
    constexpr std::size_t kEnough = 100'000;
    Bytes stream;
    Dice dice(1);
    for (; headers.size() >= kUntaggedHeaderBytes && stream.size() < kEnough;
         headers = headers.subspan(kUntaggedHeaderBytes)) {
        Be16 length;
        get(headers.data(), length);
        Bytes frame = dice.bytes(kLengthBytes + length.host());
        std::copy_n(headers.begin(), std::min<std::size_t>(frame.size(), kUntaggedHeaderBytes),
                    frame.begin());
        seal(frame, 0);
        stream.insert(stream.end(), frame.begin(), frame.end());
    }
    return stream;
}

void check_frames(std::span<const std::byte> stream, bool crc, std::uint64_t seed) {
    const Outcome whole = FrameTrial(stream, crc, {}).outcome;
    const auto longest_read = static_cast<std::uint32_t>(1 + stream.size() / (1 + seed % 64));
    require(FrameTrial(stream, crc, {seed, longest_read}).outcome == whole);

    std::size_t used = 0;
    for (const Frame& frame : whole.frames) {
        require(used + frame_bytes(frame.header) <= stream.size());
        const auto sent =
            stream.subspan(used + header_bytes(frame.header.opcode), frame.header.size);
        require(frame.payload == Bytes(sent.begin(), sent.end()));
        if (const auto ack = Ack::decode(frame.header)) {
            require(frame.payload.empty() && Ack::decode(ack->encode()) == ack);
        }
        used += frame_bytes(frame.header);
    }
    require(whole.between_frames == (used == stream.size()));
}

void check_handshake(std::span<const std::byte> stream, MpaMessage::Kind kind, std::uint64_t seed) {
    const MpaOutcome whole = read_mpa(stream, kind, {});
    require(read_mpa(stream, kind, {seed, 24}) == whole);
    if (whole.status == MpaReader::Status::complete) {
        require(read_mpa(whole.encoded_again, kind, {}) == whole);
    }
}

void check(std::span<const std::byte> input) {
    if (input.size() < 2) return;
    const auto options = std::to_integer<std::uint8_t>(input[0]);
    const std::uint64_t seed = 1 + std::to_integer<std::uint64_t>(input[1]);
    const auto stream = input.subspan(2);
    const bool crc = (options & kChecksCrc) != 0;
    if ((options & kOnlyHeaders) != 0) {
        check_frames(flesh_out(stream), crc, seed);
        return;
    }
    check_frames(stream, crc, seed);
    check_handshake(stream, MpaMessage::Kind::request, seed);
    check_handshake(stream, MpaMessage::Kind::reply, seed);
}

}  // namespace
}  // namespace dapple::soft::iwarp::trial

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
    dapple::soft::iwarp::trial::check({data, size});
    return 0;
}
