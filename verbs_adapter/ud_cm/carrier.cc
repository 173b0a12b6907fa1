#include "verbs_adapter/ud_cm/carrier.h"

#include <chrono>
#include <utility>

#include "base/backoff.h"
#include "base/log.h"
#include "base/random.h"
#include "verbs_adapter/ud_cm/mailbox.h"
#include "verbs_adapter/ud_cm/protocol.h"

namespace dapple::verbs::ud_cm {
namespace {

// An IA that closes waits this long for its disconnects to be acknowledged, and repeats them.
constexpr std::chrono::milliseconds kLongestFarewell{1000};

Timing timing_of(const SiteSettings::Ud& site) noexcept {
    return {.request = {site.reply_wait, site.sends},
            .reply = {site.ready_wait, site.sends},
            .disconnect = {site.disconnect_wait, site.disconnect_retries + 1},
            .last_word = site.time_wait};
}

class Listeners final : public adapter::Listener {
public:
    std::uint16_t port() const noexcept override { return by_lid->port(); }

    std::unique_ptr<adapter::Listener> by_lid;
    std::unique_ptr<adapter::Listener> by_ip;  // may be null
};

class Carrier final : public handshake::Carrier, Wire {
public:
    Carrier(const handshake::Wiring& wiring, std::unique_ptr<handshake::Carrier> sockets)
        : sockets_(std::move(sockets)),
          timer_(wiring.device().reactor(), [this] { protocol_.on_time(); }),
          mailbox_(wiring, [this](const Packet& packet) { protocol_.receive(packet); }),
          protocol_(*this, mailbox_.station(), timing_of(wiring.device().site().ud),
                    random_value<std::uint32_t>()) {}

    // The service thread has stopped.
    ~Carrier() override {
        const Deadline deadline = now() + kLongestFarewell;
        for (Backoff backoff; mailbox_.is_sending() || protocol_.is_closing();) {
            if (now() >= deadline) return;
            if (!mailbox_.poll()) backoff.pause();
            protocol_.on_time();
        }
    }

    const char* name() const noexcept override { return "ud"; }
    SocketAddress address() const noexcept override { return address_of(mailbox_.station()); }

    SocketAddress resolve(const adapter::Destination& peer) const noexcept override {
        return peer.address.is_by_lid() ? peer.address : sockets_->resolve(peer);
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              handshake::RequestObserver& observer) override {
        auto both = std::make_unique<Listeners>();
        if (port != 0) both->by_lid = protocol_.listen(port, observer);
        both->by_ip = listen_by_ip(port, observer);
        if (port != 0) return both;

        // The kernel has picked a port, which may be one that we could not have it listen on.
        if (both->by_ip && protocol_.is_listening(both->by_ip->port())) {
            return listen(0, observer);
        }
        both->by_lid = protocol_.listen(both->by_ip ? both->by_ip->port() : 0, observer);
        return both;
    }

    std::unique_ptr<handshake::Dialogue> call(const adapter::Destination& peer,
                                              const Message& request,
                                              handshake::Party& party) override {
        if (!peer.address.is_by_lid()) return sockets_->call(peer, request, party);
        const auto station = station_at(peer.address);
        if (!station) throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
        mailbox_.prepare_for(*station);
        return protocol_.call(*station, peer.port, request, party);
    }

private:
    // Each IA has qualifiers of its own, as with OFA DAPL, and a host has one set of TCP ports.
    std::unique_ptr<adapter::Listener> listen_by_ip(std::uint16_t port,
                                                    handshake::RequestObserver& observer) {
        try {
            return sockets_->listen(port, observer);
        } catch (const std::runtime_error& error) {
            log_at(LogLevel::warning, "qualifier %u cannot be dialled by IP address: %s", port,
                   error.what());
            return nullptr;
        }
    }

    void send(const Station& peer, const Envelope& envelope,
              const Message& message) noexcept override {
        mailbox_.send(peer, envelope, message);
    }
    Deadline now() const noexcept override { return Clock::now(); }
    void wake_at(Deadline time) noexcept override { timer_.start(time - now()); }

    const std::unique_ptr<handshake::Carrier> sockets_;
    Timer timer_;
    Mailbox mailbox_;
    Protocol protocol_;
};

}  // namespace

std::unique_ptr<handshake::Carrier> make_carrier(const handshake::Wiring& wiring,
                                                 std::unique_ptr<handshake::Carrier> sockets) {
    return std::make_unique<Carrier>(wiring, std::move(sockets));
}

}  // namespace dapple::verbs::ud_cm
