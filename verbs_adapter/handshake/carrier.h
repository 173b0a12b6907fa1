#pragma once

#include <cstdint>
#include <memory>

#include "adapter/adapter.h"
#include "verbs_adapter/handshake/message.h"

// A way to carry request, reply and ready between two libraries, and the end that follows. It knows
// nothing of the queue pairs that the messages describe. Everything here runs under the control
// lock.
namespace dapple::verbs::handshake {

// Hears how a Dialogue goes, and never before the call that made it has returned. Either call may
// destroy the dialogue, and the arguments outlive that.
class Party {
public:
    // The reply to a caller, or the ready to a callee.
    virtual void on_answer(const Message& message) noexcept = 0;
    // `event` is a DAT_CONNECTION_EVENT_*. Nothing follows it.
    virtual void on_end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept = 0;

protected:
    ~Party() = default;
};

// The messages of one connection or datagram exchange. Destroying it tells the peer.
class Dialogue : NonMovable {
public:
    virtual ~Dialogue() = default;

    // For a caller that has had its reply, and whose queue pair is now ready.
    virtual void confirm() noexcept {}
    virtual std::uint16_t local_port() const noexcept = 0;
    // Whether it ends by itself when the peer's process does.
    virtual bool notices_death() const noexcept = 0;
    virtual adapter::Diagnosis diagnosis() const noexcept = 0;  // as a Connection's
};

class Request : public adapter::ConnectionRequest {
public:
    adapter::PrivateData private_data() const noexcept final { return message().data; }
    bool is_datagram() const noexcept final { return message().sender.datagram; }

    virtual const Message& message() const noexcept = 0;
    virtual bool is_withdrawn() const noexcept = 0;
    // If this throws, the request is as it was.
    virtual std::unique_ptr<Dialogue> answer(const Message& reply, Party& party) = 0;

    bool has_asked_sa = false;
};

class RequestObserver {
public:
    virtual void on_request(std::unique_ptr<Request> request) noexcept = 0;

protected:
    ~RequestObserver() = default;
};

// Its calls throw only for a local failure.
class Carrier : NonMovable {
public:
    virtual ~Carrier() = default;

    virtual const char* name() const noexcept = 0;
    virtual SocketAddress address() const noexcept = 0;
    // The peer as the program is to hear of it.
    virtual SocketAddress resolve(const adapter::Destination& peer) const noexcept = 0;

    virtual std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                                      RequestObserver& observer) = 0;
    // A refusal is retried for kConnectPatience.
    virtual std::unique_ptr<Dialogue> call(const adapter::Destination& peer, const Message& request,
                                           Party& party) = 0;
};

}  // namespace dapple::verbs::handshake
