#pragma once

#include <sys/types.h>

#include <cstddef>

#include "test/api/fixture.h"

namespace dapple::test {

// One end of the socket between a test and its peer.
class Channel {
public:
    template <typename T>
    void tell(const T& value) const {
        put(&value, sizeof value);
    }

    template <typename T>
    T hear() const {
        T value{};
        get(&value, sizeof value);
        return value;
    }

    int fd = -1;

private:
    void put(const void* data, std::size_t size) const;
    void get(void* data, std::size_t size) const;
};

// Another process, which plays a role of the program peer_roles beside this one. It dies with
// this object.
class Peer : public Channel {
public:
    static constexpr int kChannelFd = 100;

    explicit Peer(const char* role);
    Peer(const Peer&) = delete;
    ~Peer();

    // Answers its connect_to_test().
    Endpoint accept(const Node& node) const { return accept(node, node.endpoint()); }
    Endpoint accept(const Node& node, const Endpoint& ep) const;

    pid_t pid() const { return pid_; }
    void stop() const;
    void resume() const;
    void kill() const;
    // Waits for it to end. Whether it did so by itself, with all its own checks passed.
    bool succeeded();

private:
    pid_t pid_ = -1;
};

// The fixture of a role, which is a doctest case so that it can use the same checks.
struct Role {
    Role();

    Endpoint connect_to_test(const Node& node,
                             const DAT_EP_ATTR& attributes = endpoint_attributes()) const;

    const Channel test{Peer::kChannelFd};
};

// One round of the role "target", which makes no DAT call while a send and a write arrive.
struct TargetRound {
    enum class Manner { asleep, spinning, spinning_after_polling, finished };

    // Its region: a word for atomics, then bytes to read, the receive, and the write's sink.
    static constexpr std::size_t kMaxSize = 300 * kKiB;
    static constexpr std::size_t kReadable = 64;
    static constexpr std::size_t kReceived = kReadable + kMaxSize + 1;
    static constexpr std::size_t kWritten = kReceived + kMaxSize + 2;
    static constexpr std::size_t kRegionSize = kWritten + kMaxSize;

    Manner manner;
    std::size_t size;
    unsigned pattern;
    bool send_is_last;
};

}  // namespace dapple::test
