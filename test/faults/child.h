#pragma once

#include <functional>

#include "test/api/peer.h"

namespace dapple::test {

// A forked process that runs `body`, with the usual checks. Make it before any IA is open.
class Child : public Channel {
public:
    enum class Pids : bool { shared, own_namespace };

    explicit Child(const std::function<void(const Channel& parent)>& body,
                   Pids pids = Pids::shared);
    Child(const Child&) = delete;
    ~Child();

    // These two wait for the signal's effect.
    void stop() const;
    void kill();
    void resume() const;
    bool succeeded();

private:
    pid_t pid_;
};

// The two halves of making a connection, with a channel between them.
Endpoint accept_from(const Channel& other, const Node& node);
Endpoint connect_to(const Channel& other, const Node& node);

// The same for datagrams, of up to 4 KiB. The side that connects gets its way to the other.
Endpoint datagram_endpoint(const Node& node);
void accept_datagrams(const Listener& listener, const Endpoint& ep);
DAT_IB_ADDR_HANDLE expect_way(const Endpoint& ep);
DAT_RETURN send_datagram(const Endpoint& ep, const Region& source, DAT_IB_ADDR_HANDLE way);

// These print the line that marks a skipped case.
bool skips(bool lacking, const char* reason);
bool lacks_root();
bool lacks_pid_namespaces();

}  // namespace dapple::test
