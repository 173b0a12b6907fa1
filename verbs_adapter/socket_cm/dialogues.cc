#include "verbs_adapter/socket_cm/dialogues.h"

#include <cerrno>
#include <utility>

namespace dapple::verbs::socket_cm {
namespace {

// The host is there, but nobody took the request: no listener, one that has just closed or is
// overrun, or some other service.
bool is_refusal(int error) noexcept {
    return error == 0 || error == ECONNREFUSED || error == ECONNRESET || error == EPROTO ||
           error == EPROTONOSUPPORT;
}

}  // namespace

// Closing would not do: a child of vfork or clone may hold the socket open.
LineDialogue::~LineDialogue() {
    if (line_) line_->send({Kind::goodbye});
}

Caller::Caller(Reactor& reactor, const network::PortPlan& ports, const SocketAddress& peer,
               Message request, handshake::Party& party)
    : LineDialogue(party),
      reactor_(reactor),
      ports_(ports),
      peer_(peer),
      request_(std::move(request)),
      pause_(reactor, [this] { on_pause_over(); }) {
    diagnosis_.port = peer.port();
    diagnosis_.cause = adapter::Cause::unanswered;
    dial();
}

void Caller::dial() {
    line_ = std::make_unique<Line>(reactor_, peer_.with_port(port_), request_, *this);
}

void Caller::redial(adapter::Cause cause) noexcept {
    line_.reset();
    // That the alias has no listener says nothing.
    if (port_ == peer_.port() || cause != adapter::Cause::not_listening) diagnosis_.cause = cause;
    port_ = ports_.next_to_call(peer_.port(), port_);
    const auto pause = redial_.next_pause();
    if (!pause) return party_.on_end(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
    pause_.start(*pause);
}

void Caller::on_pause_over() noexcept {
    try {
        dial();
    } catch (const std::exception& error) {
        diagnosis_.blame_this_process(error);
        party_.on_end(DAT_CONNECTION_EVENT_UNREACHABLE, {});
    }
}

void Caller::on_message(const Message& message) noexcept {
    if (has_reply_) return on_hangup(0);
    if (message.kind == Kind::reply) {
        has_reply_ = true;
        return party_.on_answer(message);
    }
    if (message.kind != Kind::reject) return redial(adapter::Cause::turned_away);
    line_.reset();
    party_.on_end(DAT_CONNECTION_EVENT_PEER_REJECTED, message.data);
}

void Caller::on_hangup(int error) noexcept {
    line_.reset();
    if (is_complete_) return party_.on_end(DAT_CONNECTION_EVENT_DISCONNECTED, {});
    // The peer has accepted, so calling again would give its program a second request.
    const adapter::Cause cause =
        has_reply_ ? adapter::Cause::turned_away
                   : adapter::cause_of_connect_error(error != 0 ? error : ECONNRESET);
    if (!has_reply_ && is_refusal(error)) return redial(cause);
    diagnosis_.cause = cause;
    diagnosis_.detail = error;
    party_.on_end(
        has_reply_ ? DAT_CONNECTION_EVENT_NON_PEER_REJECTED : DAT_CONNECTION_EVENT_UNREACHABLE, {});
}

void Caller::confirm() noexcept {
    line_->send({Kind::ready});
    is_complete_ = true;
}

Callee::Callee(Reactor& reactor, std::unique_ptr<Line>& line, const Message& reply,
               handshake::Party& party)
    : LineDialogue(party), silence_(reactor, [this] { on_hangup(ETIMEDOUT); }) {
    line_ = std::move(line);
    if (line_) {
        line_->hand_to(*this);
        line_->send(reply);
    }
    silence_.start(line_ ? kLongestSilence : std::chrono::seconds{0});
}

void Callee::on_message(const Message& message) noexcept {
    if (is_complete_ || message.kind != Kind::ready) return on_hangup(0);
    silence_.cancel();
    // Programs count on a peer's other connections being established before this one ends.
    line_->give_way();
    is_complete_ = true;
    party_.on_answer(message);
}

void Callee::on_hangup(int /*error*/) noexcept {
    line_.reset();
    party_.on_end(is_complete_ ? DAT_CONNECTION_EVENT_DISCONNECTED
                               : DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR,
                  {});
}

}  // namespace dapple::verbs::socket_cm
