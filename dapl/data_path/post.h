#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "dapl/core/calls.h"
#include "dapl/data_path/post_arguments.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/srq.h"

// Posting work, from the C call to the transport's queue. A post that succeeds never takes the
// control lock. Each call is compiled once for each Transport: see transport.h.
//
// Work with one segment is offered to the transport's short path. All else leaves by a tail call,
// so that the usual path saves no registers for it.
namespace dapple::post {

using adapter::Operation;
using adapter::Request;

inline constexpr DAT_RETURN kUnsupported = failure(DAT_MODEL_NOT_SUPPORTED);
inline constexpr std::size_t kMostReadSegments = 64;

// Requests.

constexpr adapter::Access access_for(Operation operation) noexcept {
    return has_reply(operation) ? kLocalWrite : kAnyAccess;
}

[[gnu::always_inline]] inline void describe(Request& work, const Ep& ep, Operation operation,
                                            adapter::Segments segments, std::uint32_t length,
                                            std::uint64_t cookie, unsigned flags) noexcept {
    work.operation = operation;
    work.flags = ep.request_flags(flags);
    work.length = length;
    work.segments = segments;
    work.cookie = cookie;
}

template <DAT_EP_COUNTERS kCounter>
[[gnu::always_inline]] inline DAT_RETURN count_post(Ep& ep, std::uint32_t length) noexcept {
    if constexpr (kCounter == DCNT_EP_POST_FETCH_ADD || kCounter == DCNT_EP_POST_CMP_SWAP) {
        ep.counters.add(kCounter);
    } else {
        ep.counters.add_transfer(kCounter, length);
    }
    return DAT_SUCCESS;
}

// The long path, through the virtual interface. If `kIsChecked`, there is one good segment.
template <Operation kOperation, DAT_EP_COUNTERS kCounter, bool kIsChecked, typename Finish>
[[gnu::noinline]] DAT_RETURN any_request(Ep& ep, DAT_COUNT count, const adapter::Segment* first,
                                         std::uint64_t cookie, unsigned flags,
                                         Finish finish) noexcept {
    const adapter::Segments segments(first, static_cast<std::uint32_t>(count));
    std::uint32_t length = 0;
    DAT_RETURN status = DAT_SUCCESS;
    if constexpr (kIsChecked) {
        length = first->segment_length;
    } else {
        status = ep.request_rules().admit_list(ep.ia(), segments, access_for(kOperation), length);
    }
    Request work;  // left unfilled: each operation sets what it uses
    describe(work, ep, kOperation, segments, length, cookie, flags);
    if (status == DAT_SUCCESS) status = finish(ep, work);
    if (status == DAT_SUCCESS) status = ep.queue_pair().post(work);
    return status == DAT_SUCCESS ? count_post<kCounter>(ep, work.length) : status;
}

[[gnu::noinline]] DAT_RETURN wrong_state(const Ep& ep) noexcept;

// Makes the checks that all requests share, lets `finish` add what is special to one, and posts it.
template <typename Transport, Operation kOperation, DAT_EP_COUNTERS kCounter, typename Finish>
[[gnu::always_inline]] inline DAT_RETURN request(const PostArguments& given,
                                                 Finish finish) noexcept {
    constexpr bool kDatagram = kOperation == Operation::send_datagram;
    Ep* ep = Ep::find_dispatched(given.ep);
    if (ep == nullptr) [[unlikely]] {
        return Ep::kInvalidHandle;
    }
    if (ep->is_datagram() != kDatagram) [[unlikely]] {
        return kDatagram && !ep->ia().capabilities().datagrams ? kUnsupported : bad_argument(1);
    }
    if (kDatagram ? ep->zone() == nullptr : !ep->takes_requests()) [[unlikely]] {
        return wrong_state(*ep);
    }
    if (!are_completion_flags(given.flags)) [[unlikely]] {
        return failure(DAT_INVALID_PARAMETER);
    }
    const std::uint64_t cookie = given.cookie.as_64;
    std::uint32_t length = 0;
    if (!ep->request_rules().admits_one(ep->ia(), given.count, given.segments,
                                        access_for(kOperation), length)) [[unlikely]] {
        return any_request<kOperation, kCounter, false>(*ep, given.count, given.segments, cookie,
                                                        given.flags, finish);
    }

    if constexpr (Transport::has_short_path(kOperation)) {
        Request work;
        describe(work, *ep, kOperation, {given.segments, 1}, length, cookie, given.flags);
        if (const DAT_RETURN status = finish(*ep, work)) [[unlikely]] {
            return status;
        }
        const auto accepted = [&] { count_post<kCounter>(*ep, work.length); };
        if (Transport::try_post(ep->queue_pair(), work, accepted)) [[likely]] {
            return DAT_SUCCESS;
        }
    }
    return any_request<kOperation, kCounter, true>(*ep, 1, given.segments, cookie, given.flags,
                                                   finish);
}

template <typename Transport>
[[gnu::flatten]] DAT_RETURN send(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) noexcept {
    return request<Transport, Operation::send, DCNT_EP_POST_SEND>(
        {handle, count, segments, cookie, flags},
        [](Ep&, Request&) { return DAT_RETURN{DAT_SUCCESS}; });
}

template <typename Transport>
DAT_RETURN send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT key) noexcept {
    if (invalidate == DAT_FALSE) return send<Transport>(handle, count, segments, cookie, flags);
    return request<Transport, Operation::send_invalidate, DCNT_EP_POST_SEND>(
        {handle, count, segments, cookie, flags}, [key](Ep& ep, Request& work) -> DAT_RETURN {
            work.remote_key = adapter::RemoteKey{key};
            return ep.ia().capabilities().queue_pair_windows ? DAT_RETURN{} : kUnsupported;
        });
}

