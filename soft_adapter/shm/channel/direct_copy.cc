#include "soft_adapter/shm/channel/direct_copy.h"

#include "adapter/payload.h"
#include "soft_adapter/shm/channel/copy_guard.h"

namespace dapple::soft::shm {
namespace {

// A shorter copy through a mapping saves less than a second call costs.
constexpr std::uint32_t kLeastWorthSplitting = 8 * 1024;

class Announcement : NonMovable {
public:
    Announcement(Channel& channel, const adapter::Segment& remote, std::uint32_t tail) noexcept
        : guard_(channel.own().guard), page_(channel.peer().page()) {
        const std::uint32_t body = remote.segment_length - tail;
        set_base(guard_.remote[0], channel.peer().scratch_address());
        set_base(guard_.remote[1], remote.virtual_address);
        set_base(guard_.remote[2], remote.virtual_address + body);
        guard_.remote[0].iov_len = sizeof(IdentityWords::scratch);
        guard_.remote[1].iov_len = body;
        guard_.remote[2].iov_len = tail;
        // Release: an owner that sees this key in place of the last takes that copy for ended.
        guard_.key.store(adapter::WireKey(RemoteKey{remote.lmr_context}),
                         std::memory_order_release);
        // Release pairs with the acquire in try_to_end_copy(), for the key and the iovec.
        guard_.turn.store(turn() + 1, std::memory_order_release);
        page_.copies_in_flight.fetch_add(1);
        std::atomic_thread_fence(std::memory_order_seq_cst);
    }

    ~Announcement() {
        sanitizer::released_to_peer();
        // Release pairs with the owner's acquires: the copy is over before it goes on.
        guard_.turn.store(turn() + 1, std::memory_order_release);
        page_.copies_in_flight.fetch_sub(1, std::memory_order_release);
    }

private:
    std::uint32_t turn() const noexcept { return guard_.turn.load(std::memory_order_relaxed); }

