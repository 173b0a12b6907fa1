#include "soft_adapter/iwarp/call.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "soft_adapter/iwarp/handshake.h"
#include "soft_adapter/iwarp/sockets/socket.h"

namespace dapple::soft::iwarp {
namespace {

using adapter::Cause;

// A server of another kind may hang up on every call.
constexpr unsigned kMostDrops = 16;

}  // namespace

Purpose Purpose::connection(const Options& options, std::uint32_t reads_out,
                            adapter::PrivateData data) noexcept {
    Purpose purpose{{.kind = MpaMessage::Kind::request,
                     .revision = 2,
                     .crc = options.wants_crc,
                     .enhanced = true,
                     .reads_in = kUnnegotiated,
                     .reads_out = reads_wanted(reads_out),
                     .ready = {.write = true, .read = true}},
                    reads_out};
    purpose.request.append_data(data);
    return purpose;
}

Purpose Purpose::datagrams(const Options& options, std::uint32_t queue,
                           adapter::PrivateData data) noexcept {
    Purpose purpose{{.kind = MpaMessage::Kind::request,
                     .revision = 2,
                     .crc = options.wants_crc,
                     .datagram_queue = queue}};
    purpose.request.append_data(data);
    return purpose;
}

Call::Call(Context& context, const SocketAddress& peer, const Purpose& purpose,
           CallObserver& observer)
    : context_(context),
      peer_(peer),
      observer_(observer),
      purpose_(purpose),
      timer_(context.engine.reactor(), [this] { on_timer(); }) {
    attempt();
}

void Call::attempt() {
    // A host's own name often stands for an address that its listeners are not on, such as
    // 127.0.1.1, so every other attempt at this host goes to loopback.
    const SocketAddress target =
        tries_loopback_ ? SocketAddress::loopback().with_port(peer_.port()) : peer_;
    socket_ = network::new_tcp_socket(target.family());
    tune(socket_, context_.options.peer_timeout);
    if (::connect(socket_.get(), target.get(), target.size()) != 0 && errno != EINPROGRESS) {
        on_failure(errno);
        return;
    }
    // With no listener yet, the kernel may pick the very port that we call, and join us to
    // ourselves.
    if (const SocketAddress own = network::local_address(socket_);
        own.port() == target.port() && own.same_host(target)) {
        socket_ = {};
        on_failure(ECONNREFUSED);
        return;
    }
    watch_.emplace(context_.engine.reactor(), socket_.get(), [this] { on_socket(); });
    // A near peer has answered already. In a burst of connects the service thread would come to
    // this socket so late that a crowded listener had dropped it.
    if (send_whole(socket_, request_.encode().bytes())) {
        await_reply();
    } else if (errno == EAGAIN) {
        watch_->set_interest(EPOLLOUT);
    } else {
        on_failure(errno);
    }
}

void Call::await_reply() noexcept {
    reader_.emplace(MpaMessage::Kind::reply);
    diagnosis_.cause = Cause::not_accepted;
}

void Call::on_local_failure(const std::exception& error) noexcept {
    watch_.reset();
    diagnosis_.blame_this_process(error);
    observer_.on_refused(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
}

// The outcome always comes from the timer, so that it is never reported from inside connect().
void Call::on_failure(int error) noexcept {
    watch_.reset();
    reader_.reset();
    diagnosis_.cause = adapter::cause_of_connect_error(error);
    diagnosis_.detail = error;
    observer_.on_setback();
    const auto pause = error == ECONNREFUSED ? redial_.next_pause() : std::nullopt;
    if (!pause) {
        const bool answered = error == ECONNREFUSED || error == ECONNRESET;
        verdict_ =
            answered ? DAT_CONNECTION_EVENT_NON_PEER_REJECTED : DAT_CONNECTION_EVENT_UNREACHABLE;
    }
    timer_.start(pause.value_or(Clock::duration{}));
}

void Call::on_timer() noexcept try {
    if (verdict_) {
        observer_.on_refused(*verdict_, {});
        return;
    }
    tries_loopback_ = !tries_loopback_ && peer_.is_local();
    attempt();
} catch (const std::exception& error) {
    on_local_failure(error);
}

void Call::on_socket() noexcept try {
    reader_ ? on_readable() : on_writable();
} catch (const std::exception& error) {
    on_local_failure(error);
}

void Call::on_writable() {
    int error = take_error(socket_);
    if (error == 0 && has_hung_up(socket_)) {
        // A crowded listener gave up waiting for us, and deserves another try.
        error = ECONNREFUSED;
        if (++drops_ <= kMostDrops) redial_.renew_patience();
    }
    if (error == 0 && !send_whole(socket_, request_.encode().bytes())) error = ECONNRESET;
    if (error != 0) {
        on_failure(error);
        return;
    }
    await_reply();
    if (watch_) watch_->set_interest(EPOLLIN);
}

void Call::on_readable() {
    const Heard heard = reader_ ? read_message(socket_, *reader_) : Heard::part;
    if (heard == Heard::part || !reader_) return;
    if (heard == Heard::whole) {
        watch_.reset();
        on_reply(MpaMessage(reader_->message()));  // a copy, which outlives this call
    } else if (heard == Heard::silence && request_.revision == 2) {
        watch_.reset();
        reader_.reset();
        // That is how a peer that knows only revision 1 answers revision 2. But the first time it
        // may be a crowded listener, which dropped us as our request was on its way.
        if (std::exchange(was_hung_up_on_, true)) {
            request_.revision = 1;
            request_.enhanced = false;
            request_.ready = {};
        }
        attempt();
    } else {
        const bool is_newer = reader_->has_unknown_revision();
        on_failure(ECONNRESET);
        if (is_newer) diagnosis_.cause = Cause::other_version;
        if (heard == Heard::silence && request_.datagram_queue)
            diagnosis_.cause = Cause::no_datagrams;
    }
}

Cause Call::objection_to(const MpaMessage& reply) const noexcept {
    if (reply.datagram_queue.has_value() != request_.datagram_queue.has_value()) {
        return Cause::other_protocol;
    }
    if (reply.markers) return Cause::needs_markers;
    if (reply.revision > request_.revision) return Cause::other_version;
    return reply.rejected ? Cause::turned_away : Cause::unknown;
}

void Call::on_reply(const MpaMessage& reply) {
    was_answered_ = true;
    const adapter::PrivateData data = reply.private_data();
    if (reply.rejected && data.size() >= kRejectMarkBytes && data[0] == kRejectMark[0]) {
        observer_.on_refused(DAT_CONNECTION_EVENT_PEER_REJECTED, data.subspan(kRejectMarkBytes));
        return;
    }
    diagnosis_.cause = objection_to(reply);
    if (diagnosis_.cause != Cause::unknown) {
        observer_.on_refused(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
        return;
    }
    const Terms terms{.initiator = true,
                      .crc = request_.crc || reply.crc,
                      .reads_out = reply.enhanced ? std::min(request_.reads_out, reply.reads_in)
                                                  : request_.reads_out,
                      .takes_empty_reads = takes_empty_reads(reply, purpose_.reads_asked),
                      .ready = choose_one(reply.ready),
                      .datagram_queue = reply.datagram_queue.value_or(0)};
    observer_.on_connected(std::move(socket_), terms, data);
}

}  // namespace dapple::soft::iwarp
