#pragma once

#include <memory>

#include "verbs_adapter/connection/redial.h"
#include "verbs_adapter/handshake/carrier.h"
#include "verbs_adapter/socket_cm/line.h"

// The two sides of request, reply and ready on a socket. Afterwards the line stays open, and
// anything that happens to it is the end.
namespace dapple::verbs::socket_cm {

class LineDialogue : public handshake::Dialogue, public Line::Handler {
public:
    ~LineDialogue() override;

    bool notices_death() const noexcept final { return true; }
    adapter::Diagnosis diagnosis() const noexcept final { return diagnosis_; }

protected:
    explicit LineDialogue(handshake::Party& party) noexcept : party_(party) {}

    handshake::Party& party_;
    std::unique_ptr<Line> line_;
    bool is_complete_ = false;
    adapter::Diagnosis diagnosis_{adapter::TransportKind::sockets};
};

class Caller final : public LineDialogue {
public:
    // `peer` has the TCP port. A privileged one and its alias are dialled in turn.
    Caller(Reactor& reactor, const network::PortPlan& ports, const SocketAddress& peer,
           Message request, handshake::Party& party);

    void confirm() noexcept override;
    std::uint16_t local_port() const noexcept override { return line_->local().port(); }

private:
    void on_message(const Message& message) noexcept override;
    void on_hangup(int error) noexcept override;
    void dial();
    void redial(adapter::Cause cause) noexcept;
    void on_pause_over() noexcept;

    Reactor& reactor_;
    const network::PortPlan& ports_;
    const SocketAddress peer_;
    std::uint16_t port_ = peer_.port();  // that is being dialled
    const Message request_;
    Redial redial_;
    Timer pause_;
    bool has_reply_ = false;
};

class Callee final : public LineDialogue {
public:
    // Takes `line`, which is null if the peer has given up, unless this throws.
    Callee(Reactor& reactor, std::unique_ptr<Line>& line, const Message& reply,
           handshake::Party& party);

    std::uint16_t local_port() const noexcept override {
        return line_->local().port() - kPortOffset;
    }

private:
    void on_message(const Message& message) noexcept override;
    void on_hangup(int error) noexcept override;

    Timer silence_;
};

}  // namespace dapple::verbs::socket_cm
