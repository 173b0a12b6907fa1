#pragma once

#include <memory>
#include <string>

#include "test/api/fixture.h"

namespace dapple::test {

// A network namespace with nothing in it but loopback.
class Network {
public:
    Network();
    Network(const Network&) = delete;
    ~Network();

    // Sockets and threads stay in the namespace in which they were made.
    template <typename Action>
    auto inside(const Action& action) const {
        const Stay stay(fd_);
        return action();
    }

    // Returns what it prints.
    std::string run(const std::string& script) const;
    // A link that leads nowhere.
    void add(const std::string& name, const std::string& address, const char* state = "up") const;
    std::unique_ptr<Node> open_ia(const char* adapter, const char* interface = "") const;
    std::string path() const;

private:
    class Stay {
    public:
        explicit Stay(int network);
        Stay(const Stay&) = delete;
        ~Stay();

    private:
        int home_;
    };

    int fd_ = -1;
};

// Two hosts on a veth pair.
struct Hosts {
    Hosts();

    Network here;
    Network there;
};

// If not, it says that the case is skipped.
bool may_make_networks(const char* name);

#define NETWORK_CASE_AS(body, name)            \
    void body();                               \
    TEST_CASE(name) {                          \
        if (may_make_networks(name)) (body)(); \
    }                                          \
    void body()
#define NETWORK_CASE(name) NETWORK_CASE_AS(DOCTEST_ANONYMOUS(in_networks_), name)

DAT_IA_ADDRESS_PTR address_of(const Node& node);
void join(const Network& from, const Endpoint& active, const Network& to, const Node& node,
          const Endpoint& passive);
void expect_long_message(Node& from, const Endpoint& sender, Node& to, const Endpoint& receiver);

}  // namespace dapple::test
