#include "soft_adapter/iwarp/handshake.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/sanitizer.h"
#include "soft_adapter/iwarp/socket.h"
#include "soft_adapter/iwarp/stream_link.h"

namespace dapple::soft::iwarp {
namespace {

// The versions of DAT and of the provider, both 2.0.
constexpr std::array<std::byte, kRejectMarkBytes> kRejectMark = {std::byte{2}, std::byte{0},
                                                                 std::byte{2}, std::byte{0}};

// A server of another kind may hang up on every call.
constexpr unsigned kMostDrops = 16;

enum class Heard : std::uint8_t { part, whole, nonsense, silence };

Heard read_message(const Fd& socket, MpaReader& reader) noexcept {
    for (;;) {
        const std::span<std::byte> space = reader.space();
        const ssize_t size = ::recv(socket.get(), space.data(), space.size(), 0);
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) return Heard::part;
        if (size <= 0) return reader.has_begun() ? Heard::nonsense : Heard::silence;
        sanitizer::acquired_from_peer();
        const MpaReader::Status status = reader.advance(size);
        if (status == MpaReader::Status::complete) return Heard::whole;
        if (status == MpaReader::Status::malformed) return Heard::nonsense;
    }
}

// Even an EP that asks for none gets one, as it does on the other adapters.
std::uint16_t reads_wanted(std::uint32_t asked) noexcept {
    return static_cast<std::uint16_t>(std::clamp<std::uint32_t>(asked, 1, kReadsIn));
}

// Linux's siw mishandles an empty read that comes while it is sending: it answers from the buffer
// of its last request, or ends the connection. So it must be told from other peers. It calls in
// revision 2 with no ready signal, and does not answer our kUnnegotiated in kind.
bool may_be_siw(const MpaMessage& from_peer) noexcept {
    if (!from_peer.enhanced) return false;
    if (from_peer.kind == MpaMessage::Kind::request) return !from_peer.ready.any();
    return from_peer.ready.write && from_peer.reads_out != kUnnegotiated;
}

// If the peer gives no read depth, the program's own stands for what the two have agreed.
bool takes_empty_reads(const MpaMessage& from_peer, std::uint32_t reads_asked) noexcept {
    const bool negotiated = from_peer.enhanced && from_peer.reads_in != kUnnegotiated;
    return (negotiated ? from_peer.reads_in : reads_asked) != 0 && !may_be_siw(from_peer);
}

// An empty write is the cheapest, and needs no answer.
ReadySignals choose_one(ReadySignals offered) noexcept {
    return {.send = offered.send && !offered.write && !offered.read,
            .write = offered.write,
            .read = offered.read && !offered.write};
}

bool has_hung_up(const Fd& socket) noexcept {
    pollfd state{.fd = socket.get(), .events = POLLRDHUP};
    return ::poll(&state, 1, 0) > 0;
}

}  // namespace

Dialer::Dialer(Context& context, const SocketAddress& peer, std::uint32_t reads_out,
               adapter::PrivateData data, DialerObserver& observer)
    : context_(context),
      peer_(peer),
      observer_(observer),
      reads_asked_(reads_out),
      request_{.kind = MpaMessage::Kind::request,
               .revision = 2,
               .crc = context.options.wants_crc,
               .enhanced = true,
               .reads_in = kUnnegotiated,
               .reads_out = reads_wanted(reads_out),
               .ready = {.write = true, .read = true}},
      timer_(context.engine.reactor(), [this] { on_timer(); }) {
    request_.append_data(data);
    attempt();
}

void Dialer::attempt() {
    // A host's own name often stands for an address that its listeners are not on, such as
    // 127.0.1.1, so every other attempt at this host goes to loopback.
    const SocketAddress target =
        tries_loopback_ ? SocketAddress::loopback().with_port(peer_.port()) : peer_;
    socket_ = new_socket(target.family());
    tune(socket_, context_.options.peer_timeout);
    if (::connect(socket_.get(), target.get(), target.size()) != 0 && errno != EINPROGRESS) {
        on_failure(errno);
        return;
    }
    // With no listener yet, the kernel may pick the very port that we call, and join us to
    // ourselves.
    if (const SocketAddress own = local_address(socket_);
        own.port() == target.port() && own.same_host(target)) {
        socket_ = {};
        on_failure(ECONNREFUSED);
        return;
    }
    watch_.emplace(context_.engine.reactor(), socket_.get(), [this] { on_socket(); });
    // A near peer has answered already. In a burst of connects the service thread would come to
    // this socket so late that a crowded listener had dropped it.
    if (send_whole(socket_, request_.encode().bytes())) {
        reader_.emplace(MpaMessage::Kind::reply);
    } else if (errno == EAGAIN) {
        watch_->set_interest(EPOLLOUT);
    } else {
        on_failure(errno);
    }
}

// The outcome always comes from the timer, so that it is never reported from inside connect().
void Dialer::on_failure(int error) noexcept {
    watch_.reset();
    reader_.reset();
    const auto pause = error == ECONNREFUSED ? redial_.next_pause() : std::nullopt;
    if (!pause) {
        const bool answered = error == ECONNREFUSED || error == ECONNRESET;
        verdict_ =
            answered ? DAT_CONNECTION_EVENT_NON_PEER_REJECTED : DAT_CONNECTION_EVENT_UNREACHABLE;
    }
    timer_.start(pause.value_or(Clock::duration{}));
}

