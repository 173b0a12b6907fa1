#include "soft_adapter/iwarp/listener.h"

#include "soft_adapter/iwarp/datagram_route.h"
#include "soft_adapter/iwarp/handshake.h"
#include "soft_adapter/iwarp/sockets/socket.h"
#include "soft_adapter/iwarp/stream_link.h"

namespace dapple::soft::iwarp {

Request::Request(Context& context, Fd socket, const MpaMessage& request) noexcept
    : context_(context),
      socket_(std::move(socket)),
      peer_(network::remote_address(socket_)),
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
            .ready = choose_one(request_.ready),
            .datagram_queue = request_.datagram_queue};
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

std::optional<adapter::DatagramPeer> Request::accept_datagrams(DatagramRouter& router, Origin own,
                                                               adapter::PrivateData data) {
    MpaMessage acceptance = reply();
    acceptance.datagram_queue = static_cast<std::uint32_t>(own.queue_pair);
    acceptance.append_data(data);
    if (!socket_ || has_hung_up(socket_) || !send_whole(socket_, acceptance.encode().bytes())) {
        return std::nullopt;
    }
    return open_route(router, context_, std::move(socket_),
                      {.initiator = false,
                       .crc = acceptance.crc,
                       .datagram_queue = request_.datagram_queue.value_or(0)});
}

Listener::Listener(Context& context, std::uint16_t port, adapter::ListenerObserver& observer)
    : context_(context), port_(port), observer_(observer) {
    const Options& options = context.options;
    for (Fd& listening : network::listen_on_tcp(options.presence, options.ports, port)) {
        acceptors_.emplace_back(context.engine.reactor(), std::move(listening),
                                [this](Fd socket) { on_call(std::move(socket)); });
    }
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
