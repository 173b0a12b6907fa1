#include "dapl/data_path/any_post.h"

#include <array>

#include "adapter/payload.h"
#include "dapl/core/calls.h"
#include "dapl/data_path/install.h"
#include "dapl/objects/datagram_route.h"
#include "dapl/objects/ep.h"

namespace dapple {
namespace {

using adapter::Operation;
using adapter::Request;

constexpr DAT_RETURN kUnsupported = failure(DAT_MODEL_NOT_SUPPORTED);
constexpr std::size_t kMostReadSegments = 64;

// Makes the checks that all requests share, lets `finish` add what is special to one, and posts it.
template <Operation kOperation, DAT_EP_COUNTERS kCounter, typename Finish>
[[gnu::always_inline]] inline DAT_RETURN post_request(const PostArguments& post,
                                                      const Finish& finish) noexcept {
    constexpr bool kDatagram = kOperation == Operation::send_datagram;
    Ep* ep = Ep::find_dispatched(post.ep);
    if (ep == nullptr) [[unlikely]] {
        return Ep::kInvalidHandle;
    }
    if (ep->is_datagram() != kDatagram) [[unlikely]] {
        return kDatagram && !ep->ia().capabilities().datagrams ? kUnsupported : bad_argument(1);
    }
    if (kDatagram ? ep->zone() == nullptr : !ep->takes_requests()) [[unlikely]] {
        return ep->wrong_state();
    }
    if (!are_completion_flags(post.flags)) [[unlikely]] {
        return failure(DAT_INVALID_PARAMETER);
    }

    Request request;  // left unfilled: each operation sets what it uses
    request.operation = kOperation;
    request.flags = ep->request_flags(post.flags);
    request.cookie = post.cookie.as_64;
    constexpr adapter::Access kAccess = has_reply(kOperation) ? kLocalWrite : kAnyAccess;
    DAT_RETURN status = ep->request_segments().admit(post.count, post.segments, kAccess, request);
    if (status == DAT_SUCCESS) status = finish(*ep, request);
    if (status == DAT_SUCCESS) status = ep->queue_pair().post(request);
    if (status != DAT_SUCCESS) [[unlikely]] {
        return status;
    }

    if constexpr (kOperation == Operation::fetch_add || kOperation == Operation::compare_swap) {
        ep->counters.add(kCounter);
    } else {
        ep->counters.add_transfer(kCounter, request.length);
    }
    return DAT_SUCCESS;
}

DAT_RETURN aim_atomic(const Ep& ep, Request& request, const DAT_RMR_TRIPLET* remote) noexcept {
    if (!ep.ia().capabilities().atomics) return kUnsupported;
    if (request.length != sizeof(std::uint64_t)) return failure(DAT_LENGTH_ERROR);
    if (remote != nullptr && remote->virtual_address % sizeof(std::uint64_t) != 0) {
        return bad_argument(5);
    }
    return aim(request, remote);
}

// Reads as much as both ends hold. DAT fills the front of a longer local buffer, and OFA DAPL reads
// the front of a longer remote one.
DAT_RETURN ep_post_rdma_read(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                             DAT_COMPLETION_FLAGS flags) noexcept {
    std::array<adapter::Segment, kMostReadSegments> shortened;
    return post_request<Operation::read, DCNT_EP_POST_READ>(
        {handle, count, segments, cookie, flags}, [&](Ep& ep, Request& request) {
            const std::size_t most = ep.ia().capabilities().max_read_segments;
            if (request.segments.size() > std::min(most, shortened.size())) return bad_argument(2);
            if (remote != nullptr && exceeds(request, *remote)) {
                shorten(request, remote->segment_length, shortened);
            }
            return aim(request, remote);
        });
}

// The adapters read into regions, so the window is traded for the LMR that it is bound to.
void find_window_segment(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                         DAT_LMR_TRIPLET* segment) {
    const Ep& ep = Ep::require(handle);
    require_argument(local != nullptr, 2);
    *segment = {local->virtual_address, local->segment_length, local->rmr_context};
    const auto binding = ep.ia().windows.find(adapter::RemoteKey{local->rmr_context});
    // An LMR's own remote key serves too, on the many devices where it equals the local one.
    if (!binding) return;
    const DAT_LMR_TRIPLET& bound = binding->range;
    const std::uint64_t offset = local->virtual_address - bound.virtual_address;
    require_argument(
        offset <= bound.segment_length && local->segment_length <= bound.segment_length - offset,
        2);
    if ((binding->privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) == 0) {
        throw Error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
    }
    segment->lmr_context = bound.lmr_context;
}

DAT_RETURN ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                                    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                    DAT_COMPLETION_FLAGS flags) noexcept {
    DAT_LMR_TRIPLET segment{};
    if (const DAT_RETURN status = kGuarded<find_window_segment>(handle, local, &segment)) {
        return status;
    }
    return ep_post_rdma_read(handle, 1, &segment, cookie, remote, flags);
}

}  // namespace

