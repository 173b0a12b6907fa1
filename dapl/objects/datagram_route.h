#pragma once

#include <memory>

#include "adapter/queues.h"
#include "dapl/core/object.h"
#include "dapl/core/private_data.h"

namespace dapple {

// What came of one datagram connect or accept. The program knows it both as an address handle and
// as a connection context, and frees the two apart. What is left goes with the EP that made it.
class DatagramRoute final : public Pooled<DatagramRoute, Kind::datagram_route> {
public:
    // `peer` has no handle if the exchange failed.
    DatagramRoute(Ia& owner, DAT_EP_HANDLE ep, DAT_IB_EXT_TYPE outcome, adapter::DatagramPeer peer,
                  adapter::PrivateData data) noexcept;
    ~DatagramRoute() override;

    // Null unless the address handle is live.
    static const adapter::AddressHandle* resolve(const DAT_IB_ADDR_HANDLE& address,
                                                 const Ia& owner) noexcept {
        const DatagramRoute* route = find(address.ah);
        return route != nullptr && &route->ia() == &owner ? route->peer_.handle.get() : nullptr;
    }

    static void free_address(Ia& owner, const DAT_IB_ADDR_HANDLE* address);
    static void free_context(Ia& owner, DAT_CONTEXT context);
    static void free_all_of(Ia& owner, DAT_EP_HANDLE ep) noexcept;

    // Fills in the private data and the extension's part of a route's event, unless the route has
    // been freed. It takes only a leaf lock.
    static void describe(Ia& owner, DAT_HANDLE handle, DAT_EVENT& event) noexcept;

private:
    void fill_in(DAT_EVENT& event) noexcept;
    void destroy_if_unused() noexcept;

    DAT_EP_HANDLE ep_;
    DAT_IB_EXT_TYPE outcome_;
    adapter::DatagramPeer peer_;
    PrivateDataCopy data_;
    bool context_held_ = true;
};

}  // namespace dapple