void Dialer::on_timer() noexcept try {
    if (verdict_) {
        observer_.on_refused(*verdict_, {});
        return;
    }
    tries_loopback_ = !tries_loopback_ && peer_.is_local();
    attempt();
} catch (const std::exception& error) {
    report_setup_failure(error);
    observer_.on_refused(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
}

void Dialer::on_socket() noexcept try {
    reader_ ? on_readable() : on_writable();
} catch (const std::exception& error) {
    report_setup_failure(error);
    observer_.on_refused(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
}

void Dialer::on_writable() {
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
    reader_.emplace(MpaMessage::Kind::reply);
    if (watch_) watch_->set_interest(EPOLLIN);
}

void Dialer::on_readable() {
    const Heard heard = reader_ ? read_message(socket_, *reader_) : Heard::part;
    if (heard == Heard::part || !reader_) return;
    if (heard == Heard::whole) {
        watch_.reset();
        on_reply(MpaMessage(reader_->message()));  // a copy, which outlives this dialer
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
        on_failure(ECONNRESET);
    }
}

void Dialer::on_reply(const MpaMessage& reply) {
    const adapter::PrivateData data = reply.private_data();
    if (reply.rejected && data.size() >= kRejectMarkBytes && data[0] == kRejectMark[0]) {
        observer_.on_refused(DAT_CONNECTION_EVENT_PEER_REJECTED, data.subspan(kRejectMarkBytes));
        return;
    }
    if (reply.rejected || reply.markers || reply.revision > request_.revision) {
        if (reply.markers) log_problem("a peer needs MPA markers; turn them off on its adapter");
        observer_.on_refused(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
        return;
    }
    const Terms terms{.initiator = true,
                      .crc = request_.crc || reply.crc,
                      .reads_out = reply.enhanced ? std::min(request_.reads_out, reply.reads_in)
                                                  : request_.reads_out,
                      .takes_empty_reads = takes_empty_reads(reply, reads_asked_),
                      .ready = choose_one(reply.ready)};
    observer_.on_connected(std::move(socket_), terms, data);
}

Request::Request(Context& context, Fd socket, const MpaMessage& request) noexcept
    : context_(context),
      socket_(std::move(socket)),
      peer_(remote_address(socket_)),
      request_(request) {}

Request::~Request() {
    if (!socket_) return;
    MpaMessage refusal = reply();
    refusal.rejected = true;
    send_whole(socket_, refusal.encode().bytes());
}

MpaMessage Request::reply() const noexcept {
    return {.kind = MpaMessage::Kind::reply,
            .revision = request_.revision,
            .crc = request_.crc || context_.options.wants_crc,
            .enhanced = request_.enhanced,
            .reads_in = request_.reads_out == kUnnegotiated ? kUnnegotiated
                                                            : reads_wanted(request_.reads_out),
            .ready = choose_one(request_.ready)};
}

void Request::reject(adapter::PrivateData data) noexcept {
    MpaMessage refusal = reply();
    refusal.rejected = true;
    refusal.append_data(kRejectMark);
    refusal.append_data(data);
    send_whole(std::exchange(socket_, {}), refusal.encode().bytes());
}

std::unique_ptr<Link> Request::accept(ConnectedQueuePair& queue_pair, adapter::PrivateData data) {
    if (!socket_ || has_hung_up(socket_)) return nullptr;
    auto link = std::make_unique<StreamLink>(context_, queue_pair);
    MpaMessage acceptance = reply();
    const std::uint32_t reads_asked = queue_pair.config().reads_out;
    std::uint16_t reads_out = reads_wanted(reads_asked);
    if (request_.enhanced) reads_out = std::min(reads_out, request_.reads_in);
    acceptance.reads_out = request_.reads_in == kUnnegotiated ? kUnnegotiated : reads_out;
    acceptance.append_data(data);
    if (!send_whole(socket_, acceptance.encode().bytes())) return nullptr;
    link->open(std::move(socket_), {.initiator = false,
                                    .crc = acceptance.crc,
                                    .reads_out = reads_out,
                                    .takes_empty_reads = takes_empty_reads(request_, reads_asked),
                                    .ready = acceptance.ready});
    return link;
}

Listener::Listener(Context& context, std::uint16_t port, adapter::ListenerObserver& observer)
    : context_(context), port_(port), observer_(observer) {
    const auto listen = [&](const SocketAddress& address) {
        acceptors_.emplace_back(context.engine.reactor(), listen_on(address.with_port(port)),
                                [this](Fd socket) { on_call(std::move(socket)); });
    };
    const SocketAddress own = context.engine.address();
    listen(own);
    if (!own.same_host(SocketAddress::loopback())) listen(SocketAddress::loopback());
}

void Listener::on_call(Fd socket) {
    if (callers_.size() >= kMostHalfOpen) hear(callers_.begin(), Hearing::last);

    tune(socket, context_.options.peer_timeout);
    std::list<Caller> fresh(1);
    const auto caller = fresh.begin();
    Reactor& reactor = context_.engine.reactor();
    caller->socket = std::move(socket);
    caller->watch.emplace(reactor, caller->socket.get(),
                          [this, caller] { hear(caller, Hearing::usual); });
    caller->deadline.emplace(reactor, [this, caller] { hear(caller, Hearing::last); })
        .start(kHandshakePatience);
    callers_.splice(callers_.end(), fresh);
}

// Nobody is dropped unheard, since its request may have come while we were behind or suspended.
void Listener::hear(std::list<Caller>::iterator caller, Hearing hearing) {
    const Heard heard = read_message(caller->socket, caller->reader);
    if (heard == Heard::part && hearing == Hearing::usual) return;
    caller->watch.reset();
    Fd socket = std::move(caller->socket);
    const MpaMessage message = caller->reader.message();
    callers_.erase(caller);
    if (heard != Heard::whole) return;

    // Dropping a request refuses it, which is the answer to one that needs markers.
    auto request = std::make_unique<Request>(context_, std::move(socket), message);
    if (!message.markers) observer_.on_request(std::move(request));
}

}  // namespace dapple::soft::iwarp
