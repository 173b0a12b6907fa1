#include "verbs_adapter/socket_cm/handshake.h"

#include <cerrno>
#include <new>
#include <utility>

#include "base/log.h"

namespace dapple::verbs::socket_cm {
namespace {

// The host is there, but nobody took the request: no listener, one that has just closed or is
// overrun, or some other service.
bool is_refusal(int error) noexcept {
    return error == 0 || error == ECONNREFUSED || error == ECONNRESET || error == EPROTO;
}

}  // namespace

Message make_message(Kind kind, const End& sender, adapter::PrivateData data) {
    if (data.size() > kMostPrivateBytes) throw Error(DAT_INVALID_PARAMETER);
    return {kind, sender, {data.begin(), data.end()}};
}

// Closing would not do: a child of vfork or clone may hold the socket open.
Handshake::~Handshake() {
    if (line_) line_->send({Kind::goodbye});
}

Caller::Caller(const Wiring& wiring, const SocketAddress& peer)
    : wiring_(wiring),
      peer_(wiring.device().port().resolve(peer)),
      reactor_(wiring.device().reactor()),
      pause_(reactor_, [this] { on_pause_over(); }) {}

void Caller::call(Message request) {
    request_ = std::move(request);
    dial();
}

void Caller::dial() {
    line_ = std::make_unique<Line>(reactor_, peer_.with_port(peer_.port() + kPortOffset), request_,
                                   static_cast<Line::Handler&>(*this));
}

void Caller::redial() noexcept {
    line_.reset();
    const auto pause = redial_.next_pause();
    if (!pause) return end(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
    pause_.start(*pause);
}

void Caller::on_pause_over() noexcept {
    try {
        dial();
    } catch (const std::exception&) {
        end(DAT_CONNECTION_EVENT_UNREACHABLE, {});
    }
}

void Caller::on_message(const Message& message) noexcept {
    if (is_complete_ || query_) return on_hangup(0);
    if (message.kind == Kind::reply) return on_reply(message);
    if (message.kind != Kind::reject) return redial();
    line_.reset();
    end(DAT_CONNECTION_EVENT_PEER_REJECTED, message.data);
}

void Caller::on_hangup(int error) noexcept {
    line_.reset();
    if (is_complete_) return end(DAT_CONNECTION_EVENT_DISCONNECTED, {});
    // The peer has accepted, so calling again would give its program a second request.
    if (query_) return end(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
    is_refusal(error) ? redial() : end(DAT_CONNECTION_EVENT_UNREACHABLE, {});
}

void Caller::on_reply(const Message& reply) noexcept {
    if (reply.sender.datagram != request_.sender.datagram ||
        reply.sender.datagram_key != request_.sender.datagram_key) {
        return end(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
    }
    try {
        query_ = wiring_.ask_sa(reply.sender, [this, reply] { confirm(reply); });
    } catch (const std::bad_alloc&) {
        return end(DAT_CONNECTION_EVENT_UNREACHABLE, {});
    }
    if (!query_) confirm(reply);
}

void Caller::confirm(const Message& reply) noexcept {
    const bool has_asked_sa = std::exchange(query_, nullptr) != nullptr;
    try {
        prepare(reply.sender, wiring_.route_to_listener(reply.sender, has_asked_sa));
    } catch (const std::exception& error) {
        log_problem("cannot reach a peer that has accepted: %s", error.what());
        return end(DAT_CONNECTION_EVENT_UNREACHABLE, {});
    }
    line_->send({Kind::ready});
    is_complete_ = true;
    on_complete(reply);
}

Callee::Callee(Device& device) : silence_(device.reactor(), [this] { on_hangup(ETIMEDOUT); }) {}

void Callee::answer(Request& request, const Message& reply) noexcept {
    line_ = request.take_line(*this);
    if (line_) line_->send(reply);
    silence_.start(line_ ? kLongestSilence : std::chrono::seconds{0});
}

void Callee::on_message(const Message& message) noexcept {
    if (is_complete_ || message.kind != Kind::ready) return on_hangup(0);
    silence_.cancel();
    // Programs count on a peer's other connections being established before this one ends.
    line_->give_way();
    is_complete_ = true;
    on_complete();
}

void Callee::on_hangup(int /*error*/) noexcept {
    line_.reset();
    end(is_complete_ ? DAT_CONNECTION_EVENT_DISCONNECTED
                     : DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR,
        {});
}

}  // namespace dapple::verbs::socket_cm
