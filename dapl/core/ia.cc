#include "dapl/core/ia.h"

#include <optional>

#include "base/settings.h"
#include "dapl/core/connection_log.h"

namespace dapple {
namespace {

struct Tally {
    DAT_IA_COUNTERS created;
    DAT_IA_COUNTERS freed;
};

std::optional<Tally> tally_of(Kind kind) noexcept {
    switch (kind) {
        case Kind::pz:
            return Tally{DCNT_IA_PZ_CREATE, DCNT_IA_PZ_FREE};
        case Kind::lmr:
            return Tally{DCNT_IA_LMR_CREATE, DCNT_IA_LMR_FREE};
        case Kind::rmr:
            return Tally{DCNT_IA_RMR_CREATE, DCNT_IA_RMR_FREE};
        case Kind::psp:
            return Tally{DCNT_IA_PSP_CREATE, DCNT_IA_PSP_FREE};
        case Kind::rsp:
            return Tally{DCNT_IA_RSP_CREATE, DCNT_IA_RSP_FREE};
        case Kind::evd:
            return Tally{DCNT_IA_EVD_CREATE, DCNT_IA_EVD_FREE};
        case Kind::ep:
            return Tally{DCNT_IA_EP_CREATE, DCNT_IA_EP_FREE};
        case Kind::srq:
            return Tally{DCNT_IA_SRQ_CREATE, DCNT_IA_SRQ_FREE};
        default:
            return std::nullopt;
    }
}

}  // namespace

Ia::Ia(const ProviderEntry& provider)
    : Pooled(*this),
      provider_(provider),
      spin_time_(settings::number(settings::kSpinMicroseconds)) {}

void Ia::start(std::unique_ptr<adapter::Adapter> transport, const DAT_PROVIDER& table) {
    table_ = &table;
    adapter_ = std::move(transport);
    // Not sooner: libibverbs loads its drivers, and with a second thread the loader loses memory.
    reactor_.start();
    address_ = adapter_->address();
}

DAT_EVD_HANDLE Ia::async_evd_handle() const noexcept {
    return async_sink_ ? async_sink_->handle() : DAT_EVD_OUT_OF_SCOPE;
}

DAT_IA_HANDLE Ia::public_handle() const noexcept {
    return provider_.public_handle != nullptr ? provider_.public_handle(handle()) : handle();
}

Object& Ia::adopt(std::unique_ptr<Object> object) {
    Object& adopted = *object;
    objects_[index_of(adopted.kind())].emplace(&adopted, std::move(object));
    adopted.publish(*table_);
    if (const auto tally = tally_of(adopted.kind())) counters.add(tally->created);
    return adopted;
}

void Ia::destroy(Object& object) noexcept {
    object.retire();
    if (const auto tally = tally_of(object.kind())) counters.add(tally->freed);
    // Out of the table first, since its destructor may destroy others.
    const auto node = objects_[index_of(object.kind())].extract(&object);
}

void Ia::revoke_and_destroy(Object& object, adapter::Exposed& exposed) {
    object.retire();
    try {
        exposed.revoke();
    } catch (...) {
        object.reinstate();
        throw;
    }
    destroy(object);
}

void Ia::require_room(Kind kind, std::uint32_t most, DAT_RETURN_SUBTYPE resource) const {
    if (objects(kind).size() >= most) throw Error(DAT_INSUFFICIENT_RESOURCES, resource);
}

void Ia::report(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept {
    counters.add(DCNT_IA_ASYNC_ERROR);
    log_async_event(event, subject, reason);
    if (async_sink_) async_sink_->report(event, subject, reason);
}

void Ia::on_device_event(DAT_EVENT_NUMBER event) noexcept {
    const bool fatal = event == DAT_ASYNC_ERROR_IA_CATASTROPHIC;
    report(event, public_handle(), fatal ? DAT_IA_CATASTROPHIC_ERROR : DAT_IA_OTHER_ERROR);
}

}  // namespace dapple
