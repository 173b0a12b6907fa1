#pragma once

#include <memory>

#include "soft_adapter/datagrams/router.h"
#include "soft_adapter/shm/channel/channel.h"

// Datagrams over a channel.
namespace dapple::soft::shm {

// For a handshake that is done.
adapter::DatagramPeer open_route(DatagramRouter& router, Hub& hub, ChannelNumber number,
                                 Wiring wiring, bool accepted_here);

// See Transport.
std::unique_ptr<Inquiry> inquire(DatagramRouter& router, Hub& hub, std::uint16_t port, Origin own,
                                 adapter::PrivateData data, InquiryObserver& observer);

}  // namespace dapple::soft::shm
