#pragma once

#include <dat2/udat.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/socket_address.h"
#include "tool/bench/control.h"

// What `dapple doctor HOST` and `dapple bench serve` say to each other. The doctor sends
// kProbeVersion in place of a job's, and gets a HostReport. Each ListenOrder that it then sends
// gets a ListenReport, and the server accepts connections until the next.
namespace dapple::bench {

inline constexpr std::uint32_t kProbeVersion = 0xDA'BE'01'01;
// Enough for TCP to need many packets, so that a wrong MTU shows.
inline constexpr std::uint32_t kProbeBytes = 256 * 1024;

// Text of the other host's, which need not be terminated.
template <std::size_t kBytes>
struct Text {
    Text() = default;
    explicit Text(std::string_view text) { text.copy(letters.data(), kBytes); }
    std::string get() const { return {letters.data(), ::strnlen(letters.data(), kBytes)}; }

    std::array<char, kBytes> letters{};
};
using Name = Text<64>;

// Each list ends at an empty name.
struct HostReport {
    struct Interface {
        Name name;
        Name subnet;
        SocketAddress address;
    };

    Name host;
    Name port_range;  // DAPPLE_TCP_PORTS
    std::array<Interface, 64> interfaces;
    std::array<Name, 16> rdma_ias;
};

struct ListenOrder {
    Name ia;  // one of those, or dapple-tcp on every interface; empty for what a program there gets
};

struct ListenReport {
    Text<256> failure;  // empty if it listens
    Name adapter;
    SocketAddress address;
    DAT_CONN_QUAL qualifier;
    DAT_RMR_TRIPLET memory;  // kProbeBytes, to write and read
};

// The server's side, once it has had the version. `usual_ia` is what its programs open.
void answer_probes(const std::string& usual_ia, const Control& control);

// So that an IA's name means that IA, on every interface.
void forget_choice_of_network();

}  // namespace dapple::bench
