#pragma once

#include <cstdint>
#include <memory>

#include "adapter/adapter.h"
#include "verbs_adapter/socket_cm/line.h"
#include "verbs_adapter/socket_cm/wiring.h"

namespace dapple::verbs::socket_cm {

class Request final : public adapter::ConnectionRequest, Line::Handler {
public:
    Request(std::unique_ptr<Line> line, Message message, bool has_asked_sa);
    ~Request() override { turn_away(Kind::refusal, {}); }

    SocketAddress peer() const noexcept override { return peer_; }
    adapter::PrivateData private_data() const noexcept override { return message_.data; }
    bool is_datagram() const noexcept override { return message_.sender.datagram; }
    void reject(adapter::PrivateData data) noexcept override { turn_away(Kind::reject, data); }

    const Message& message() const noexcept { return message_; }
    bool has_asked_sa() const noexcept { return has_asked_sa_; }
    // Null once the peer has given up.
    std::unique_ptr<Line> take_line(Line::Handler& handler) noexcept;

private:
    // Before an answer, either means that the peer has given up.
    void on_message(const Message& /*message*/) noexcept override { line_.reset(); }
    void on_hangup(int /*error*/) noexcept override { line_.reset(); }

    void turn_away(Kind kind, adapter::PrivateData data) noexcept;

    const SocketAddress peer_;
    const Message message_;
    const bool has_asked_sa_;
    std::unique_ptr<Line> line_;
};

// Listens at the IA's address, for connections and for datagram exchanges.
std::unique_ptr<adapter::Listener> listen(const Wiring& wiring, std::uint16_t port,
                                          adapter::ListenerObserver& observer);

}  // namespace dapple::verbs::socket_cm
