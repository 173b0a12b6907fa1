#pragma once

#include "base/socket_address.h"

// Many DAT programs pass an IA's address around as a 16-byte sockaddr, which ends after the first
// half of an IPv6 address. So an IA that is on IPv6 tells of the second half in sin6_flowinfo,
// which is within those bytes, and which the kernel ignores on a plain TCP socket:
//
//     bit 31       set, as it never is in a flow label or in an address by LID
//     bit 30       set if the second half is under 2^30, as those given out by hand are
//     bits 29..0   that number, or else a hash of the second half
namespace dapple::network {

// For an IA to give out. Any but an IPv6 address comes back as it is.
SocketAddress with_summary(SocketAddress address) noexcept;

// The whole address, without its summary. A hash serves only to find one of this host's: if it
// does not, the address comes back as it was, and has_summary().
SocketAddress made_whole(const SocketAddress& given);

}  // namespace dapple::network
