#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/fifo.h"
#include "base/non_movable.h"
#include "base/process_wide.h"

namespace dapple {

// DAT_HANDLE_TYPE, and two kinds of our own.
enum class Kind : std::uint32_t {
    cr = DAT_HANDLE_TYPE_CR,
    ep = DAT_HANDLE_TYPE_EP,
    evd = DAT_HANDLE_TYPE_EVD,
    ia = DAT_HANDLE_TYPE_IA,
    lmr = DAT_HANDLE_TYPE_LMR,
    psp = DAT_HANDLE_TYPE_PSP,
    pz = DAT_HANDLE_TYPE_PZ,
    rmr = DAT_HANDLE_TYPE_RMR,
    rsp = DAT_HANDLE_TYPE_RSP,
    cno = DAT_HANDLE_TYPE_CNO,
    srq = DAT_HANDLE_TYPE_SRQ,
    csp = DAT_HANDLE_TYPE_CSP,
    datagram_route,
    none,
};

// What a handle points at. It lies just before its object and outlives it, so a freed handle can
// still be dispatched and recognised.
struct HandleHeader {
    const DAT_PROVIDER* table = nullptr;  // first, as the provider interface requires
    std::atomic<Kind> kind = Kind::none;
    std::atomic<std::uint64_t> consumer_context = 0;
    HandleHeader* older = nullptr;  // links every header that was ever made
};

inline Kind kind_of(DAT_HANDLE handle) noexcept {
    constexpr std::uintptr_t kNullPage = 4096;  // null, and markers such as DAT_EVD_ASYNC_EXISTS
    if (reinterpret_cast<std::uintptr_t>(handle) < kNullPage) return Kind::none;
    // Acquire pairs with the release in Object::publish().
    return static_cast<const HandleHeader*>(handle)->kind.load(std::memory_order_acquire);
}

// Memory for the objects of one type, each behind a HandleHeader. It is never returned to the
// system, and a freed slot waits behind many others before it is used again. In a forked child, all
// the handles that it inherited are invalid.
class SlotPool : NonMovable {
public:
    constexpr SlotPool(std::size_t size, std::size_t alignment) noexcept
        : size_(size), alignment_(alignment) {}

    HandleHeader* allocate();
    void release(HandleHeader* slot) noexcept;

private:
    struct Slots {
        std::size_t made = 0;
        Fifo<HandleHeader*> freed;  // with room for all that were made
    };

    std::size_t size_;
    std::size_t alignment_;
    ProcessWide<Slots> slots_;
};

}  // namespace dapple
