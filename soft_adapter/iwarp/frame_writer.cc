#include "soft_adapter/iwarp/frame_writer.h"

#include <sys/socket.h>

#include "adapter/payload.h"
#include "base/mapping.h"
#include "base/sanitizer.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/iwarp/wire/crc32c.h"

namespace dapple::soft::iwarp {

static_assert(std::is_trivially_default_constructible_v<Outgoing>);

namespace {

constexpr std::uint32_t kLongestCopied = 512;  // of a frame's payload
constexpr std::size_t kMostCopied = kUntaggedHeaderBytes + kLongestCopied + kMostTrailerBytes;
using Scratch = std::array<std::byte, 8192>;

}  // namespace

// Frames laid out for one sendmsg. Headers and short payloads are copied together, since the kernel
// spends more on a vector than on a few bytes.
class FrameWriter::Batch : NonMovable {
public:
    explicit Batch(bool crc) noexcept : crc_(crc) {}

    std::size_t size() const noexcept { return size_; }

    bool has_room() const noexcept {
        // A socket seldom takes more, and a CRC of what it does not take is wasted.
        const std::size_t enough = crc_ ? 256 * 1024 : 1024 * 1024;
        return size_ <= enough && count_ + kMaxSegments + 2 <= vectors_.size() &&
               used_ + kMostCopied <= scratch_.size();
    }

    void add(const Header& header, const Outgoing& message, std::uint32_t offset) noexcept {
        Crc32c crc;
        const auto cover = [&](const std::byte* bytes, std::size_t size) {
            if (crc_) crc.add({bytes, size});
        };
        const adapter::Segment control{reinterpret_cast<std::uint64_t>(message.control.data()),
                                       message.length};
        const adapter::Segments payload =
            message.source == Outgoing::Source::segments
                ? message.request->segments
                : std::span(
                      message.source == Outgoing::Source::exposed ? &message.exposed : &control, 1);

        const std::uint32_t header_size = header_bytes(header.opcode);
        const std::uint32_t copied = header.size <= kLongestCopied ? header.size : 0;
        std::byte* front = claim(header_size + copied);
        encode(header, front);
        gather(payload, offset, front + header_size, copied);
        cover(front, header_size + copied);
        for_each_piece(payload, offset, header.size - copied, [&](const adapter::Segment& piece) {
            refer(bytes_at(piece.virtual_address), piece.segment_length);
            cover(bytes_at(piece.virtual_address), piece.segment_length);
        });

        const std::uint32_t padding = padding_for(header.size);
        std::byte* trailer = claim(padding + kCrcBytes);
        std::fill_n(trailer, padding, std::byte{0});
        cover(trailer, padding);
        put_crc(trailer + padding, crc_ ? crc.value() : 0);
    }

    // All but the first `skip` bytes, which lie within the first frame. Call it once.
    std::span<iovec> after(std::size_t skip) noexcept {
        iovec* first = vectors_.data();
        for (; skip >= first->iov_len; ++first) skip -= first->iov_len;
        *first = {static_cast<std::byte*>(first->iov_base) + skip, first->iov_len - skip};
        return {first, vectors_.data() + count_};
    }

    void append_to(std::vector<std::byte>& bytes, std::size_t skip) {
        for (const iovec& vector : after(skip)) {
            const auto* start = static_cast<const std::byte*>(vector.iov_base);
            bytes.insert(bytes.end(), start, start + vector.iov_len);
        }
    }

private:
    std::byte* claim(std::size_t size) noexcept {
        std::byte* bytes = &scratch_[used_];
        used_ += size;
        refer(bytes, size);
        return bytes;
    }

    void refer(std::byte* bytes, std::size_t size) noexcept {
        size_ += size;
        iovec* last = count_ != 0 ? &vectors_[count_ - 1] : nullptr;
        if (last != nullptr && static_cast<std::byte*>(last->iov_base) + last->iov_len == bytes) {
            last->iov_len += size;
        } else {
            vectors_[count_++] = {bytes, size};
        }
    }

