#pragma once

#include "dapl/data_path/any_post.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/srq.h"

// Posting work, from the C call to the transport's queue. Each call is compiled once for each
// Transport: see transport.h.
//
// The usual work has one good segment and no flag but SUPPRESS, on a connection. It runs straight
// through here. All else, and whatever the transport declines, leaves by a tail call to its general
// form in any_post.cc, which alone reports errors.
namespace dapple::post {

inline constexpr DAT_COMPLETION_FLAGS kSuppress = DAT_COMPLETION_SUPPRESS_FLAG;

template <typename Transport, adapter::Operation kOperation, DAT_EP_COUNTERS kCounter,
          typename Finish>
bool try_request(const PostArguments& given, const Finish& finish) noexcept {
    Ep* ep = Ep::find_dispatched(given.ep);
    if (ep == nullptr || !ep->has_connection()) [[unlikely]] {
        return false;
    }
    adapter::Request work;  // left unfilled: each operation sets what it uses
    if (!ep->request_segments().admits_one(given.count, given.segments, kAnyAccess, work.length) ||
        !finish(work)) [[unlikely]] {
        return false;
    }
    work.operation = kOperation;
    work.flags = given.flags;
    work.segments = {given.segments, 1};
    work.cookie = given.cookie.as_64;
    const auto accepted = [&] { ep->counters.add_transfer(kCounter, work.length); };
    return Transport::try_post(ep->queue_pair(), work, accepted);
}

// One function for each of the flags, so that the transport is compiled for flags that it knows.
template <typename Transport, DAT_COMPLETION_FLAGS kFlags = DAT_COMPLETION_DEFAULT_FLAG>
[[gnu::flatten, gnu::noinline]] DAT_RETURN send(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                                DAT_COMPLETION_FLAGS flags) noexcept {
    if (flags != kFlags) [[unlikely]] {
        const auto other = kFlags == kSuppress ? post_any_send : send<Transport, kSuppress>;
        return other(handle, count, segments, cookie, flags);
    }
    const auto finish = [](adapter::Request&) { return true; };
    if (try_request<Transport, adapter::Operation::send, DCNT_EP_POST_SEND>(
            {handle, count, segments, cookie, kFlags}, finish)) [[likely]] {
        return DAT_SUCCESS;
    }
    return post_any_send(handle, count, segments, cookie, kFlags);
}

template <typename Transport>
DAT_RETURN send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT key) noexcept {
    if (invalidate == DAT_FALSE) return send<Transport>(handle, count, segments, cookie, flags);
    return post_send_invalidate(handle, count, segments, cookie, flags, key);
}

template <typename Transport, DAT_COMPLETION_FLAGS kFlags = DAT_COMPLETION_DEFAULT_FLAG>
[[gnu::flatten, gnu::noinline]] DAT_RETURN rdma_write(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                      DAT_LMR_TRIPLET* segments,
                                                      DAT_DTO_COOKIE cookie,
                                                      const DAT_RMR_TRIPLET* remote,
                                                      DAT_COMPLETION_FLAGS flags) noexcept {
    if (flags != kFlags) [[unlikely]] {
        const auto other = kFlags == kSuppress ? post_any_write : rdma_write<Transport, kSuppress>;
        return other(handle, count, segments, cookie, remote, flags);
    }
    const auto finish = [remote](adapter::Request& work) {
        return aim(work, remote) == DAT_SUCCESS;
    };
    if (try_request<Transport, adapter::Operation::write, DCNT_EP_POST_WRITE>(
            {handle, count, segments, cookie, kFlags}, finish)) [[likely]] {
        return DAT_SUCCESS;
    }
    return post_any_write(handle, count, segments, cookie, remote, kFlags);
}

template <typename Transport>
[[gnu::flatten]] DAT_RETURN receive(DAT_EP_HANDLE handle, DAT_COUNT count,
                                    DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                    DAT_COMPLETION_FLAGS flags) noexcept {
    Ep* ep = Ep::find_dispatched(handle);
    if (ep == nullptr || !ep->takes_reliable_receives() || flags != 0) [[unlikely]] {
        return post_any_receive(handle, count, segments, cookie, flags);
    }
    adapter::Receive work{{segments, 1}, cookie.as_64};
    const auto accepted = [&] { ep->counters.add_transfer(DCNT_EP_POST_RECV, work.length); };
    if (ep->receive_segments().admits_one(count, segments, kLocalWrite, work.length) &&
        Transport::try_post(ep->queue_pair(), work, accepted)) [[likely]] {
        return DAT_SUCCESS;
    }
    return post_any_receive(handle, count, segments, cookie, flags);
}

template <typename Transport>
DAT_RETURN shared_receive(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                          DAT_DTO_COOKIE cookie) noexcept {
    const Srq* srq = Srq::find_dispatched(handle);
    if (srq == nullptr) [[unlikely]] {
        return Srq::kInvalidHandle;
    }
    adapter::Receive work{.cookie = cookie.as_64};
    const DAT_RETURN status = srq->segments().admit(count, segments, kLocalWrite, work);
    return status == DAT_SUCCESS ? Transport::post(srq->queue(), work) : status;
}

}  // namespace dapple::post