DAT_RETURN post_any_send(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                         DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) noexcept {
    return post_request<Operation::send, DCNT_EP_POST_SEND>(
        {handle, count, segments, cookie, flags},
        [](Ep&, Request&) { return DAT_RETURN{DAT_SUCCESS}; });
}

DAT_RETURN post_any_write(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                          DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                          DAT_COMPLETION_FLAGS flags) noexcept {
    return post_request<Operation::write, DCNT_EP_POST_WRITE>(
        {handle, count, segments, cookie, flags},
        [remote](Ep&, Request& request) { return aim(request, remote); });
}

DAT_RETURN post_any_receive(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) noexcept {
    Ep* ep = Ep::find_dispatched(handle);
    if (ep == nullptr) [[unlikely]] {
        return Ep::kInvalidHandle;
    }
    if (!ep->takes_receives()) [[unlikely]] {
        return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY);
    }
    if (!are_completion_flags(flags)) [[unlikely]] {
        return bad_argument(5);
    }

    adapter::Receive receive;
    receive.cookie = cookie.as_64;
    receive.unsignalled = ep->is_unsignalled_receive(flags);
    DAT_RETURN status = ep->receive_segments().admit(count, segments, kLocalWrite, receive);
    if (status == DAT_SUCCESS) status = ep->queue_pair().post(receive);
    if (status != DAT_SUCCESS) [[unlikely]] {
        return status;
    }
    ep->counters.add_transfer(DCNT_EP_POST_RECV, receive.length);
    return DAT_SUCCESS;
}

DAT_RETURN post_send_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                DAT_RMR_CONTEXT key) noexcept {
    return post_request<Operation::send_invalidate, DCNT_EP_POST_SEND>(
        {handle, count, segments, cookie, flags}, [key](Ep& ep, Request& request) -> DAT_RETURN {
            request.remote_key = adapter::RemoteKey{key};
            return ep.ia().capabilities().queue_pair_windows ? DAT_RETURN{} : kUnsupported;
        });
}

DAT_RETURN post_write_immediate(const PostArguments& post, const DAT_RMR_TRIPLET* remote,
                                std::uint32_t immediate) noexcept {
    return post_request<Operation::write_immediate, DCNT_EP_POST_WRITE_IMM>(
        post, [&](Ep& ep, Request& request) {
            request.immediate = immediate;
            return ep.ia().capabilities().immediate_data ? aim(request, remote) : kUnsupported;
        });
}

DAT_RETURN post_fetch_add(const PostArguments& post, const DAT_RMR_TRIPLET* remote,
                          std::uint64_t addend) noexcept {
    return post_request<Operation::fetch_add, DCNT_EP_POST_FETCH_ADD>(
        post, [&](Ep& ep, Request& request) {
            request.add_or_compare = addend;
            request.swap = 0;
            return aim_atomic(ep, request, remote);
        });
}

DAT_RETURN post_compare_swap(const PostArguments& post, const DAT_RMR_TRIPLET* remote,
                             std::uint64_t expected, std::uint64_t desired) noexcept {
    return post_request<Operation::compare_swap, DCNT_EP_POST_CMP_SWAP>(
        post, [&](Ep& ep, Request& request) {
            request.add_or_compare = expected;
            request.swap = desired;
            return aim_atomic(ep, request, remote);
        });
}

DAT_RETURN post_datagram(const PostArguments& post, const DAT_IB_ADDR_HANDLE* address) noexcept {
    return post_request<Operation::send_datagram, DCNT_EP_POST_SEND_UD>(
        post, [address](Ep& ep, Request& request) -> DAT_RETURN {
            if (address == nullptr) return bad_argument(4);
            request.destination = DatagramRoute::resolve(*address, ep.ia());
            request.destination_queue = address->qpn;
            return request.destination != nullptr ? DAT_RETURN{} : bad_argument(4);
        });
}

void install_read_calls(DAT_PROVIDER& table) {
    table.ep_post_rdma_read_func = ep_post_rdma_read;
    table.ep_post_rdma_read_to_rmr_func = ep_post_rdma_read_to_rmr;
}

}  // namespace dapple
