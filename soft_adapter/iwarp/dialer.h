#pragma once

#include <optional>

#include "soft_adapter/iwarp/context.h"
#include "soft_adapter/iwarp/wire/mpa.h"
#include "soft_adapter/redial.h"

// The side of a handshake that connects.
namespace dapple::soft::iwarp {

class DialerObserver {
public:
    // Either may destroy the dialer. If the first throws, the second follows.
    virtual void on_connected(Fd socket, const Terms& terms, adapter::PrivateData data) = 0;
    virtual void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept = 0;

protected:
    ~DialerObserver() = default;
};

// One attempt to connect.
class Dialer : NonMovable {
public:
    Dialer(Context& context, const SocketAddress& peer, std::uint32_t reads_out,
           adapter::PrivateData data, DialerObserver& observer);

private:
    void attempt();
    void on_timer() noexcept;
    void on_socket() noexcept;
    void on_writable();
    void on_readable();
    void on_reply(const MpaMessage& reply);
    void on_failure(int error) noexcept;

    Context& context_;
    SocketAddress peer_;
    DialerObserver& observer_;
    std::uint32_t reads_asked_;
    MpaMessage request_;
    Redial redial_;
    std::optional<DAT_EVENT_NUMBER> verdict_;
    bool tries_loopback_ = false;
    bool was_hung_up_on_ = false;
    unsigned drops_ = 0;
    Fd socket_;
    std::optional<MpaReader> reader_;  // once the request is sent
    std::optional<Watch> watch_;
    Timer timer_;
};

}  // namespace dapple::soft::iwarp
