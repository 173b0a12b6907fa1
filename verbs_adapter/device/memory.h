#pragma once

#include <memory>

#include "adapter/queues.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/device/handles.h"

namespace dapple::verbs {

class Domain final : public adapter::ProtectionDomain {
public:
    explicit Domain(const Device& device);

    std::unique_ptr<adapter::Region> register_region(void* address, std::uint64_t length,
                                                     adapter::Access access) override;
    std::unique_ptr<adapter::Window> create_window(adapter::WindowScope scope) override;

    const std::shared_ptr<ibv_pd>& hardware() const noexcept { return hardware_; }

private:
    const Device& device_;
    std::shared_ptr<ibv_pd> hardware_;
    bool has_windows_;
};

class Region final : public adapter::Region {
public:
    Region(const Device& device, Owned<ibv_mr> hardware, bool peers_may_write) noexcept;

    void revoke() override;
    adapter::LocalKey local_key() const noexcept override { return local_key_; }
    adapter::RemoteKey remote_key() const noexcept override { return remote_key_; }

    ibv_mr* hardware() const noexcept { return hardware_.get(); }

private:
    void deregister();

    const Device& device_;
    Owned<ibv_mr> hardware_;
    bool peers_may_write_;
    adapter::LocalKey local_key_;
    adapter::RemoteKey remote_key_;
};

// A hardware window. A bind that is still queued shares it, and any holder may destroy it early.
using SharedWindow = std::shared_ptr<Owned<ibv_mw>>;

// Type 1 for WindowScope::domain, type 2 for WindowScope::queue_pair.
//
// A binding ends by destroying the hardware window. An invalidate is no substitute: a peer may have
// got there first, which some devices treat as a fault, and type 1 has none.
class Window final : public adapter::Window {
public:
    Window(ibv_pd& domain, adapter::WindowScope scope) noexcept;

    void revoke() override;

    // The hardware window for `bind` to be posted to, or null if it only unbinds.
    SharedWindow prepare(const adapter::Bind& bind);

    // Posts the bind that was prepared, with the wr_id and flags in `request`. Returns an errno.
    int post(ibv_qp& queue_pair, ibv_send_wr request, const adapter::Bind& bind) noexcept;

    adapter::RemoteKey key() const noexcept;

private:
    ibv_pd& domain_;
    ibv_mw_type type_;
    SharedWindow current_;
    std::uint8_t key_variant_ = 0;
};

class AddressHandle final : public adapter::AddressHandle {
public:
    AddressHandle(Device& device, std::shared_ptr<ibv_pd> domain, ibv_ah_attr path,
                  std::uint32_t key);
    ~AddressHandle() override;

    ibv_ah* hardware() const noexcept { return hardware_.get(); }
    std::uint32_t key() const noexcept { return key_; }  // the peer's Q_Key

private:
    Device& device_;
    std::shared_ptr<ibv_pd> domain_;
    Owned<ibv_ah> hardware_;
    std::uint32_t key_;
};

}  // namespace dapple::verbs
