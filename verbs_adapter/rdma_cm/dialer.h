#pragma once

#include <optional>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/connection/redial.h"
#include "verbs_adapter/rdma_cm/channel.h"

namespace dapple::verbs::rdma_cm {

// The steps before a first message can go to a peer: resolving its address and the route there, and
// doing that again after a refusal.
class Dialer : public Connection, protected Handler {
public:
    adapter::Diagnosis diagnosis() const noexcept final { return diagnosis_; }

protected:
    Dialer(Channel& channel, rdma_port_space space, const SocketAddress& peer);

    // Starts. Throws for a local failure, and calls none of the three below before it returns.
    void dial();

    // Dials again a little later, or gives up as refused once the patience is spent.
    // A privileged port and its alias are dialled in turn.
    void redial(adapter::Cause cause = adapter::Cause::not_listening) noexcept;
    // Gives up, for that cause.
    void fail(DAT_EVENT_NUMBER event, adapter::Cause cause, int detail = 0) noexcept;

    // The route is known. If this throws, the peer counts as unreachable.
    virtual void on_route() = 0;
    // Any event after on_route().
    virtual void on_reply(const rdma_cm_event& event) noexcept = 0;
    // May destroy this.
    virtual void give_up(DAT_EVENT_NUMBER event) noexcept = 0;

    Channel& channel_;
    SocketAddress peer_;
    Id id_;
    adapter::Diagnosis diagnosis_{adapter::TransportKind::rdma_cm, adapter::Cause::no_answer};

private:
    void on_event(const rdma_cm_event& event) noexcept final;
    void on_timer() noexcept;
    void resolve_route();
    void retry_resolving(const rdma_cm_event& failure);
    bool falls_back(const rdma_cm_event& event);

    const rdma_port_space space_;
    std::optional<SocketAddress> source_;
    std::uint16_t port_;  // that is being dialled
    bool is_unreachable_ = false;
    unsigned address_retries_;
    unsigned route_retries_;
    std::optional<PathEnds> unproven_route_;  // one from the cache, until the peer has answered
    Redial redial_;
    Timer timer_;
};

}  // namespace dapple::verbs::rdma_cm
