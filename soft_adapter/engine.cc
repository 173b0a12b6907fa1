#include "soft_adapter/engine.h"

namespace dapple::soft {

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

bool Engine::have_peers_copies_ended(RemoteKey key) noexcept {
    bool all_ended = true;
    for (const auto& transport : transports_) all_ended &= transport->have_copies_ended(key);
    return all_ended;
}

}  // namespace dapple::soft
