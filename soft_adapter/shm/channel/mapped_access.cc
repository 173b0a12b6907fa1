#include "soft_adapter/shm/channel/mapped_access.h"

namespace dapple::soft::shm {
namespace {

// A fault by a load maps this much of the file around it, but one by a store only its own page.
constexpr std::uint32_t kFaultAroundBytes = 64 * 1024;

void store(std::byte* to, Place from, std::uint32_t size, bool tail_last) noexcept {
    if (size > kFaultAroundBytes / 4) {
        for (std::uint32_t offset = 0; offset < size; offset += kFaultAroundBytes)
            touch(to + offset);
    }
    const std::uint32_t tail = tail_last ? std::min(size, kTailBytes) : 0;
    gather(from.segments, from.offset, to, size - tail);
    std::array<std::byte, kTailBytes> last{};
    gather(from.segments, from.offset + size - tail, last.data(), tail);
    place_last(to + size - tail, last.data(), tail);
}

bool try_atomic(Channel& channel, const RegionView& view,
                const adapter::Request& request) noexcept {
    if (request.remote_address % sizeof(std::uint64_t) != 0 ||
        request.length != sizeof(std::uint64_t)) {
        return false;
    }
    const auto word = reinterpret_cast<std::uint64_t>(view.at(request.remote_address));
    std::uint64_t old = 0;
    const bool is_done = access_guarded(channel.views().guard(), view, [&] {
        old = request.operation == adapter::Operation::fetch_add
                  ? fetch_add_at(word, request.add_or_compare)
                  : compare_swap_at(word, request.add_or_compare, request.swap);
    });
    if (is_done) scatter(request.segments, 0, reinterpret_cast<std::byte*>(&old), sizeof old);
    return is_done;
}

}  // namespace

bool try_any_mapped(Channel& channel, const adapter::Request& request) noexcept {
    const Access needed = adapter::remote_access_of(request.operation);
    const std::uint32_t size = request.length;
    if (needed == 0 || size == 0 || size > PollGroup::kTurnBytes) return false;
    const RegionView* view = channel.views().find(request.remote_key);
    if (view == nullptr || !view->covers(request.remote_address, size) ||
        (view->access & needed) == 0) {
        return false;
    }
    channel.group().spend(size);
    if (needed == DAT_IB_MEM_PRIV_REMOTE_ATOMIC) return try_atomic(channel, *view, request);
    const auto direction =
        needed == DAT_MEM_PRIV_REMOTE_WRITE_FLAG ? Direction::to_peer : Direction::from_peer;
    return copy_mapped(channel, *view, direction, {request.segments, 0}, request.remote_address,
                       size, true);
}

bool copy_mapped(Channel& channel, const RegionView& view, Direction direction, Place local,
                 std::uint64_t address, std::uint32_t size, bool tail_last) noexcept {
    return access_guarded(channel.views().guard(), view, [&] {
        if (direction == Direction::to_peer) {
            store(view.at(address), local, size, tail_last);
        } else {
            scatter(local.segments, local.offset, view.at(address), size);
        }
    });
}

}  // namespace dapple::soft::shm
