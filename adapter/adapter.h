#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "adapter/error.h"
#include "adapter/lanes.h"
#include "adapter/memory.h"
#include "adapter/queues.h"
#include "base/reactor.h"
#include "base/socket_address.h"

// The interface between the DAT layer and a transport. An adapter moves bytes, makes connections
// and states its capabilities; DAT's states, argument checks and lifetimes are not its business.
//
// Threads. Each IA has one Reactor, whose mutex is the control lock. Calls marked "data path" come
// from any thread, with or without it, and take the lock of their queue's progress domain. Every
// other call, destructors included, comes under the control lock. Registering, revoking and closing
// may give it up while they wait.
//
// Observers are called under the control lock, perhaps from inside the call that caused the event.
// One may call load(), set_high_watermark() and the marker calls, and drop a ConnectionRequest or
// an AddressHandle, but does nothing else to the adapter. Those marked "under the domain's lock"
// come from the data path instead, and take only leaf locks. The reactor stops before the adapter
// is destroyed.
//
// Lifetimes. An object is destroyed before those that it was made from.
namespace dapple::adapter {

struct Capabilities {
    std::string device_name;
    std::string vendor_name;
    std::uint32_t hardware_version;
    std::uint32_t firmware_major;
    std::uint32_t firmware_minor;

    std::uint32_t max_queue_pairs;
    std::uint32_t max_queue_depth;
    std::uint32_t max_segments;
    std::uint32_t max_read_segments;
    std::uint32_t max_reads_in;
    std::uint32_t max_reads_out;
    std::uint32_t max_completion_queues;
    std::uint32_t max_domains;
    std::uint32_t max_regions;
    std::uint64_t max_region_bytes;
    std::uint32_t max_windows;        // 0 if there are none
    std::uint32_t max_shared_queues;  // likewise
    std::uint32_t max_shared_depth;
    std::uint32_t max_message_bytes;
    std::uint32_t mtu;           // also the longest datagram
    std::uint32_t lane_buffers;  // for messages: see LaneConfig
    std::uint32_t lane_buffer_bytes;

    std::uint32_t max_connect_data;
    std::uint32_t max_accept_data;
    std::uint32_t max_reject_data;

    bool atomics;
    bool immediate_data;
    bool datagrams;
    bool queue_pair_windows;
    bool read_needs_remote_write;  // on the region that a read fills, as iWARP has it
    bool qualifiers_wrap;          // a wide one keeps its low 16 bits, as with libdaploscm

    // Further named attributes, for dat_ia_query.
    std::vector<std::pair<std::string, std::string>> attributes;
};

class AdapterObserver {
public:
    // A DAT_ASYNC_ERROR_* event about the device or its port.
    virtual void on_device_event(DAT_EVENT_NUMBER event) noexcept = 0;

protected:
    ~AdapterObserver() = default;
};

class ListenerObserver {
public:
    virtual void on_request(std::unique_ptr<ConnectionRequest> request) noexcept = 0;

protected:
    ~ListenerObserver() = default;
};

// Its requests outlive it.
class Listener : NonMovable {
public:
    virtual ~Listener() = default;
    virtual std::uint16_t port() const noexcept = 0;
};

class Adapter : NonMovable {
public:
    virtual ~Adapter() = default;

    // These two never change, and need no mutex.
    virtual const Capabilities& capabilities() const noexcept = 0;
    virtual SocketAddress address() const noexcept = 0;

    virtual std::unique_ptr<ProtectionDomain> create_domain() = 0;
    virtual std::unique_ptr<CompletionQueue> create_completion_queue(
        std::size_t entries, CompletionObserver& observer) = 0;
    virtual std::unique_ptr<SharedReceiveQueue> create_shared_queue(
        ProtectionDomain& domain, QueueShape shape, SharedReceiveObserver& observer) = 0;
    virtual std::unique_ptr<QueuePair> create_queue_pair(const QueuePairConfig& config) = 0;
    virtual std::unique_ptr<Lane> create_lane(const LaneConfig& config) = 0;  // may register

    // Port 0 picks a free one. A port that is taken gets DAT_CONN_QUAL_IN_USE.
    virtual std::unique_ptr<Listener> listen(std::uint16_t port, ListenerObserver& observer) = 0;

    // Data path. A thread that has polled is about to sleep, so the service thread should take
    // over.
    virtual void hand_over() noexcept = 0;
};

}  // namespace dapple::adapter
