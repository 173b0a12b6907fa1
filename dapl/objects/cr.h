#pragma once

#include <memory>

#include "adapter/queues.h"
#include "dapl/core/object.h"
#include "dapl/core/private_data.h"
#include "dapl/objects/ep.h"

namespace dapple {

// A connection request, from its arrival until the program answers it.
class Cr final : public Pooled<Cr, Kind::cr, DAT_INVALID_HANDLE_CR> {
public:
    // Only looks at the request; take() follows once nothing can fail. `doorway` is where it came
    // in, and may be null if it has no offer of tagged messages.
    Cr(Ia& owner, const adapter::ConnectionRequest& request, DAT_CONN_QUAL qualifier,
       const std::shared_ptr<tagged::Doorway>& doorway) noexcept;
    // Unless it was accepted, an EP that it offered is given back or destroyed.
    ~Cr() override;

    void offer_reserved(Ep& ep) noexcept;
    void offer_new_ep(bool datagram);
    void take(std::unique_ptr<adapter::ConnectionRequest> request) noexcept {
        request_ = std::move(request);
    }

    // It never changes, so it needs no lock.
    DAT_CONN_QUAL qualifier() const noexcept { return qualifier_; }
    DAT_CR_PARAM parameters() noexcept;
    // For handing it to another service point.
    std::unique_ptr<adapter::ConnectionRequest>& request() noexcept { return request_; }
    const std::shared_ptr<tagged::Doorway>& offered_at() const noexcept { return offered_at_; }

    // Each of these destroys the CR if it succeeds.
    void accept(DAT_EP_HANDLE ep_handle, adapter::PrivateData data);
    void reject(adapter::PrivateData data) noexcept;

private:
    std::unique_ptr<adapter::ConnectionRequest> request_;
    const DAT_CONN_QUAL qualifier_;
    SocketAddress peer_;
    const std::uint16_t peer_port_;
    PrivateDataCopy data_;
    Use<Ep> offered_;
    std::shared_ptr<tagged::Doorway> offered_at_;  // null unless it asks for tagged messages
};

}  // namespace dapple
