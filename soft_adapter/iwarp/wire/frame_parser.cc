#include "soft_adapter/iwarp/wire/frame_parser.h"

#include <utility>

#include "soft_adapter/payload.h"

namespace dapple::soft::iwarp {

FrameParser::FrameParser(FrameSink& sink, bool checks_crc)
    : sink_(sink),
      checks_crc_(checks_crc),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(kBufferBytes)) {}

std::uint32_t FrameParser::tail_size() const noexcept { return std::min(header_.size, kTailBytes); }

std::uint32_t FrameParser::trailer_size() const noexcept {
    return tail_size() + padding_for(header_.size) + kCrcBytes;
}

std::span<const iovec> FrameParser::prepare(Vectors& vectors) noexcept {
    // At most part of a header or a trailer is left.
    if (begin_ != 0) {
        std::memmove(buffer_.get(), &buffer_[begin_], buffered());
        end_ -= std::exchange(begin_, 0);
    }

    std::size_t count = 0;
    std::uint32_t wanted = kBufferBytes - end_;
    direct_ = 0;
    if (expects_long_) {
        // Stop at the end of the next header, so that its payload too can go straight to its place.
        // Between messages a little more is read, in case the next is a short one.
        constexpr std::uint32_t kShortFrame = 256;
        wanted = stage_ == Stage::header ? kShortFrame
                                         : trailer_size() + kUntaggedHeaderBytes - buffered();
        if (stage_ == Stage::body) direct_ = body_left_;
        for_each_piece(destination_.segments, destination_.offset, direct_, [&](const auto& piece) {
            vectors[count++] = {bytes_at(piece.virtual_address), piece.segment_length};
        });
    }
    vectors[count++] = {&buffer_[end_], wanted};
    return {vectors.data(), count};
}

void FrameParser::advance(std::size_t received) noexcept {
    if (const std::uint32_t placed = std::min<std::size_t>(received, std::exchange(direct_, 0))) {
        if (checks_crc_) {
            for_each_piece(destination_.segments, destination_.offset, placed,
                           [&](const auto& piece) {
                               crc_.add({bytes_at(piece.virtual_address), piece.segment_length});
                           });
        }
        destination_.offset += placed;
        body_left_ -= placed;
        received -= placed;
    }
    end_ += received;

    stopped_ = fault_.has_value();
    while (!stopped_ && (stage_ != Stage::header || parse_header()) &&
           (stage_ != Stage::admission || admit()) && (stage_ != Stage::body || parse_body()) &&
           parse_trailer()) {
    }
}

const std::byte* FrameParser::take(std::uint32_t size) noexcept {
    const std::byte* bytes = buffer_.get() + begin_;
    begin_ += size;
    if (checks_crc_) crc_.add({bytes, size});
    return bytes;
}

bool FrameParser::fail(Fault fault) noexcept {
    fault_ = fault;
    stopped_ = true;
    return false;
}

bool FrameParser::parse_header() noexcept {
    Be16 length;
    std::uint8_t ddp = 0;
    std::uint8_t rdmap = 0;
    constexpr std::uint32_t kLeadBytes = sizeof length + sizeof ddp + sizeof rdmap;
    if (buffered() < kLeadBytes) return false;
    get(&buffer_[begin_], length, ddp, rdmap);

    const bool tagged = (ddp & kTaggedBit) != 0;
    const auto opcode = static_cast<Opcode>(rdmap & 0x0F);
    if ((ddp & 0x03) != kVersion) {
        return fail(tagged ? Fault::tagged_ddp_version : Fault::untagged_ddp_version);
    }
    if (rdmap >> 6 != kVersion) return fail(Fault::rdmap_version);
    if (opcode > Opcode::atomic_response || tagged != is_tagged(opcode)) {
        return fail(Fault::unexpected_opcode);
    }
    const std::uint32_t size = header_bytes(opcode);
    if (length.host() + kLengthBytes < size) return fail(Fault::stream_catastrophe);
    if (buffered() < size) return false;

    crc_ = {};
    const std::byte* fields = take(size) + kLeadBytes;
    header_ = {.opcode = opcode,
               .last = (ddp & kLastBit) != 0,
               .size = length.host() + kLengthBytes - size};
    WireKey key;
    if (tagged) {
        Be64 address;
        get(fields, key, address);
        header_.offset = address.host();
    } else {
        Be32 queue;
        Be32 sequence;
        Be32 offset;
        get(fields, key, queue, sequence, offset);
        if (queue.host() != queue_of(opcode)) return fail(Fault::invalid_queue);
        header_.sequence = sequence.host();
        header_.offset = offset.host();
    }
    header_.key = key.host();

    message_bytes_ += header_.size;
    expects_long_ = message_bytes_ >= kLongMessage;
    if (header_.last) message_bytes_ = 0;
    stage_ = Stage::admission;
    return true;
}

bool FrameParser::admit() noexcept {
    const auto destination = sink_.admit(header_);
    stopped_ = !destination;
    if (!destination) return false;
    destination_ = *destination;
    body_left_ = header_.size - tail_size();
    stage_ = Stage::body;
    return true;
}

bool FrameParser::parse_body() noexcept {
    const std::uint32_t size = std::min(body_left_, buffered());
    scatter(destination_.segments, destination_.offset, take(size), size);
    destination_.offset += size;
    body_left_ -= size;
    if (body_left_ != 0) return false;
    stage_ = Stage::trailer;
    return true;
}

bool FrameParser::parse_trailer() noexcept {
    if (buffered() < trailer_size()) return false;
    const std::byte* tail = take(trailer_size() - kCrcBytes);
    std::array<std::byte, kCrcBytes> expected{};
    put_crc(expected.data(), crc_.value());
    if (checks_crc_ && std::memcmp(&buffer_[begin_], expected.data(), kCrcBytes) != 0) {
        return fail(Fault::bad_crc);
    }
    begin_ += kCrcBytes;

    scatter(destination_.segments, destination_.offset, tail, tail_size());
    stage_ = Stage::header;
    stopped_ = !sink_.finish(header_);
    return !stopped_;
}

}  // namespace dapple::soft::iwarp
