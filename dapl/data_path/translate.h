#pragma once

#include <dapple/tagged.h>

#include <cstddef>
#include <cstring>

#include "adapter/work.h"
#include "base/cpu.h"
#include "dapl/events/evd.h"
#include "dapl/objects/ep.h"

// How a completion, or an event from the ring, becomes a DAT_EVENT.
namespace dapple {

[[gnu::cold]] void translate_provider_event(const Evd& evd, Event event, DAT_EVENT& out) noexcept;
// Amends what translate() has filled in.
[[gnu::noinline]] void translate_uncommon(Evd& evd, const adapter::Completion& completion,
                                          DAT_EVENT& out) noexcept;

[[gnu::always_inline]] inline void translate_software_event(const Evd& evd, const Event& event,
                                                            DAT_EVENT& out) noexcept {
    out.event_number = DAT_SOFTWARE_EVENT;
    out.evd_handle = evd.handle();
    out.event_data.software_event_data.pointer = event.subject;
}

[[gnu::always_inline]] inline void count_arrival(const adapter::Completion& completion,
                                                 DAT_EP_COUNTERS counter) noexcept {
    Ep* ep = Ep::find_dispatched(completion.owner);
    if (ep != nullptr && completion.status == DAT_DTO_SUCCESS) {
        ep->counters.add_transfer(counter, completion.length);
    }
}

[[gnu::always_inline]] inline void translate(Evd& evd, const adapter::Completion& completion,
                                             DAT_EVENT& out) noexcept {
    using adapter::Operation;
    out.event_number = DAT_DTO_COMPLETION_EVENT;
    out.evd_handle = evd.handle();
    DAT_DTO_COMPLETION_EVENT_DATA& dto = out.event_data.dto_completion_event_data;
    dto = {.ep_handle = completion.owner,
           .user_cookie = {.as_64 = completion.cookie},
           .status = completion.status,
           .transfered_length = completion.length,
           .operation = DAT_DTO_SEND};

    const Operation operation = completion.operation;
    if (operation == Operation::send) return;
    if (operation == Operation::receive) {
        dto.operation = DAT_DTO_RECEIVE;
        count_arrival(completion, DCNT_EP_RECV);
    } else if (operation == Operation::write) {
        dto.operation = DAT_DTO_RDMA_WRITE;
    } else if (operation == Operation::read) {
        dto.operation = DAT_DTO_RDMA_READ;
    } else {
        translate_uncommon(evd, completion, out);
    }
}

[[gnu::always_inline]] inline void translate(const Evd& evd, const adapter::Completion& completion,
                                             const adapter::Envelope& envelope,
                                             DAT_EVENT& out) noexcept {
    const bool is_send = completion.operation == adapter::Operation::tagged_send;
    out.event_number = DAPPLE_TAG_EVENT;
    out.evd_handle = evd.handle();
    out.event_data.dto_completion_event_data = {
        .ep_handle = completion.owner,
        .user_cookie = {.as_64 = completion.cookie},
        .status = completion.status,
        .transfered_length = completion.length,
        .operation = is_send ? DAT_DTO_SEND : DAT_DTO_RECEIVE};
    // Word by word: a wider load would wait for the stores that made them.
    static_assert(offsetof(DAPPLE_TAG_EVENT_DATA, has_data) == 3 * sizeof(DAT_UINT64));
    DAT_UINT64* const words = out.event_extension_data;
    words[0] = in_register(envelope.tag);
    words[1] = in_register(envelope.data);
    words[2] = reinterpret_cast<std::uintptr_t>(envelope.posted_to);
    std::memcpy(&words[3], &completion.detail, sizeof(DAT_BOOLEAN));
}

[[gnu::always_inline]] inline void translate(Evd& evd, const adapter::PolledCompletion& polled,
                                             DAT_EVENT& out) noexcept {
    const adapter::Completion& completion = polled;
    if (is_tagged(completion.operation)) [[unlikely]] {
        return translate(evd, completion, polled.envelope, out);
    }
    translate(evd, completion, out);
}

}  // namespace dapple
