#pragma once

#include <functional>
#include <optional>

#include "soft_adapter/redial.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/greeting.h"

// The side of a handshake that connects.
namespace dapple::soft::shm {

// One attempt to connect. It ends by calling one of its two handlers, which may destroy it.
class Dialer : NonMovable {
public:
    struct Handlers {
        // If this throws, `refused` follows.
        std::function<void(ChannelNumber, Wiring, adapter::PrivateData)> connected;
        std::function<void(DAT_EVENT_NUMBER, adapter::PrivateData)> refused;
    };

    Dialer(Hub& hub, std::uint16_t port, const Greeting& greeting, Handlers handlers);

    // Why it has failed, or what it is waiting for.
    const adapter::Diagnosis& diagnosis() const noexcept { return diagnosis_; }

private:
    enum class Stage : std::uint8_t { called, invited, sent_files, introduced };

    void attempt();
    void retry() noexcept;
    void on_readable() noexcept;
    void take(Received& message);
    void send_files() noexcept;
    void finish(const Greeting& acceptance);
    void fail(const std::exception& error) noexcept;
    void refuse(adapter::Cause cause) noexcept;
    void give_up(DAT_EVENT_NUMBER event, adapter::PrivateData data = {}) noexcept;

    Hub& hub_;
    std::uint16_t port_;
    ChannelNumber number_;
    Greeting greeting_;
    Handlers handlers_;
    Redial redial_;
    adapter::Diagnosis diagnosis_{adapter::TransportKind::shared_memory};
    bool out_of_patience_ = false;
    Stage stage_ = Stage::called;
    SharedFile segment_;
    pid_t listener_ = 0;
    std::shared_ptr<Peer> peer_;
    Fd socket_;
    std::optional<Watch> watch_;
    Timer timer_;
    std::optional<Turnstile::Turn> turn_;
    RetryLine::Place shortage_;
};

}  // namespace dapple::soft::shm
