#include "soft_adapter/shm/channel/direct_copy.h"

#include "soft_adapter/payload.h"
#include "soft_adapter/shm/channel/copy_guard.h"

namespace dapple::soft::shm {
namespace {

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
        guard_.key.store(adapter::WireKey(RemoteKey{remote.lmr_context}),
                         std::memory_order_relaxed);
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

bool copy_once(Channel& channel, Direction direction, Place local, const adapter::Segment& remote,
               std::uint32_t tail) noexcept {
    decltype(IdentityWords::scratch) scratch = 0;
    std::array<iovec, 1 + kMaxSegments> vectors;
    vectors[0] = {&scratch, sizeof scratch};
    std::size_t count = 1;
    for_each_piece(local.segments, local.offset, remote.segment_length, [&](const auto& piece) {
        vectors[count++] = {bytes_at(piece.virtual_address), piece.segment_length};
    });

    Peer& peer = channel.peer();
    const Announcement announcement(channel, remote, tail);
    // Relaxed: the announcement's fence orders it, as it does the key.
    if (channel.other().attached.load(std::memory_order_relaxed) == 0 ||
        !peer.keys().covers(RemoteKey{remote.lmr_context}, remote.virtual_address,
                            remote.segment_length)) {
        return false;
    }
    const auto call = direction == Direction::to_peer ? ::process_vm_writev : ::process_vm_readv;
    const ssize_t copied = call(peer.pid(), vectors.data(), count,
                                channel.own().guard.remote.data(), tail != 0 ? 3 : 2, 0);
    if (copied < 0 && errno != EFAULT && errno != ENOMEM) {
        peer.forbid_direct_copy();
        channel.own().can_copy.store(0, std::memory_order_relaxed);  // a hint
    }
    return copied == static_cast<ssize_t>(sizeof scratch + remote.segment_length);
}

}  // namespace

bool copy_directly(Channel& channel, Direction direction, Place local, Place remote,
                   std::uint32_t size, bool tail_last) noexcept {
    channel.group().spend(size);
    bool intact = channel.peer().allows_direct_copy();
    std::uint32_t remaining = size;
    for_each_piece(remote.segments, remote.offset, size, [&](const adapter::Segment& piece) {
        if (!intact || piece.segment_length == 0) return;
        remaining -= piece.segment_length;
        const bool split = tail_last && remaining == 0 && piece.segment_length > kTailBytes;
        intact = copy_once(channel, direction, local, piece, split ? kTailBytes : 0);
        local.offset += piece.segment_length;
    });
    return intact && remaining == 0;
}

}  // namespace dapple::soft::shm
