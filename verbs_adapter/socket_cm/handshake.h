#pragma once

#include <memory>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/connection/redial.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/socket_cm/line.h"
#include "verbs_adapter/socket_cm/listener.h"
#include "verbs_adapter/socket_cm/wiring.h"

// The two sides of request, reply and ready, which connections and datagram exchanges have in
// common. Afterwards the line stays open, and anything that happens to it is the end.
namespace dapple::verbs::socket_cm {

// Throws DAT_INVALID_PARAMETER if `data` is too long.
Message make_message(Kind kind, const End& sender, adapter::PrivateData data);

class Handshake : public Connection, protected Line::Handler {
public:
    ~Handshake() override;

protected:
    // `event` is a DAT_CONNECTION_EVENT_*. Destroys this.
    virtual void end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept = 0;

    std::unique_ptr<Line> line_;
    bool is_complete_ = false;
};

class Caller : public Handshake {
protected:
    Caller(const Wiring& wiring, const SocketAddress& peer);

    // Throws for a local failure, and calls nothing below before it returns.
    void call(Message request);

    // If this throws, the peer counts as unreachable.
    virtual void prepare(const End& listener, const Route& route) = 0;
    // May destroy this.
    virtual void on_complete(const Message& reply) noexcept = 0;

    const Wiring& wiring_;
    const SocketAddress peer_;  // with the qualifier for its port

private:
    void on_message(const Message& message) noexcept final;
    void on_hangup(int error) noexcept final;
    void on_reply(const Message& reply) noexcept;
    void confirm(const Message& reply) noexcept;
    void dial();
    void redial() noexcept;
    void on_pause_over() noexcept;

    Reactor& reactor_;
    Message request_{};
    Redial redial_;
    Timer pause_;
    Wiring::SaQuery query_;  // from the reply until confirm()
};

class Callee : public Handshake {
protected:
    explicit Callee(Device& device);

    // Calls nothing below before it returns.
    void answer(Request& request, const Message& reply) noexcept;

    // May destroy this.
    virtual void on_complete() noexcept = 0;

private:
    void on_message(const Message& message) noexcept final;
    void on_hangup(int error) noexcept final;

    Timer silence_;
};

}  // namespace dapple::verbs::socket_cm
