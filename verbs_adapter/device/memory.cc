#include "verbs_adapter/device/memory.h"

#include <cerrno>
#include <tuple>
#include <utility>

#include "base/membarrier.h"

namespace dapple::verbs {
namespace {

unsigned remote_rights(adapter::Access access) noexcept {
    unsigned rights = 0;
    if ((access & DAT_MEM_PRIV_REMOTE_READ_FLAG) != 0) rights |= IBV_ACCESS_REMOTE_READ;
    if ((access & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) != 0) rights |= IBV_ACCESS_REMOTE_WRITE;
    if ((access & DAT_IB_MEM_PRIV_REMOTE_ATOMIC) != 0) rights |= IBV_ACCESS_REMOTE_ATOMIC;
    return rights;
}

}  // namespace

Domain::Domain(const Device& device)
    : device_(device),
      hardware_(owned(loaded::ibv_alloc_pd(device.context()), "ibv_alloc_pd",
                      DAT_RESOURCE_PROTECTION_DOMAIN)),
      has_windows_((device.limits().device_cap_flags & IBV_DEVICE_MEM_WINDOW) != 0) {}

std::unique_ptr<adapter::Region> Domain::register_region(void* address, std::uint64_t length,
                                                         adapter::Access access) {
    unsigned rights = remote_rights(access);
    if ((access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) != 0) rights |= IBV_ACCESS_LOCAL_WRITE;

    const Reactor::Unlocked unlocked(device_.reactor());  // pinning takes time for each page
    const unsigned bindable = has_windows_ ? IBV_ACCESS_MW_BIND : 0;
    ibv_mr* region = loaded::ibv_reg_mr(hardware_.get(), address, length, rights | bindable);
    if (region == nullptr && errno == EFAULT && has_windows_) {
        // The kernel allows windows only on writable pages, and these may be read-only.
        region = loaded::ibv_reg_mr(hardware_.get(), address, length, rights);
    }
    if (region == nullptr && errno == EFAULT) throw Error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
    return std::make_unique<Region>(device_,
                                    owned(region, "ibv_reg_mr", DAT_RESOURCE_MEMORY_REGION),
                                    (rights & IBV_ACCESS_REMOTE_WRITE) != 0);
}

std::unique_ptr<adapter::Window> Domain::create_window(adapter::WindowScope scope) {
    return std::make_unique<Window>(*hardware_, scope);
}

Region::Region(const Device& device, Owned<ibv_mr> hardware, bool peers_may_write) noexcept
    : device_(device),
      hardware_(std::move(hardware)),
      peers_may_write_(peers_may_write),
      local_key_{hardware_->lkey},
      remote_key_{hardware_->rkey} {}

void Region::revoke() {
    if (!hardware_) return;
    deregister();
    if (peers_may_write_ && device_.may_write_after_deregistration()) {
        const Reactor::Unlocked unlocked(device_.reactor());
        await_kernel_grace_period();
    }
}

void Region::deregister() {
    const Reactor::Unlocked unlocked(device_.reactor());
    // EIO: the device is gone, and the key with it. Otherwise a window is still bound here.
    const int error = loaded::ibv_dereg_mr(hardware_.get());
    if (error != 0 && error != EIO) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE);
    std::ignore = hardware_.release();
}

Window::Window(ibv_pd& domain, adapter::WindowScope scope) noexcept
    : domain_(domain),
      type_(scope == adapter::WindowScope::domain ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2) {}

// This keeps the control lock: a window has no pages to unpin, and a queue pair that closed
// meanwhile could not be destroyed with the window still bound through it.
void Window::revoke() {
    if (current_) current_->reset();
    current_.reset();
}

SharedWindow Window::prepare(const adapter::Bind& bind) {
    if (bind.region == nullptr || bind.length == 0) {
        current_.reset();
    } else if (!current_ || type_ == IBV_MW_TYPE_2) {  // only type 1 can be bound again
        current_ = std::make_shared<Owned<ibv_mw>>(
            owned(::ibv_alloc_mw(&domain_, type_), "ibv_alloc_mw", DAT_RESOURCE_MEMORY_REGION));
    }
    return current_;
}

int Window::post(ibv_qp& queue_pair, ibv_send_wr request, const adapter::Bind& bind) noexcept {
    ibv_mw* window = current_->get();
    const ibv_mw_bind_info range{
        .mr = static_cast<Region*>(bind.region)->hardware(),
        .addr = bind.address,
        .length = bind.length,
        .mw_access_flags = remote_rights(bind.access),
    };
    if (type_ == IBV_MW_TYPE_1) {
        ibv_mw_bind binding{request.wr_id, request.send_flags, range};
        return ::ibv_bind_mw(&queue_pair, window, &binding);
    }

    // The low byte of a type 2 key is ours. Counting it up keeps an old key from coming back.
    const std::uint32_t key = (window->rkey & ~0xFFU) | ++key_variant_;
    request.opcode = IBV_WR_BIND_MW;
    request.bind_mw = {window, key, range};
    ibv_send_wr* refused = nullptr;
    const int error = ::ibv_post_send(&queue_pair, &request, &refused);
    window->rkey = key;
    return error;
}

adapter::RemoteKey Window::key() const noexcept {
    return adapter::RemoteKey{current_ && *current_ ? (*current_)->rkey : 0};
}

AddressHandle::AddressHandle(Device& device, std::shared_ptr<ibv_pd> domain, ibv_ah_attr path,
                             std::uint32_t key)
    : device_(device),
      domain_(std::move(domain)),
      hardware_(
          owned(loaded::ibv_create_ah(domain_.get(), &path), "ibv_create_ah", DAT_RESOURCE_TEP)),
      key_(key) {}

// Any of the IA's datagram queue pairs may have used it.
AddressHandle::~AddressHandle() {
    for (LateSender* sender : device_.late_senders()) sender->finish_sends();
}

}  // namespace dapple::verbs
