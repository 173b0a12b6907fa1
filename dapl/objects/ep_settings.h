#pragma once

#include <dapple/tagged.h>

#include "adapter/adapter.h"
#include "dapl/core/object.h"
#include "dapl/events/evd.h"
#include "dapl/objects/pz.h"
#include "dapl/objects/srq.h"

namespace dapple {

constexpr bool are_completion_flags(unsigned flags) noexcept {
    return flags < 2 * DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG;
}

// Everything about an EP that a program chooses.
struct EpSettings {
    // Without a zone or EVDs, as for an EP that the provider makes.
    static EpSettings defaults(const adapter::Capabilities& can) noexcept;

    // Each of these takes the fields that `mask` names, and throws if they are bad.
    void take_handles(Ia& ia, const DAT_EP_PARAM& given, DAT_EP_PARAM_MASK mask);
    void take_attributes(const adapter::Capabilities& can, const DAT_EP_ATTR& given,
                         DAT_EP_PARAM_MASK mask, int position);

    unsigned service() const noexcept { return attributes.service_type; }
    bool is_datagram() const noexcept { return service() == DAT_IB_SERVICE_TYPE_UD; }
    bool is_tagged() const noexcept { return service() == DAPPLE_SERVICE_TYPE_TAGGED; }
    adapter::QueueShape request_shape() const noexcept;
    adapter::QueueShape receive_shape() const noexcept;

    Use<Pz> zone;
    Use<Evd> receive_evd;
    Use<Evd> request_evd;
    Use<Evd> connect_evd;
    Use<Srq> srq;
    DAT_EP_ATTR attributes;
};

}  // namespace dapple
