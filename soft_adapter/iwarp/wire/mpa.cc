#include "soft_adapter/iwarp/wire/mpa.h"

#include <algorithm>
#include <string_view>

#include "soft_adapter/iwarp/wire/wire.h"

namespace dapple::soft::iwarp {
namespace {

constexpr std::size_t kKeyBytes = 16;

constexpr std::uint8_t kMarkers = 0x80;
constexpr std::uint8_t kCrc = 0x40;
constexpr std::uint8_t kRejected = 0x20;
constexpr std::uint8_t kEnhanced = 0x10;

// The two read depths share their words with four flags.
constexpr std::uint16_t kDepthMask = 0x3FFF;
constexpr std::uint16_t kInPeerToPeer = 0x8000;
constexpr std::uint16_t kInReadyBySend = 0x4000;
constexpr std::uint16_t kOutReadyByWrite = 0x8000;
constexpr std::uint16_t kOutReadyByRead = 0x4000;

const char* key_of(MpaMessage::Kind kind, bool for_datagrams) noexcept {
    if (for_datagrams) {
        return kind == MpaMessage::Kind::request ? "Dapple UD Req v1" : "Dapple UD Rep v1";
    }
    return kind == MpaMessage::Kind::request ? "MPA ID Req Frame" : "MPA ID Rep Frame";
}

template <typename Bits>
constexpr Bits when(bool set, Bits bits) noexcept {
    return set ? bits : 0;
}

}  // namespace

void MpaMessage::append_data(adapter::PrivateData more) noexcept {
    std::copy(more.begin(), more.end(), data.begin() + data_size);
    data_size += more.size();
}

MpaMessage::Encoded MpaMessage::encode() const noexcept {
    Encoded out{.size = kHeaderBytes};
    std::byte* start = out.storage.data();
    if (enhanced) {
        put(start + out.size,
            Be16(reads_in | when(ready.any(), kInPeerToPeer) | when(ready.send, kInReadyBySend)),
            Be16(reads_out | when(ready.write, kOutReadyByWrite) |
                 when(ready.read, kOutReadyByRead)));
        out.size += kEnhancedBytes;
    } else if (datagram_queue) {
        put(start + out.size, Be32(*datagram_queue));
        out.size += kEnhancedBytes;
    }
    std::copy_n(data.begin(), data_size, start + out.size);
    out.size += data_size;

    const std::uint8_t flags = when(markers, kMarkers) | when(crc, kCrc) |
                               when(rejected, kRejected) | when(enhanced, kEnhanced);
    std::memcpy(start, key_of(kind, datagram_queue.has_value()), kKeyBytes);
    put(start + kKeyBytes, flags, revision, Be16(out.size - kHeaderBytes));
    return out;
}

MpaReader::Status MpaReader::advance(std::size_t received) noexcept {
    raw_.size += received;
    missing_ -= received;
    // A stranger is known by its first wrong byte, and need not be waited for.
    if (!may_have_key(false) && !may_have_key(true)) return Status::malformed;
    if (missing_ == 0 && raw_.size == MpaMessage::kHeaderBytes && !decode_header()) {
        return Status::malformed;
    }
    if (missing_ != 0) return Status::incomplete;
    decode_data();
    return Status::complete;
}

bool MpaReader::may_have_key(bool for_datagrams) const noexcept {
    return std::memcmp(raw_.storage.data(), key_of(expected_, for_datagrams),
                       std::min(raw_.size, kKeyBytes)) == 0;
}

bool MpaReader::decode_header() noexcept {
    std::uint8_t flags = 0;
    std::uint8_t revision = 0;
    Be16 length;
    get(raw_.storage.data() + kKeyBytes, flags, revision, length);
    message_ = {.kind = expected_,
                .revision = revision,
                .markers = (flags & kMarkers) != 0,
                .crc = (flags & kCrc) != 0,
                .rejected = (flags & kRejected) != 0,
                .enhanced = revision >= 2 && (flags & kEnhanced) != 0};
    missing_ = length.host();
    // A refusal may echo the request's flags and carry nothing.
    if (message_.rejected && missing_ < kEnhancedBytes) message_.enhanced = false;
    if (may_have_key(true)) {
        message_.datagram_queue = 0;
        if (message_.enhanced || missing_ < kEnhancedBytes) return false;
    }
    return (revision == 1 || revision == 2) && missing_ <= kMostMpaData &&
           (!message_.enhanced || missing_ >= kEnhancedBytes);
}

void MpaReader::decode_data() noexcept {
    adapter::PrivateData rest = raw_.bytes().subspan(MpaMessage::kHeaderBytes);
    if (message_.datagram_queue) {
        Be32 queue;
        get(rest.data(), queue);
        rest = rest.subspan(kEnhancedBytes);
        message_.datagram_queue = queue.host();
    } else if (message_.enhanced) {
        Be16 in;
        Be16 out;
        get(rest.data(), in, out);
        rest = rest.subspan(kEnhancedBytes);
        message_.reads_in = in.host() & kDepthMask;
        message_.reads_out = out.host() & kDepthMask;
        if ((in.host() & kInPeerToPeer) != 0) {
            message_.ready = {.send = (in.host() & kInReadyBySend) != 0,
                              .write = (out.host() & kOutReadyByWrite) != 0,
                              .read = (out.host() & kOutReadyByRead) != 0};
        }
    }
    message_.append_data(rest);
}

}  // namespace dapple::soft::iwarp
