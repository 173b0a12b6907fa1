#pragma once

#include <dat2/dat_ib_extensions.h>

namespace dapple::test {

// What the IA under test can do. No test looks at its name.
struct Device {
    char* name;  // from DAT_TEST_IA

    // From dat_ia_query.
    DAT_IA_ATTR limits;  // without what its pointers lead to
    DAT_COUNT max_private_data;
    bool windows;
    bool windows_for_ep;
    bool shared_queues;
    bool atomics;
    bool immediate_data;
    bool datagrams;

    // What no attribute tells.
    bool unlisted;           // unless DAPPLE_ADAPTER names it
    bool emulated;           // slow, so long tests run fewer rounds
    bool direct_copy;        // DAPPLE_SHM_DIRECT_COPY selects between two data paths
    bool iwarp;              // a device on which a send or write completes once it is sent
    bool checks_by_frame;    // a write's first frames may land before a later one is refused
    bool reaches_by_tcp;     // some peers at least
    bool qualifiers_wrap;    // at 65536, as with the socket and UD connection managers
    bool addressed_by_lid;   // in OFA DAPL's form, and each IA has qualifiers of its own
    bool early_send_breaks;  // a send that finds no receive ends the connection
    bool tail_may_lead;      // the kernel's memcpy can run backwards while another CPU looks
    bool vague_errors;       // a fault may be reported only as a flush and a disconnect
    bool all_sends_solicit;  // the device cannot wake a receiver for solicited messages alone
    bool requests_linger;    // the kernel's iWARP cannot withdraw a connection request
    bool lacks_windows;      // the device's driver, in an old rdma-core
    bool windows_overreach;  // the device checks a window's key against its whole region

    sa_family_t family() const { return addressed_by_lid ? AF_INET6 : AF_INET; }
};

const Device& device();

// The value of a named attribute, or "" if there is none.
const char* named_attribute(const DAT_PROVIDER_ATTR& provider, const char* name);

}  // namespace dapple::test
