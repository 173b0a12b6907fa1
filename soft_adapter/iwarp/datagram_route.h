#pragma once

#include <memory>

#include "soft_adapter/datagrams/router.h"
#include "soft_adapter/iwarp/context.h"
#include "soft_adapter/iwarp/wire/mpa.h"

// Datagrams over a TCP connection, which iWARP does not have. docs/tcp.md has the format.
namespace dapple::soft::iwarp {

// For a handshake that is done.
adapter::DatagramPeer open_route(DatagramRouter& router, Context& context, Fd socket,
                                 const Terms& terms);

// See Transport.
std::unique_ptr<Inquiry> inquire(DatagramRouter& router, Context& context,
                                 const SocketAddress& peer, Origin own, adapter::PrivateData data,
                                 InquiryObserver& observer);

}  // namespace dapple::soft::iwarp
