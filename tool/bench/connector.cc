#include "tool/bench/connector.h"

#include <sys/resource.h>

#include <cstring>
#include <sstream>
#include <stdexcept>

namespace dapple::bench {
namespace {

constexpr DAT_COUNT kEvdLength = 64;
constexpr DAT_TIMEOUT kConnectTimeout = 20'000'000;
constexpr DAT_TIMEOUT kPeerCheckPeriod = 100'000;

// A connection may take a few descriptors, and the usual soft limit is 1,024.
void allow_many_descriptors() {
    rlimit limit{};
    checked(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Connector::Connector(const Ia& ia, const Control& control, Side side)
    : ia_(ia),
      control_(control),
      side_(side),
      connections_(ia.make_evd(kEvdLength, DAT_EVD_CONNECTION_FLAG)) {
    allow_many_descriptors();
    if (side == Side::server) {
        control.send(listen());
    } else {
        server_ = control.receive<Address>();
    }
}

Connector::Address Connector::listen() {
    Address address{};
    const sockaddr* own = ia_.attributes().ia_address_ptr;
    std::memcpy(&address.ia, own,
                own->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    requests_ = ia_.make_evd(kEvdLength, DAT_EVD_CR_FLAG);
    DAT_PSP_HANDLE listener = DAT_HANDLE_NULL;
    check(dat_psp_create_any(ia_.handle(), &address.qualifier, requests_, DAT_PSP_CONSUMER_FLAG,
                             &listener),
          "dat_psp_create_any");
    return address;
}

DAT_EP_HANDLE Connector::connect(DAT_EVD_HANDLE completions, const DAT_EP_ATTR* attributes) {
    DAT_EP_HANDLE endpoint = ia_.make_endpoint(completions, connections_, attributes);
    if (side_ == Side::client) {
        check(dat_ep_connect(endpoint, reinterpret_cast<sockaddr*>(&server_.ia), server_.qualifier,
                             kConnectTimeout, 0, nullptr, DAT_QOS_BEST_EFFORT,
                             DAT_CONNECT_DEFAULT_FLAG),
              "dat_ep_connect");
    } else {
        const DAT_EVENT event = await(requests_, DAT_CONNECTION_REQUEST_EVENT);
        check(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, endpoint, 0, nullptr),
              "dat_cr_accept");
    }
    await(connections_, DAT_CONNECTION_EVENT_ESTABLISHED);
    return endpoint;
}

DAT_EVENT Connector::await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected) const {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    while (const DAT_RETURN status = dat_evd_wait(evd, kPeerCheckPeriod, 1, &event, &more)) {
        if (DAT_GET_TYPE(status) != DAT_TIMEOUT_EXPIRED) throw_dat(status, "dat_evd_wait");
        control_.check_peer();
    }
    if (event.event_number == expected) return event;
    std::ostringstream message;
    message << "connecting failed with DAT event 0x" << std::hex << event.event_number
            << ". Both sides need IAs that can reach each other";
    throw std::runtime_error(message.str());
}

}  // namespace dapple::bench
