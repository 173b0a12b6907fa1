#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "adapter/memory.h"
#include "adapter/queues.h"
#include "base/byte_order.h"
#include "base/mapping.h"

// A lane is a connection that the DAT layer makes for its own traffic. On the wire it is like any
// other. Its completions go to an observer, and never to the program.
namespace dapple::adapter {

// All three come under the domain's lock. The first two may come from inside any call on any queue
// of the domain, a post on this lane included, and must not post.
class LaneObserver {
public:
    // The bytes last only for the call, and may lie where the peer can still change them.
    virtual void on_message(std::span<const std::byte> bytes) noexcept = 0;
    virtual void on_completion(const Completion& completion) noexcept = 0;
    // It may post now. This follows ask_for_turn(), and may also come unasked.
    virtual void on_turn() noexcept = 0;

protected:
    ~LaneObserver() = default;
};

struct LaneConfig {
    ProtectionDomain* domain;
    CompletionQueue* served_by;  // its polls and its waiter do the lane's work
    QueueShape requests;
    // With a depth of 0, the lane has buffers of its own, and gives each message to on_message().
    // Capabilities says how many may be on their way at once, and how long each may be.
    QueueShape receives;
    QueuePairObserver* connection_observer;
    LaneObserver* observer;

    bool takes_messages() const noexcept { return receives.depth == 0; }
};

// The first words of a message.
struct MessageHead {
    std::array<BigEndian<std::uint64_t>, 3> words;
    std::uint32_t size;  // in bytes: two words, or all three
};

enum class Sent : std::uint8_t {
    yes,       // it has succeeded, and there is no completion
    declined,  // nothing has changed
    in_doubt,  // the peer is closing, and may not get it. Nothing more may be sent
};

class Lane : NonMovable {
public:
    virtual ~Lane() = default;

    // For connecting and closing. Posts go through the calls below.
    virtual QueuePair& queue_pair() noexcept = 0;
    // Does for one more queue what LaneConfig::served_by does. The two come to share a domain.
    virtual void serve_also_by(CompletionQueue& queue) = 0;

    // The rest need the domain's lock. The caller keeps the work queues from overflowing.
    virtual void post(const Request& request) noexcept = 0;
    virtual void post(const Receive& receive) noexcept = 0;
    // Sends a message from memory that need not be registered, if it can do so at once.
    virtual Sent try_send(const MessageHead& head, std::span<const std::byte> rest) noexcept = 0;
    // From one of the observer's calls that must not post.
    virtual void ask_for_turn() noexcept = 0;
};

// Registered memory of the library's own. Making and destroying it may give up the control lock.
class LaneBuffers : NonMovable {
public:
    LaneBuffers(ProtectionDomain& domain, std::size_t count, std::uint32_t bytes_each)
        : pages_(Mapping::uninherited(count * bytes_each)),
          region_(domain.register_region(pages_.as<void>(), count * bytes_each,
                                         DAT_MEM_PRIV_LOCAL_WRITE_FLAG)),
          key_(value_of(region_->local_key())),
          bytes_each_(bytes_each) {}

    std::byte* at(std::size_t index) const noexcept {
        return pages_.as<std::byte>() + index * bytes_each_;
    }
    Segment segment(std::size_t index, std::uint32_t length) const noexcept {
        return {reinterpret_cast<std::uint64_t>(at(index)), length, key_};
    }

private:
    Mapping pages_;
    std::unique_ptr<Region> region_;
    std::uint32_t key_;
    std::uint32_t bytes_each_;
};

}  // namespace dapple::adapter