    CopyGuard& guard_;
    IaPage& page_;
};

bool copy_by_call(Channel& channel, Direction direction, Place local,
                  const adapter::Segment& remote, std::uint32_t tail) noexcept {
    decltype(IdentityWords::scratch) scratch = 0;
    std::array<iovec, 1 + kMaxSegments> vectors;
    vectors[0] = {&scratch, sizeof scratch};
    std::size_t count = 1;
    for_each_piece(local.segments, local.offset, remote.segment_length, [&](const auto& piece) {
        vectors[count++] = {bytes_at(piece.virtual_address), piece.segment_length};
    });

    Peer& peer = channel.peer();
    const Announcement announcement(channel, remote, tail);
    // Relaxed: the announcement's fence orders it, as it does the key. Acquire: a pause ends when
    // pages have moved.
    if (channel.other().attached.load(std::memory_order_relaxed) == 0 ||
        peer.page().copies_are_paused.load(std::memory_order_acquire) != 0 ||
        !peer.keys().covers(RemoteKey{remote.lmr_context}, remote.virtual_address,
                            remote.segment_length)) {
        return false;
    }
    const auto call = direction == Direction::to_peer ? ::process_vm_writev : ::process_vm_readv;
    const ssize_t copied = call(peer.pid(), vectors.data(), count,
                                channel.own().guard.remote.data(), tail != 0 ? 3 : 2, 0);
    fence_if_weakly_ordered();  // a system call orders nothing: later copies must follow this one
    if (copied < 0 && errno != EFAULT && errno != ENOMEM) {
        peer.forbid_direct_copy();
        channel.own().can_copy.store(peer.is_reachable() ? 1 : 0,
                                     std::memory_order_relaxed);  // a hint
    }
    return copied == static_cast<ssize_t>(sizeof scratch + remote.segment_length);
}

// On a weakly ordered processor the kernel's stores within one call may be seen in any order, even
// those for different vectors. So the tail goes after the body, in stores such as place_last()
// makes, and each of those in the peer's memory is a call of its own.
bool copy_tail_last(Channel& channel, Direction direction, Place local,
                    const adapter::Segment& remote) noexcept {
    const auto copy = [&](Place place, std::uint32_t offset, std::uint32_t size) {
        return copy_by_call(channel, direction, place,
                            {remote.virtual_address + offset, size, remote.lmr_context}, 0);
    };
    const std::uint32_t tail = std::min(remote.segment_length, kTailBytes);
    const std::uint32_t body = remote.segment_length - tail;
    if (body != 0 && !copy(local, 0, body)) return false;

    std::array<std::byte, kTailBytes> last{};  // in one piece, whatever the local segments are
    const adapter::Segment staged{reinterpret_cast<std::uint64_t>(last.data()), tail};
    if (direction == Direction::from_peer) {
        if (!copy({{&staged, 1}, 0}, body, tail)) return false;
        scatter(local.segments, local.offset + body, last.data(), tail);
        return true;
    }
    gather(local.segments, local.offset + body, last.data(), tail);
    for (std::uint32_t done = 0; done != tail;) {
        const std::uint32_t width = next_store(remote.virtual_address + body + done, tail - done);
        if (!copy({{&staged, 1}, done}, body + done, width)) return false;
        done += width;
    }
    return true;
}

// Null if we can map no page of its region.
const RegionView* view_for(Channel& channel, const adapter::Segment& remote) noexcept {
    RegionViews& views = channel.views();
    const RegionView* view =
        views.are_offered() ? views.find(RemoteKey{remote.lmr_context}) : nullptr;
    return view != nullptr && view->pages ? view : nullptr;
}

// In up to three parts, in order: before the view, within it, and after it.
bool copy_piece(Channel& channel, Direction direction, Place local, const adapter::Segment& remote,
                bool tail_last) noexcept {
    const std::uint64_t address = remote.virtual_address;
    const std::uint32_t size = remote.segment_length;
    const RegionView* view = view_for(channel, remote);
    if (view != nullptr && view->covers(address, size)) {
        return copy_mapped(channel, *view, direction, local, address, size, tail_last);
    }
    if (!channel.peer().allows_direct_copy()) return false;

    const auto by_call = [&](std::uint32_t begin, std::uint32_t end) {
        if (begin == end) return true;
        const Place ours{local.segments, local.offset + begin};
        const adapter::Segment theirs{address + begin, end - begin, remote.lmr_context};
        const bool is_last = tail_last && end == size;
        if (kIsWeaklyOrdered && is_last) return copy_tail_last(channel, direction, ours, theirs);
        return copy_by_call(channel, direction, ours, theirs,
                            is_last && end - begin > kTailBytes ? kTailBytes : 0);
    };
    if (view == nullptr || size < kLeastWorthSplitting) return by_call(0, size);
    const auto offset_of = [&](std::uint64_t edge) -> std::uint32_t {
        return std::min<std::uint64_t>(edge - std::min(edge, address), size);
    };
    const std::uint32_t begin = offset_of(view->address);
    std::uint32_t end = offset_of(view->address + view->pages.size());
    if (end != size) end = std::min(end, size - kTailBytes);  // the tail stays whole
    if (end < std::uint64_t{begin} + kLeastWorthSplitting) return by_call(0, size);
    return by_call(0, begin) &&
           copy_mapped(channel, *view, direction, {local.segments, local.offset + begin},
                       address + begin, end - begin, tail_last && end == size) &&
           by_call(end, size);
}

}  // namespace

bool can_copy_directly(Channel& channel, adapter::Segments remote) noexcept {
    return channel.peer().allows_direct_copy() ||
           std::all_of(remote.begin(), remote.end(), [&](const adapter::Segment& segment) {
               const RegionView* view = view_for(channel, segment);
               return segment.segment_length == 0 ||
                      (view != nullptr &&
                       view->covers(segment.virtual_address, segment.segment_length));
           });
}

bool copy_directly(Channel& channel, Direction direction, Place local, Place remote,
                   std::uint32_t size, bool tail_last) noexcept {
    bool intact = true;
    std::uint32_t remaining = size;
    for_each_piece(remote.segments, remote.offset, size, [&](const adapter::Segment& piece) {
        if (!intact || piece.segment_length == 0) return;
        remaining -= piece.segment_length;
        intact = copy_piece(channel, direction, local, piece, tail_last && remaining == 0);
        local.offset += piece.segment_length;
    });
    // Only a success counts, or no turn would have time left for the ring.
    if (!intact || remaining != 0) return false;
    channel.group().spend(size);
    return true;
}

}  // namespace dapple::soft::shm
