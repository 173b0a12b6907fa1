#include "dapl/tagged/doorway.h"

#include "base/random.h"

namespace dapple::tagged {

Doorway::Invitation::Invitation(std::shared_ptr<Doorway> doorway, Guest& guest)
    : doorway_(std::move(doorway)), token_(random_value<Token>()) {
    doorway_->guests_.emplace(token_, &guest);
}

std::shared_ptr<Doorway> Doorway::open(Ia& ia, std::uint16_t port,
                                       adapter::ListenerObserver& owner) {
    const auto known = ia.doorways.find(port);
    const bool is_vacant = known != ia.doorways.end() && known->second->owner_ == nullptr;
    auto doorway =
        is_vacant ? known->second->shared_from_this() : std::make_shared<Doorway>(ia, port);
    doorway->owner_ = &owner;
    return doorway;
}

Doorway::Doorway(Ia& ia, std::uint16_t port)
    : ia_(ia), listener_(ia.transport().listen(port, *this)) {
    ia.doorways[listener_->port()] = this;
}

Doorway::~Doorway() { ia_.doorways.erase(port()); }

void Doorway::on_request(std::unique_ptr<adapter::ConnectionRequest> request) noexcept {
    const auto greeting =
        request->is_datagram() ? std::nullopt : find_greeting(request->private_data());
    if (!greeting) {
        if (owner_ != nullptr) owner_->on_request(std::move(request));
    } else if (const auto guest = guests_.find(greeting->token); guest != guests_.end()) {
        guest->second->on_lane_request(*greeting, std::move(request));
    }
}

}  // namespace dapple::tagged
