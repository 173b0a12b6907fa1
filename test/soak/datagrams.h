#pragma once

#include "test/soak/site.h"

namespace dapple::soak {

// Makes two datagram endpoints on the site's IA, sends bursts each way, and frees them. Every
// datagram finds a receive and none leaves the host, so all must arrive, and in order.
void exchange_datagrams(const Site& site, Dice& dice);

}  // namespace dapple::soak
