#include "soft_adapter/engine.h"

#include "base/settings.h"

namespace dapple::soft {

Engine::Engine(Reactor& reactor, const SocketAddress& address)
    : reactor_(reactor), address_(address), scheduler_(reactor) {
    if (settings::number(settings::kShmMapRegions) != 0)
        shared_pages_ = mapped::SharedPages::open();
}

void Engine::add_transport(std::unique_ptr<Transport> transport) {
    scheduler_.add_source(transports_.emplace_back(std::move(transport))->ready_source());
}

Transport* Engine::transport_to(const SocketAddress& peer, const Transport* tried) const {
    for (const auto& transport : transports_) {
        if (tried == nullptr && transport->reaches(peer)) return transport.get();
        if (tried == transport.get()) tried = nullptr;
    }
    return nullptr;
}

bool Engine::have_peers_copies_ended(RemoteKey key, Clock::duration awaited) noexcept {
    bool all_ended = true;
    for (const auto& transport : transports_) {
        all_ended &= transport->have_copies_ended(key, awaited);
    }
    return all_ended;
}

mapped::Exporter* Engine::exporter() const noexcept {
    for (const auto& transport : transports_) {
        if (mapped::Exporter* exporter = transport->exporter()) return exporter;
    }
    return nullptr;
}

}  // namespace dapple::soft
