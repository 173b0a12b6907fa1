#pragma once

#include <memory>
#include <optional>

#include "adapter/adapter.h"
#include "dapl/core/object.h"
#include "dapl/events/evd.h"
#include "dapl/objects/ep.h"

namespace dapple {

// A service point: public, reserved for one EP, or common (named by a socket address).
class Sp final : public Pooled<Sp, Kind::psp, DAT_INVALID_HANDLE_PSP>, adapter::ListenerObserver {
public:
    struct Settings {
        Kind kind;
        std::optional<DAT_CONN_QUAL> qualifier;  // empty for any that is free
        Evd* evd;
        DAT_PSP_FLAGS flags;
        Ep* reserved;
        DAT_COMM comm;
        SocketAddress address;
    };

    Sp(Ia& owner, const Settings& settings);
    ~Sp() override;

    // Null if the IA has none that would take a request for that qualifier now.
    static Sp* listening_on(const Ia& owner, DAT_CONN_QUAL qualifier) noexcept;

    DAT_CONN_QUAL qualifier() const noexcept { return qualifier_; }
    DAT_PSP_PARAM public_parameters() const noexcept;
    DAT_RSP_PARAM reserved_parameters() const noexcept;
    DAT_CSP_PARAM common_parameters() noexcept;

    // Makes a CR of the request and announces it. If this throws, `request` is untouched.
    void admit(std::unique_ptr<adapter::ConnectionRequest>& request,
               const std::shared_ptr<tagged::Doorway>& doorway);

private:
    bool is_spent() const noexcept { return kind() == Kind::rsp && !reserved_; }
    void on_request(std::unique_ptr<adapter::ConnectionRequest> request) noexcept override;

    Use<Evd> evd_;
    Use<Ep> reserved_;  // until its one request comes
    DAT_EP_HANDLE reserved_handle_;
    DAT_PSP_FLAGS flags_;
    DAT_COMM comm_;
    std::shared_ptr<tagged::Doorway> doorway_;
    DAT_CONN_QUAL qualifier_;
    SocketAddress address_;
};

}  // namespace dapple
