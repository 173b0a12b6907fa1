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

class CallObserver : public DialerObserver {
public:
    // A try has failed, and others may follow. This may come from inside the call's constructor.
    virtual void on_setback() noexcept = 0;

protected:
    ~CallObserver() = default;
};

// What a caller asks for.
struct Purpose {
    static Purpose connection(const Options& options, std::uint32_t reads_out,
                              adapter::PrivateData data) noexcept;
    static Purpose datagrams(const Options& options, std::uint32_t queue,
                             adapter::PrivateData data) noexcept;

    MpaMessage request;
    std::uint32_t reads_asked;
};

// One attempt to connect to one port.
class Call : NonMovable {
public:
    Call(Context& context, const SocketAddress& peer, const Purpose& purpose,
         CallObserver& observer);

    const Purpose& purpose() const noexcept { return purpose_; }
    // Whether a listener that speaks MPA has replied.
    bool was_answered() const noexcept { return was_answered_; }
    // Why it has failed, or what it is waiting for.
    const adapter::Diagnosis& diagnosis() const noexcept { return diagnosis_; }

private:
    void attempt();
    void on_timer() noexcept;
    void on_socket() noexcept;
    void on_writable();
    void on_readable();
    void on_reply(const MpaMessage& reply);
    void on_failure(int error) noexcept;
    void on_local_failure(const std::exception& error) noexcept;
    void await_reply() noexcept;
    adapter::Cause objection_to(const MpaMessage& reply) const noexcept;

    Context& context_;
    SocketAddress peer_;
    CallObserver& observer_;
    const Purpose purpose_;
    MpaMessage request_ = purpose_.request;  // in the revision that is being tried
    adapter::Diagnosis diagnosis_{adapter::TransportKind::tcp, adapter::Cause::no_answer, 0,
                                  peer_.port()};
    Redial redial_;
    std::optional<DAT_EVENT_NUMBER> verdict_;
    bool tries_loopback_ = false;
    bool was_answered_ = false;
    bool was_hung_up_on_ = false;
    unsigned drops_ = 0;
    Fd socket_;
    std::optional<MpaReader> reader_;  // once the request is sent
    std::optional<Watch> watch_;
    Timer timer_;
};

}  // namespace dapple::soft::iwarp
