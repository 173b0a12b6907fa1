#pragma once

#include <boost/intrusive/set.hpp>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <tuple>

#include "verbs_adapter/ud_cm/link.h"

namespace dapple::verbs::ud_cm {

// What a Protocol needs of the world. A packet may be lost, copied or overtaken.
class Wire {
public:
    virtual void send(const Station& peer, const Envelope& envelope,
                      const Message& message) noexcept = 0;
    virtual Deadline now() const noexcept = 0;
    // Asks for Protocol::on_time(), in place of any earlier request.
    virtual void wake_at(Deadline time) noexcept = 0;

protected:
    ~Wire() = default;
};

// How a message is repeated until it is answered. Each wait is twice the one before.
struct Persistence {
    std::chrono::milliseconds first_wait;
    unsigned sends;
};

struct Timing {
    Persistence request;
    Persistence reply;
    Persistence disconnect;
    std::chrono::milliseconds last_word;  // how long a reject, or a datagram's ready, is kept
};

// One station's dialogues. It makes each of them reliable, and tells its party of each step once.
//
//   caller                          callee
//   requesting  --- request ---->   pending
//   replied     <--- reply ------   accepting      or a reject, or a refusal
//   connected   ---- ready ----->   connected
//   closing     -- disconnect -->   over           from either side
//   over        <- disconnected -
//
// A caller that gives up sends a refusal, which OFA DAPL ignores.
class Protocol : NonMovable {
public:
    Protocol(Wire& wire, const Station& own, const Timing& timing, std::uint32_t seed) noexcept;

    // What these two return must be destroyed before the protocol, and so must each request.
    // Port 0 picks a free one. A port that is taken gets DAT_CONN_QUAL_IN_USE.
    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              handshake::RequestObserver& observer);
    std::unique_ptr<handshake::Dialogue> call(const Station& peer, std::uint16_t port,
                                              const Message& request, handshake::Party& party);

    // If this throws std::bad_alloc, the packet is as good as lost.
    void receive(const Packet& packet);
    void on_time() noexcept;

    bool is_listening(std::uint16_t port) const noexcept { return listeners_.contains(port); }
    // Whether some peer has yet to acknowledge a disconnect.
    bool is_closing() const noexcept;
    std::size_t link_count() const noexcept { return links_.size(); }

private:
    class Listener;
    class Dialogue;
    class Request;
    using State = Link::State;
    // The peer's LID, queue and port, and our own port.
    using Key = std::tuple<std::uint16_t, std::uint32_t, std::uint32_t, std::uint32_t>;

    static Key key_of(const Label& peer, const Label& own) noexcept {
        return {peer.lid, peer.queue, peer.port, own.port};
    }
    std::uint32_t next_id() noexcept;
    handshake::End own_end(bool datagram) const noexcept;

    // What the peer does.
    bool is_copy(const Packet& request, const Link& link) const noexcept;
    void displace(Link& link) noexcept;
    void on_new_request(const Packet& packet);
    void on_reply(Link& link, const Packet& packet) noexcept;
    void on_no(Link& link, const Packet& packet) noexcept;
    void on_ready(Link& link) noexcept;
    void on_disconnect(Link& link) noexcept;
    void answer_stranger(const Packet& packet) noexcept;

    // What this side does.
    void turn_away(Link& link, Kind kind, adapter::PrivateData data) noexcept;
    void release(Link& link) noexcept;
    void on_due(Link& link) noexcept;

    void send(Link& link, Kind kind) noexcept;
    void send_last(Link& link) noexcept;
    void insist(Link& link, State state) noexcept;
    void repeat(Link& link) noexcept;
    const Persistence& persistence_of(const Link& link) const noexcept;
    void schedule(Link& link, Clock::duration delay) noexcept;

    void end(Link& link, DAT_EVENT_NUMBER event, adapter::PrivateData data = {}) noexcept;
    void finish(Link& link) noexcept;
    void forget(Link& link) noexcept;

    Wire& wire_;
    const Station own_;
    const Timing timing_;
    std::minstd_rand random_;
    std::uint32_t last_id_;
    std::map<std::uint16_t, handshake::RequestObserver*> listeners_;
    boost::intrusive::multiset<Link, boost::intrusive::constant_time_size<false>> schedule_;
    std::map<Key, std::shared_ptr<Link>> links_;
    const Link* delivering_ = nullptr;  // whose request its listener is being given
};

}  // namespace dapple::verbs::ud_cm
