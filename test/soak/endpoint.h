#pragma once

#include <atomic>

#include "test/soak/buffer.h"

namespace dapple::soak {

// Where the two ends of one connection find each other, in memory that they share.
struct Rendezvous {
    std::atomic<std::uint32_t> qualifier;  // 0 until one of them listens
};

// What an endpoint has in common with others.
struct Queues {
    DAT_EVD_HANDLE receives;
    DAT_EVD_HANDLE requests;
    DAT_SRQ_HANDLE srq = DAT_HANDLE_NULL;
};

DAT_EVD_HANDLE create_evd(const Site& site, int streams, DAT_COUNT length);
DAT_EVENT next_event(const Site& site, DAT_EVD_HANDLE evd, const char* what);

// One end of a connection, for a thread that does one thing at a time. Each kind of event has an
// EVD of its own, unless it is given queues. Those, and memory that it uses, must outlive it.
class Endpoint {
public:
    static constexpr std::uint32_t kDepth = 64;

    explicit Endpoint(const Site& site, DAT_SERVICE_TYPE service = DAT_SERVICE_TYPE_RC);
    Endpoint(const Site& site, const Queues& queues,
             DAT_SERVICE_TYPE service = DAT_SERVICE_TYPE_RC);
    Endpoint(const Endpoint&) = delete;
    ~Endpoint();

    DAT_EP_HANDLE handle() const { return ep_; }
    DAT_EVD_HANDLE receive_evd() const { return receives_; }

    // Both return once the connection is established.
    void connect(const Rendezvous& rendezvous) const;
    void accept(Rendezvous& rendezvous) const;
    void disconnect(DAT_CLOSE_FLAGS flags) const;
    // For DISCONNECTED or BROKEN.
    void await_end() const;

    void receive(DAT_LMR_TRIPLET sink) const;
    void send(DAT_LMR_TRIPLET source) const;
    void write(DAT_LMR_TRIPLET source, DAT_RMR_TRIPLET sink, int flags = 0) const;
    void read(DAT_LMR_TRIPLET sink, DAT_RMR_TRIPLET source) const;

    // These wait for the next completion.
    DAT_DTO_COMPLETION_EVENT_DATA next_request() const;
    DAT_DTO_COMPLETION_EVENT_DATA next_receive() const;
    // The same, where it must be a success.
    void finish_request(const char* what) const;
    void finish_receive(const char* what) const;
    // Makes progress, where no receive is posted.
    void poll() const;

private:
    void await_established() const;

    const Site& site_;
    DAT_EVD_HANDLE receives_;
    DAT_EVD_HANDLE requests_;
    DAT_EVD_HANDLE connections_ = create_evd(site_, DAT_EVD_CONNECTION_FLAG, kDepth);
    bool owns_queues_ = false;
    DAT_EP_HANDLE ep_ = DAT_HANDLE_NULL;
};

}  // namespace dapple::soak
