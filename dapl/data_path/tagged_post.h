#pragma once

#include "dapl/objects/ep.h"
#include "dapl/tagged/calls.h"

// Tagged sends, from the C call to the transport's lane. As in post.h, the usual one runs straight
// through, and all else leaves by a tail call to its general form, in tagged_calls.cc.
namespace dapple {

[[gnu::noinline]] decltype(dapple_tag_send) post_any_tag_send;
[[gnu::noinline]] decltype(dapple_tag_inject) post_any_tag_inject;

namespace post {

// `admit` checks the arguments, and finishes the message.
template <typename Transport, typename Admit>
bool try_tagged(DAT_EP_HANDLE handle, const tagged::Outgoing& message,
                const Admit& admit) noexcept {
    const Ep* ep = Ep::find_dispatched(handle);
    tagged::Channel* channel = ep != nullptr ? ep->tagged_channel() : nullptr;
    if (channel == nullptr || !ep->has_connection() || !admit(*ep)) [[unlikely]] {
        return false;
    }
    queues::DomainMember::Shortcut lock(channel->source().domain());
    return lock && channel->outbox().try_at_once(message, Transport::try_send);
}

// Each has a second function for remote data, so that the header's length is known.
template <typename Transport, bool kHasData = false>
[[gnu::flatten, gnu::noinline]] DAT_RETURN tag_send(DAT_EP_HANDLE ep, DAT_COUNT count,
                                                    DAT_LMR_TRIPLET* segments,
                                                    DAT_DTO_COOKIE cookie, DAT_UINT64 tag,
                                                    const DAT_UINT64* data,
                                                    DAT_COMPLETION_FLAGS flags) {
    if (!kHasData && data != nullptr) {
        return tag_send<Transport, true>(ep, count, segments, cookie, tag, data, flags);
    }
    tagged::Outgoing message{{segments, 1},
                             0,
                             cookie.as_64,
                             tag,
                             kHasData ? *data : 0,
                             kHasData,
                             tagged::reports_for(flags)};
    const auto admit = [&](const Ep& found) {
        return tagged::are_send_flags(flags) &&
               found.request_segments().admits_one(count, segments, kAnyAccess, message.length);
    };
    if (try_tagged<Transport>(ep, message, admit)) [[likely]] {
        return DAT_SUCCESS;
    }
    return post_any_tag_send(ep, count, segments, cookie, tag, data, flags);
}

template <typename Transport, bool kHasData = false>
[[gnu::flatten, gnu::noinline]] DAT_RETURN tag_inject(DAT_EP_HANDLE ep, const void* buffer,
                                                      DAT_SEG_LENGTH length, DAT_UINT64 tag,
                                                      const DAT_UINT64* data) {
    if (!kHasData && data != nullptr) {
        return tag_inject<Transport, true>(ep, buffer, length, tag, data);
    }
    const adapter::Segment segment{reinterpret_cast<std::uint64_t>(buffer), length};
    const tagged::Outgoing message{
        {&segment, 1}, length, 0, tag, kHasData ? *data : 0, kHasData, tagged::Reports::nothing};
    const auto admit = [&](const Ep&) {
        return buffer != nullptr && length <= DAPPLE_TAG_INJECT_BYTES;
    };
    if (try_tagged<Transport>(ep, message, admit)) [[likely]] {
        return DAT_SUCCESS;
    }
    return post_any_tag_inject(ep, buffer, length, tag, data);
}

}  // namespace post

template <typename Transport>
constexpr TaggedSends tagged_sends_for() noexcept {
    if constexpr (requires { Transport::try_send; }) {
        return {post::tag_send<Transport>, post::tag_inject<Transport>};
    } else {
        return {post_any_tag_send, post_any_tag_inject};
    }
}

}  // namespace dapple
