#pragma once

#include <map>
#include <memory>

#include "adapter/adapter.h"
#include "dapl/core/ia.h"
#include "dapl/tagged/handshake.h"

namespace dapple::tagged {

// A service point's listener. A connection's lanes come to the same port as it did, since only that
// one is known to be open in a firewall. So they are told apart here, and the listener stays until
// they have come, even if the service point is freed. The control lock guards this.
class Doorway final : public std::enable_shared_from_this<Doorway>,
                      adapter::ListenerObserver,
                      NonMovable {
public:
    class Guest {
    public:
        virtual void on_lane_request(
            const Greeting& greeting,
            std::unique_ptr<adapter::ConnectionRequest> request) noexcept = 0;

    protected:
        ~Guest() = default;
    };

    // While it lives, the lanes that bring its token go to the guest.
    class Invitation : dapple::NonMovable {
    public:
        Invitation(std::shared_ptr<Doorway> doorway, Guest& guest);
        ~Invitation() { doorway_->guests_.erase(token_); }

        Token token() const noexcept { return token_; }

    private:
        std::shared_ptr<Doorway> doorway_;
        Token token_;
    };

    // As Adapter::listen(), but it takes over one that has no owner.
    static std::shared_ptr<Doorway> open(Ia& ia, std::uint16_t port,
                                         adapter::ListenerObserver& owner);
    Doorway(Ia& ia, std::uint16_t port);
    ~Doorway();

    std::uint16_t port() const noexcept { return listener_->port(); }
    // Other requests are then refused as if nobody listened.
    void disown() noexcept { owner_ = nullptr; }

private:
    void on_request(std::unique_ptr<adapter::ConnectionRequest> request) noexcept override;

    Ia& ia_;
    adapter::ListenerObserver* owner_ = nullptr;
    std::map<Token, Guest*> guests_;
    std::unique_ptr<adapter::Listener> listener_;
};

}  // namespace dapple::tagged
