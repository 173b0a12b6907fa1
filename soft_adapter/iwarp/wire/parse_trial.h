#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "soft_adapter/iwarp/wire/frame_parser.h"
#include "soft_adapter/iwarp/wire/mpa.h"

// Feeds a stream to the parsers in random pieces, for their test and their fuzzer.
namespace dapple::soft::iwarp::trial {

using Bytes = std::vector<std::byte>;

// SplitMix64, so that a seed means the same with every standard library.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : state_(seed) {}

    std::uint64_t next() {
        std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
        return mixed ^ mixed >> 31;
    }
    std::uint32_t below(std::size_t bound) { return next() % bound; }
    bool one_in(std::uint32_t odds) { return below(odds) == 0; }

    Bytes bytes(std::size_t size) {
        Bytes result(size);
        for (std::size_t at = 0; at < size; at += sizeof state_) {
            const std::uint64_t word = next();
            std::memcpy(&result[at], &word, std::min(sizeof word, size - at));
        }
        return result;
    }

private:
    std::uint64_t state_;
};

// How a stream is cut into reads. Seed 0 fills every read, and never stops the parser.
struct Cutting {
    std::uint64_t seed = 0;
    std::uint32_t longest_read = UINT32_MAX;
};

struct Frame {
    Header header;
    Bytes payload;  // zeros where nothing was placed

    bool operator==(const Frame&) const = default;
};

struct Outcome {
    std::vector<Frame> frames;
    std::optional<Frame> unfinished;
    std::optional<Fault> fault;
    bool between_frames = false;

    bool operator==(const Outcome&) const = default;
};

// Pads the frame that starts at `start` and ends the stream, and adds its CRC.
inline void seal(Bytes& stream, std::size_t start) {
    while (padding_for(stream.size() - start) != 0) stream.emplace_back();
    Crc32c crc;
    crc.add(std::span(stream).subspan(start));
    std::array<std::byte, kCrcBytes> field{};
    put_crc(field.data(), crc.value());
    for (const std::byte byte : field) stream.push_back(byte);
}

class FrameTrial final : FrameSink {
public:
    FrameTrial(std::span<const std::byte> stream, bool crc, Cutting cutting)
        : cutting_(cutting), dice_(cutting.seed) {
        FrameParser<> parser(*this, crc);
        while (!parser.fault() && (parser.is_stopped() || !stream.empty())) {
            FrameParser<>::Vectors vectors;
            parser.advance(parser.is_stopped() ? 0 : read(stream, parser.prepare(vectors)));
        }
        if (admitted_) outcome.unfinished = collect(*admitted_);
        outcome.fault = parser.fault();
        outcome.between_frames = !parser.fault() && parser.is_between_frames();
    }

    Outcome outcome;
    std::size_t read_in_place = 0;  // bytes that never passed through the parser's buffer

private:
    bool stops() { return cutting_.seed != 0 && dice_.one_in(8); }

    std::size_t read(std::span<const std::byte>& stream, std::span<const iovec> vectors) {
        const std::size_t most =
            cutting_.seed == 0 ? stream.size() : 1 + dice_.below(cutting_.longest_read);
        std::size_t total = 0;
        for (const iovec& vector : vectors) {
            const std::size_t size = std::min({vector.iov_len, stream.size(), most - total});
            std::copy_n(stream.begin(), size, static_cast<std::byte*>(vector.iov_base));
            stream = stream.subspan(size);
            total += size;
            if (&vector != &vectors.back()) read_in_place += size;
        }
        if (total == 0) std::abort();  // a real read of nothing would pass for the stream's end
        return total;
    }

    // Each segment is an allocation of its own, so that ASan sees any overrun.
    std::optional<Destination> admit(const Header& header) noexcept override {
        if (admitted_) std::abort();
        if (stops()) return std::nullopt;
        admitted_ = header;
        offset_ = dice_.below(20);
        pieces_.resize(1 + dice_.below(dice_.one_in(8) ? FrameParser<>::kMostVectors - 1 : 3));
        segments_.clear();
        std::uint32_t left = offset_ + header.size;
        for (Bytes& piece : pieces_) {
            const std::uint32_t size = &piece == &pieces_.back() ? left : dice_.below(left / 2 + 1);
            piece = Bytes(size);
            segments_.push_back({reinterpret_cast<std::uint64_t>(piece.data()), size});
            left -= size;
        }
        return Destination{segments_, offset_};
    }

    bool finish(const Header& header) noexcept override {
        if (admitted_ != header) std::abort();
        admitted_.reset();
        outcome.frames.push_back(collect(header));
        return !stops();
    }

    Frame collect(const Header& header) const {
        Bytes all;
        for (const Bytes& piece : pieces_) all.insert(all.end(), piece.begin(), piece.end());
        const auto payload = all.begin() + offset_;
        if (std::count(all.begin(), payload, std::byte{0}) != offset_) std::abort();
        return {header, {payload, all.end()}};
    }

    Cutting cutting_;
    Dice dice_;
    std::optional<Header> admitted_;
    std::uint32_t offset_ = 0;
    std::vector<Bytes> pieces_;
    std::vector<adapter::Segment> segments_;
};

struct MpaOutcome {
    MpaReader::Status status = MpaReader::Status::incomplete;
    // These two only if it is complete.
    std::size_t taken = 0;
    Bytes encoded_again;

    bool operator==(const MpaOutcome&) const = default;
};

inline MpaOutcome read_mpa(std::span<const std::byte> stream, MpaMessage::Kind kind,
                           Cutting cutting) {
    Dice dice(cutting.seed);
    MpaReader reader(kind);
    MpaReader::Status status = MpaReader::Status::incomplete;
    std::size_t taken = 0;
    while (status == MpaReader::Status::incomplete && taken != stream.size()) {
        std::size_t size = std::min(reader.space().size(), stream.size() - taken);
        if (size == 0) std::abort();
        if (cutting.seed != 0)
            size = std::min<std::size_t>(size, 1 + dice.below(cutting.longest_read));
        std::memcpy(reader.space().data(), &stream[taken], size);
        taken += size;
        status = reader.advance(size);
    }
    if (status != MpaReader::Status::complete) return {status};
    const MpaMessage::Encoded encoded = reader.message().encode();
    return {status, taken, {encoded.bytes().begin(), encoded.bytes().end()}};
}

}  // namespace dapple::soft::iwarp::trial
