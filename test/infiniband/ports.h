#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "test/api/fixture.h"

// IAs on the rig's fabric, and what they ask of their device.
namespace dapple::test {

inline constexpr const char* kUd = "rxe-ud";
inline constexpr const char* kSockets = "rxe-sockets";

inline constexpr std::uint64_t guid_of(unsigned lid) { return 0x0002c90300000000 + lid; }

using Settings = std::initializer_list<std::pair<const char*, std::string>>;

// Everything that one IA has given to libibverbs.
struct Journal {
    std::vector<ibv_ah_attr> routes;  // of connections and of address handles
    std::vector<int> rates;           // of connections, like the MTUs
    std::vector<ibv_mtu> mtus;
    std::vector<std::uint16_t> partitions;
    std::vector<std::uint32_t> datagram_keys;
    std::vector<ibv_qp_cap> queue_sizes;
    std::vector<int> completion_sizes;
};

// An IA on a port of its own, opened under those settings.
class Port {
public:
    Port(const char* ia, unsigned lid, Settings settings = {});

    Journal journal() const;
    sockaddr_in6 address() const;

    // While this lives, the IA's service thread is held as soon as a completion wakes it.
    class Frozen {
    public:
        explicit Frozen(const Port& port);
        Frozen(const Frozen&) = delete;
        ~Frozen();
    };

    Node& node() { return *node_; }
    Node* operator->() { return &*node_; }

private:
    std::optional<Node> node_;
    const ibv_context* context_;
};

DAT_RETURN dial(const Endpoint& ep, const void* address, DAT_CONN_QUAL qualifier,
                DAT_TIMEOUT timeout = kPatience);

struct Link {
    Endpoint client;
    Endpoint server;
};

// Each connects to the whole of `far`'s address, or to `address`, and moves checked data each way.
Link connect(Port& near, Port& far, const void* address = nullptr);
void exchange_datagrams(Port& near, Port& far, const void* address = nullptr);

}  // namespace dapple::test
