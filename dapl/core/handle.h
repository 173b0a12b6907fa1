#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/cpu.h"
#include "base/fifo.h"
#include "base/non_movable.h"
#include "base/process_wide.h"

namespace dapple {

// DAT_HANDLE_TYPE, and kinds of our own.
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
    tag_group,
    datagram_route,
    none,
};

// What a handle points at. It lies just before its object and outlives it, so a freed handle can
// still be dispatched and recognised.
struct HandleHeader {
    const DAT_PROVIDER* table = nullptr;  // first, as the provider interface requires
    std::atomic<Kind> kind = Kind::none;
    std::atomic<std::uint32_t> borrowers = 0;  // see Borrow
    std::atomic<std::uint64_t> consumer_context = 0;
    HandleHeader* older = nullptr;  // links every header that was ever made
};

inline Kind kind_in_header(DAT_HANDLE handle) noexcept {
    // Acquire pairs with the release in Object::reinstate().
    return static_cast<const HandleHeader*>(handle)->kind.load(std::memory_order_acquire);
}

inline Kind kind_of(DAT_HANDLE handle) noexcept {
    constexpr std::uintptr_t kNullPage = 4096;  // null, and markers such as DAT_EVD_ASYNC_EXISTS
    if (reinterpret_cast<std::uintptr_t>(handle) < kNullPage) return Kind::none;
    return kind_in_header(handle);
}

// Keeps a live object from being destroyed, with no lock. Whoever frees an EVD or a CNO retires its
// handle, and then waits for the borrowers without the control lock. The handle may be a freed one.
class Borrow : NonMovable {
public:
    // Sequentially consistent, with the fence in await_no_borrowers(): either this sees that the
    // handle is retired, or that sees the count.
    explicit Borrow(DAT_HANDLE handle) noexcept : header_(static_cast<HandleHeader*>(handle)) {
        header_->borrowers.fetch_add(1);
        is_live_ = header_->kind.load() != Kind::none;
    }
    ~Borrow() { end(); }

    bool is_live() const noexcept { return is_live_; }

    void end() noexcept {
        // Release pairs with the acquire in await_no_borrowers().
        if (header_ != nullptr) header_->borrowers.fetch_sub(1, std::memory_order_release);
        header_ = nullptr;
    }

private:
    HandleHeader* header_;
    bool is_live_;
};

void await_no_borrowers(const HandleHeader& header) noexcept;

// Memory for the objects of one type, each behind a HandleHeader. It is never returned to the
// system, and a freed slot waits behind many others before it is used again. In a forked child, all
// the handles that it inherited are invalid. No two slots share a cache line.
class SlotPool : NonMovable {
public:
    static constexpr std::size_t kAlignment = kCacheLinePair;

    explicit constexpr SlotPool(std::size_t size) noexcept
        : size_((size + kAlignment - 1) / kAlignment * kAlignment) {}

    HandleHeader* allocate();
    void release(HandleHeader* slot) noexcept;

private:
    struct Slots {
        std::size_t made = 0;
        Fifo<HandleHeader*> freed;  // with room for all that were made
    };

    std::size_t size_;
    ProcessWide<Slots> slots_;
};

}  // namespace dapple