// OFA DAPL never reads the remote length, so programs may leave it 0 to mean "enough".
inline bool exceeds(const Request& work, const DAT_RMR_TRIPLET& remote) noexcept {
    return work.length > remote.segment_length && remote.segment_length != 0;
}

[[gnu::always_inline]] inline DAT_RETURN aim(Request& work,
                                             const DAT_RMR_TRIPLET* remote) noexcept {
    if (remote == nullptr) return bad_argument(5);
    if (exceeds(work, *remote)) return failure(DAT_LENGTH_ERROR);
    work.remote_address = remote->virtual_address;
    work.remote_key = adapter::RemoteKey{remote->rmr_context};
    return DAT_SUCCESS;
}

template <typename Transport>
[[gnu::flatten]] DAT_RETURN rdma_write(DAT_EP_HANDLE handle, DAT_COUNT count,
                                       DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                       const DAT_RMR_TRIPLET* remote,
                                       DAT_COMPLETION_FLAGS flags) noexcept {
    return request<Transport, Operation::write, DCNT_EP_POST_WRITE>(
        {handle, count, segments, cookie, flags},
        [remote](Ep&, Request& work) { return aim(work, remote); });
}

// Cuts a request down to its first `length` bytes, with its segments copied to `storage`.
void shorten(Request& request, std::uint32_t length, std::span<adapter::Segment> storage) noexcept;

// Reads as much as both ends hold. DAT fills the front of a longer local buffer, and OFA DAPL reads
// the front of a longer remote one.
template <typename Transport>
DAT_RETURN rdma_read(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                     DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                     DAT_COMPLETION_FLAGS flags) noexcept {
    std::array<adapter::Segment, kMostReadSegments> shortened;
    return request<Transport, Operation::read, DCNT_EP_POST_READ>(
        {handle, count, segments, cookie, flags}, [&shortened, remote](Ep& ep, Request& work) {
            const std::size_t most = ep.ia().capabilities().max_read_segments;
            if (work.segments.size() > std::min(most, shortened.size())) return bad_argument(2);
            if (remote != nullptr && exceeds(work, *remote)) {
                shorten(work, remote->segment_length, shortened);
            }
            return aim(work, remote);
        });
}

void find_window_segment(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                         DAT_LMR_TRIPLET* segment);

template <typename Transport>
DAT_RETURN rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                            DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                            DAT_COMPLETION_FLAGS flags) noexcept {
    DAT_LMR_TRIPLET segment{};
    if (const DAT_RETURN status = kGuarded<find_window_segment>(handle, local, &segment)) {
        return status;
    }
    return rdma_read<Transport>(handle, 1, &segment, cookie, remote, flags);
}

// Receives.

// The long path, as for a request.
template <bool kIsChecked>
[[gnu::noinline]] DAT_RETURN any_receive(Ep& ep, DAT_COUNT count, const adapter::Segment* first,
                                         std::uint64_t cookie, unsigned flags) noexcept {
    adapter::Receive work{.segments = {first, static_cast<std::uint32_t>(count)},
                          .cookie = cookie,
                          .unsignalled = ep.is_unsignalled_receive(flags)};
    DAT_RETURN status = DAT_SUCCESS;
    if constexpr (kIsChecked) {
        work.length = first->segment_length;
    } else {
        status = ep.receive_rules().admit_list(ep.ia(), work.segments, kLocalWrite, work.length);
    }
    if (status == DAT_SUCCESS) status = ep.queue_pair().post(work);
    return status == DAT_SUCCESS ? count_post<DCNT_EP_POST_RECV>(ep, work.length) : status;
}

template <typename Transport>
[[gnu::flatten]] DAT_RETURN receive(DAT_EP_HANDLE handle, DAT_COUNT count,
                                    DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                    DAT_COMPLETION_FLAGS flags) noexcept {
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
    std::uint32_t length = 0;
    if (!ep->receive_rules().admits_one(ep->ia(), count, segments, kLocalWrite, length))
        [[unlikely]] {
        return any_receive<false>(*ep, count, segments, cookie.as_64, flags);
    }

    if constexpr (Transport::has_short_path(Operation::receive)) {
        adapter::Receive work{
            {segments, 1}, cookie.as_64, length, ep->is_unsignalled_receive(flags)};
        const auto accepted = [&] { count_post<DCNT_EP_POST_RECV>(*ep, work.length); };
        if (Transport::try_post(ep->queue_pair(), work, accepted)) [[likely]] {
            return DAT_SUCCESS;
        }
    }
    return any_receive<true>(*ep, 1, segments, cookie.as_64, flags);
}

template <typename Transport>
DAT_RETURN shared_receive(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                          DAT_DTO_COOKIE cookie) noexcept {
    const Srq* srq = Srq::find(handle);
    if (srq == nullptr) [[unlikely]] {
        return Srq::kInvalidHandle;
    }
    adapter::Receive work{{segments, static_cast<std::uint32_t>(count)}, cookie.as_64};
    const SegmentRules& rules = srq->rules();
    if (!rules.admits_one(srq->ia(), count, segments, kLocalWrite, work.length)) [[unlikely]] {
        const DAT_RETURN status =
            rules.admit_list(srq->ia(), work.segments, kLocalWrite, work.length);
        if (status != DAT_SUCCESS) return status;
    }
    return Transport::post(srq->queue(), work);
}

}  // namespace dapple::post