    bool crc_;
    std::size_t size_ = 0;
    std::size_t count_ = 0;
    std::size_t used_ = 0;
    std::array<iovec, 192> vectors_;
    Scratch scratch_;
};

namespace {

// -1 if the socket has failed.
ssize_t send_some(int socket, std::span<iovec> vectors) noexcept {
    sanitizer::released_to_peer();
    const msghdr message{.msg_iov = vectors.data(), .msg_iovlen = vectors.size()};
    const ssize_t sent = vectors.size() == 1
                             ? ::send(socket, vectors[0].iov_base, vectors[0].iov_len, MSG_NOSIGNAL)
                             : ::sendmsg(socket, &message, MSG_NOSIGNAL);
    return sent < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : sent;
}

}  // namespace

FrameWriter::FrameWriter(const KeyView& keys, WriterObserver& observer, const Options& options,
                         bool crc)
    : keys_(keys),
      observer_(observer),
      // Whole cache lines, which the kernel copies fastest.
      most_payload_((options.longest_segment - kUntaggedHeaderBytes) / 64 * 64),
      crc_(crc),
      // The last request may be two messages, with an empty read on each side and an ack in front.
      queue_(kRequestRoom + 4 + kReadsIn) {
    if (crc) committed_.reserve(kLongestSegment + kMostTrailerBytes);
}

Outgoing& FrameWriter::add(Opcode opcode, Outgoing::Role role, Outgoing::Source source,
                           std::uint32_t length) noexcept {
    queue_.rewind_if_empty();
    Outgoing& message = queue_.push();
    message.first = {.opcode = opcode,
                     .sequence = is_tagged(opcode) ? 0 : ++sequences_[queue_of(opcode)]};
    message.length = length;
    message.role = role;
    message.source = source;
    return message;
}

Header FrameWriter::frame_at(const Outgoing& message, std::uint32_t offset) const noexcept {
    Header header = message.first;
    header.size = next_piece(message.length - offset, most_payload_);
    header.last = offset + header.size == message.length;
    header.offset += offset;
    return header;
}

bool FrameWriter::is_readable(const Outgoing& message) const noexcept {
    if (message.source == Outgoing::Source::control) return true;
    return keys_.are_live(message.source == Outgoing::Source::segments
                              ? message.request->segments
                              : std::span(&message.exposed, 1));
}

// The program may be changing what a peer reads, and the CRC must be of the bytes that go.
bool FrameWriter::needs_snapshot(const Outgoing& message) const noexcept {
    return crc_ && message.source == Outgoing::Source::exposed;
}

void FrameWriter::queue_interjection() noexcept {
    if (queue_.empty()) {
        queue_.rewind_if_empty();
        queue_.push();
    } else if (queue_.front().role != Outgoing::Role::interjection) {
        queue_.push_front();
    }
    queue_.front() = {.first = *std::exchange(interjection_, std::nullopt),
                      .role = Outgoing::Role::interjection,
                      .source = Outgoing::Source::control};
}

void FrameWriter::fill(Batch& batch) noexcept {
    std::uint32_t offset = offset_;
    for (std::size_t index = 0; index < queue_.size() && batch.has_room();) {
        const Outgoing& message = queue_[index];
        if (!is_readable(message) || needs_snapshot(message)) return;
        const Header header = frame_at(message, offset);
        batch.add(header, message, offset);
        if (header.last && interjection_) return;
        offset = header.last ? 0 : offset + header.size;
        index += header.last ? 1 : 0;
    }
}

[[gnu::noinline]] void FrameWriter::pass(std::size_t written) noexcept {
    for (written += std::exchange(skip_, 0); written != 0;) {
        const Header header = frame_at(queue_.front(), offset_);
        if (written < frame_bytes(header)) {
            skip_ = written;
            return;
        }
        written -= frame_bytes(header);
        offset_ = header.last ? 0 : offset_ + header.size;
        if (header.last) {
            observer_.on_written(queue_.front());
            queue_.pop();
        }
    }
}

// Into room that the constructor reserved.
void FrameWriter::snapshot_front_frame() noexcept {
    const Header header = frame_at(queue_.front(), offset_);
    const std::uint32_t covered = frame_bytes(header) - kCrcBytes;
    committed_.assign(frame_bytes(header), std::byte{0});
    encode(header, committed_.data());
    gather({&queue_.front().exposed, 1}, offset_, committed_.data() + kTaggedHeaderBytes,
           header.size);
    Crc32c crc;
    crc.add({committed_.data(), covered});
    put_crc(&committed_[covered], crc.value());
    pass(committed_.size());
}

FrameWriter::Result FrameWriter::write(int socket, PollGroup& group) noexcept {
    if (!crc_ && offset_ == 0 && skip_ == 0) [[likely]] {
        if (const auto result = write_short(socket, group)) return *result;
    }
    return write_any(socket, group);
}

// The short path, for an ack and short requests with no CRCs. Empty if it did nothing, as there is
// something else.
std::optional<FrameWriter::Result> FrameWriter::write_short(int socket, PollGroup& group) noexcept {
    Scratch scratch;
    std::byte* end = scratch.data();
    const auto add = [&](const Header& header, adapter::Segments payload) {
        // The trailer's zeros go first, and the rest covers those that are too many.
        put(end + frame_bytes(header) - sizeof(std::uint64_t), std::uint64_t{0});
        encode(header, end);
        if (header.size != 0) gather(payload, 0, end + header_bytes(header.opcode), header.size);
        end += frame_bytes(header);
    };
    if (interjection_) add(*interjection_, {});
    const std::size_t count = queue_.size();
    for (std::size_t index = 0; index != count; ++index) {
        const Outgoing& message = queue_[index];
        if (message.source != Outgoing::Source::segments ||
            message.length > std::min(kLongestCopied, most_payload_) ||
            end > scratch.end() - kMostCopied || !keys_.are_live(message.request->segments))
            [[unlikely]] {
            return std::nullopt;
        }
        add(frame_at(message, 0), message.request->segments);
    }

    iovec all{scratch.data(), static_cast<std::size_t>(end - scratch.data())};
    const ssize_t sent = send_some(socket, {&all, 1});
    if (sent < 0) return Result::socket_failed;
    group.spend(sent);
    if (static_cast<std::size_t>(sent) != all.iov_len) [[unlikely]] {
        if (interjection_) queue_interjection();
        pass(sent);
        return Result::socket_full;
    }
    interjection_.reset();
    for (; !queue_.empty(); queue_.pop()) observer_.on_written(queue_.front());
    return Result::drained;
}

[[gnu::noinline]] FrameWriter::Result FrameWriter::write_any(int socket,
                                                             PollGroup& group) noexcept {
    const auto must_pause = [&] { return group.is_spent() && !is_idle(); };
    while (!is_idle()) {
        if (!committed_.empty()) {
            iovec all{committed_.data(), committed_.size()};
            const ssize_t sent = send_some(socket, {&all, 1});
            if (sent < 0) return Result::socket_failed;
            group.spend(sent);
            committed_.erase(committed_.begin(), committed_.begin() + sent);
            if (!committed_.empty() || must_pause()) return Result::socket_full;
        } else if (interjection_ && offset_ == 0 && skip_ == 0) {
            queue_interjection();
        } else if (!is_readable(queue_.front())) {
            return Result::key_revoked;
        } else if (needs_snapshot(queue_.front())) {
            snapshot_front_frame();
        } else {
            Batch batch(crc_);
            fill(batch);
            const std::size_t wanted = batch.size() - skip_;
            const ssize_t sent = send_some(socket, batch.after(skip_));
            if (sent < 0) return Result::socket_failed;
            group.spend(sent);
            pass(sent);
            if (static_cast<std::size_t>(sent) < wanted || must_pause()) return Result::socket_full;
        }
    }
    return Result::drained;
}

void FrameWriter::shed_memory() noexcept {
    if (!is_idle()) return;
    Mapping::discard_private(std::as_writable_bytes(queue_.storage()));
    Mapping::discard_private({committed_.data(), committed_.capacity()});
}

std::vector<std::byte> FrameWriter::last_words(std::optional<Header> ack,
                                               std::optional<Fault> fault) {
    std::vector<std::byte> bytes = committed_;
    if (skip_ != 0) {
        // With its memory gone, the frame stays cut short, which tells the peer enough.
        if (!is_readable(queue_.front())) return bytes;
        Batch rest(crc_);
        rest.add(frame_at(queue_.front(), offset_), queue_.front(), offset_);
        rest.append_to(bytes, skip_);
    }
    const auto append = [&](const Outgoing& message) {
        Batch batch(crc_);
        batch.add(frame_at(message, 0), message, 0);
        batch.append_to(bytes, 0);
    };
    if (ack) append({.first = *ack, .source = Outgoing::Source::control});
    if (fault) {
        Outgoing terminate{.first = {.opcode = Opcode::terminate, .sequence = 1},
                           .length = kTerminateBytes,
                           .source = Outgoing::Source::control};
        put(terminate.control.data(), Be16(static_cast<std::uint16_t>(*fault)));
        append(terminate);
    }
    return bytes;
}

}  // namespace dapple::soft::iwarp
