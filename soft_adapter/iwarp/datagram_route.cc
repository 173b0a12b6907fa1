#include "soft_adapter/iwarp/datagram_route.h"

#include <sys/socket.h>

#include <array>

#include "base/sanitizer.h"
#include "soft_adapter/iwarp/dialer.h"
#include "soft_adapter/iwarp/sockets/socket.h"
#include "soft_adapter/iwarp/stream_poller.h"
#include "soft_adapter/iwarp/wire/frame_parser.h"

namespace dapple::soft::iwarp {
namespace {

// A datagram is a send, with its queue pair's number in place of a key to invalidate. An empty
// Terminate says that its sender has dropped the address handle.
class SocketRoute final : public DatagramRoute, Polled, FrameSink {
public:
    SocketRoute(DatagramRouter& router, Context& context, Fd socket, bool crc)
        : DatagramRoute(router),
          context_(context),
          poller_(router.group().poller<StreamPoller>(Medium::tcp, context)),
          socket_(std::move(socket)),
          crc_(crc),
          parser_(*this, crc) {
        tune_for_peer(socket_);
        poller_.add(*this, socket_.get(), EPOLLIN);
    }

    ~SocketRoute() override {
        poller_.remove(*this);
        try {
            context_.closer.close(std::move(socket_), {unsent_.begin(), unsent_.end()}, false);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): datagrams may be lost
        }
    }

private:
    static constexpr std::uint32_t kFramingBytes = kUntaggedHeaderBytes + kMostTrailerBytes;

    bool try_to_send(const adapter::Request& request) noexcept override {
        if (!unsent_.empty()) write();
        if (!unsent_.empty()) return false;
        const bool solicited = (request.flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
        add_frame({.opcode = solicited ? Opcode::send_solicited : Opcode::send,
                   .last = true,
                   .size = request.length,
                   .key = RemoteKey{request.destination_queue},
                   .sequence = ++sent_},
                  request.segments);
        write();
        return true;
    }

    void release() noexcept override {
        is_released_ = true;
        add_frame({.opcode = Opcode::terminate, .last = true, .sequence = 1}, {});
        write();
        if (peer_has_released_) close();
    }

    void add_frame(const Header& header, adapter::Segments payload) noexcept {
        if (unsent_.empty()) unsent_ = std::span(output_).first(0);
        const std::span frame(unsent_.data() + unsent_.size(), frame_bytes(header));
        encode(header, frame.data());
        gather(payload, 0, &frame[kUntaggedHeaderBytes], header.size);
        std::ranges::fill(frame.subspan(kUntaggedHeaderBytes + header.size), std::byte{0});
        if (crc_) {
            Crc32c crc;
            crc.add(frame.first(frame.size() - kCrcBytes));
            put_crc(frame.last(kCrcBytes).data(), crc.value());
        }
        unsent_ = {unsent_.data(), unsent_.size() + frame.size()};
    }

    // If the socket has failed, the bytes are dropped, and a read will find that out.
    void write() noexcept {
        sanitizer::released_to_peer();
        const ssize_t size = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
        if (size >= 0 || errno != EAGAIN)
            unsent_ = unsent_.last(size < 0 ? 0 : unsent_.size() - size);
        poller_.change(*this, unsent_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT);
    }

    // One read at a time, so that the program can post receives in between.
    bool on_ready(std::uint32_t events) noexcept override {
        const bool has_room = (events & EPOLLOUT) != 0;
        if (has_room) {
            write();
            resume_senders();
        }
        FrameParser<>::Vectors storage;
        const std::span<const iovec> vectors = parser_.prepare(storage);
        const ssize_t size =
            ::readv(socket_.get(), vectors.data(), static_cast<int>(vectors.size()));
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) return has_room;
        sanitizer::acquired_from_peer();
        if (size > 0) parser_.advance(size);
        if (size <= 0 || parser_.is_stopped() || (is_released_ && peer_has_released_)) close();
        return true;
    }

    void flush() noexcept override {}  // nothing is held back

    std::optional<Destination> admit(const Header& header) noexcept override {
        const bool is_known = header.opcode == Opcode::send ||
                              header.opcode == Opcode::send_solicited ||
                              header.opcode == Opcode::terminate;
        if (!is_known || !header.last || header.size > input_.size()) return std::nullopt;
        return Destination{{&input_segment_, 1}, 0};
    }

    bool finish(const Header& header) noexcept override {
        if (header.opcode == Opcode::terminate) {
            peer_has_released_ = true;
        } else {
            router_.deliver({static_cast<std::uint32_t>(header.key), input_.data(), header.size,
                             header.opcode == Opcode::send_solicited});
        }
        return true;
    }

    Context& context_;
    StreamPoller& poller_;
    Fd socket_;
    const bool crc_;
    bool is_released_ = false;
    bool peer_has_released_ = false;
    std::uint32_t sent_ = 0;
    FrameParser<> parser_;

    std::array<std::byte, kDatagramBytes> input_;
    const adapter::Segment input_segment_{reinterpret_cast<std::uintptr_t>(input_.data()),
                                          kDatagramBytes, 0};
    // What the socket had no room for: the rest of one datagram, and then the release.
    std::array<std::byte, kDatagramBytes + 2 * kFramingBytes> output_;
    std::span<std::byte> unsent_;
};

class SocketInquiry final : public Inquiry, DialerObserver {
public:
    SocketInquiry(DatagramRouter& router, Context& context, const SocketAddress& peer,
                  const Purpose& purpose, InquiryObserver& observer)
        : router_(router),
          context_(context),
          observer_(observer),
          dialer_(context, peer, purpose, *this) {}

    adapter::Diagnosis diagnosis() const noexcept override { return dialer_.diagnosis(); }

private:
    void on_connected(Fd socket, const Terms& terms, adapter::PrivateData data) override {
        observer_.on_found(open_route(router_, context_, std::move(socket), terms), data);
    }
    void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        observer_.on_refused(event, data);
    }

    DatagramRouter& router_;
    Context& context_;
    InquiryObserver& observer_;
    Dialer dialer_;
};

}  // namespace

adapter::DatagramPeer open_route(DatagramRouter& router, Context& context, Fd socket,
                                 const Terms& terms) {
    const SocketAddress peer = network::remote_address(socket);
    return {router.open_route<SocketRoute>(context, std::move(socket), terms.crc),
            terms.datagram_queue, peer, !terms.initiator};
}

std::unique_ptr<Inquiry> inquire(DatagramRouter& router, Context& context,
                                 const SocketAddress& peer, Origin own, adapter::PrivateData data,
                                 InquiryObserver& observer) {
    const auto queue = static_cast<std::uint32_t>(own.queue_pair);
    return std::make_unique<SocketInquiry>(
        router, context, peer, Purpose::datagrams(context.options, queue, data), observer);
}

}  // namespace dapple::soft::iwarp
