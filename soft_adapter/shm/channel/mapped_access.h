#pragma once

#include "adapter/payload.h"
#include "adapter/work.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/channel/region_views.h"

// Loads and stores in a peer's mapped region, in a way that the owner can revoke.
//
// We announce the key in our guard, and only then check that it is live and the guard is open. The
// owner suspends the key or closes the guard, has the kernel run a fence in our thread, and looks
// for an announcement. So either we see the change or it sees the access, and we need no fence.
//
// The owner then waits for the access to end. If we have stalled, it marks the access as cut off
// and takes its pages off the file. The access then goes to pages that nobody has, and fails.
namespace dapple::soft::shm {

// Calls `access()` if the view is current and its owner alive. False if it did not, or was cut off
// meanwhile.
template <typename Function>
[[gnu::always_inline]] inline bool access_guarded(MappedGuard& guard, const RegionView& view,
                                                  const Function& access) noexcept {
    const std::uint64_t announced = adapter::value_of(view.key);
    // Release: an owner that sees this key in place of the last takes that access for ended. The
    // owner's fence orders the announcement before the checks.
    guard.access.store(announced, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    bool is_done = guard.is_open.load(std::memory_order_relaxed) != 0 && view.is_current() &&
                   !view.owner->is_cut();
    if (is_done) [[likely]] {
        sanitizer::acquired_from_peer();
        access();
        sanitizer::released_to_peer();
        // It orders our loads. A store is cut off only after a stop or a long wait, and is then
        // done.
        std::atomic_thread_fence(std::memory_order_acquire);
        is_done = guard.access.load(std::memory_order_relaxed) == announced;
    }
    // Release pairs with the owner's acquire: the access is over before it goes on.
    guard.access.store(0, std::memory_order_release);
    return is_done;
}

// try_mapped() for a peer that maps regions.
bool try_any_mapped(Channel& channel, const adapter::Request& request) noexcept;

// Carries out a whole write, read or atomic of up to a turn's bytes by loads and stores, if the
// peer has mapped the region. It checks the remote key, bounds, privilege and PZ, and places the
// last 8 bytes last. For a write with immediate data it places only the bytes.
//
// The caller has checked the local keys, and nothing in the ring may be overtaken. If it returns
// false, the request must go another way from its start.
inline bool try_mapped(Channel& channel, const adapter::Request& request) noexcept {
    return channel.views().are_offered() && try_any_mapped(channel, request);
}

// The usual case of that, for a write of one segment: it is short, and its key has been used
// before.
[[gnu::always_inline]] inline bool try_short_mapped_write(
    Channel& channel, const adapter::Request& request) noexcept {
    constexpr std::uint32_t kLongest = 4096;
    const RegionViews& views = channel.views();
    const RegionView* view = views.known(request.remote_key);
    const std::uint32_t size = request.length;
    if (view == nullptr || size - 1 >= kLongest || !view->covers(request.remote_address, size) ||
        (view->access & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) == 0) {
        return false;
    }
    std::byte* to = view->at(request.remote_address);
    const std::byte* from = bytes_at(request.segments[0].virtual_address);
    return access_guarded(views.guard(), *view, [&] { place_last(to, from, size); });
}

enum class Direction : bool { from_peer, to_peer };

// One side of a copy: segments, and where in them it starts.
struct Place {
    adapter::Segments segments;
    std::uint32_t offset;
};

// Copies to or from a range that the view covers, whatever the key's privileges. With `tail_last`,
// the final 8 bytes land after the rest. False if the view is no longer current.
bool copy_mapped(Channel& channel, const RegionView& view, Direction direction, Place local,
                 std::uint64_t address, std::uint32_t size, bool tail_last) noexcept;

}  // namespace dapple::soft::shm
