#include "dapl/ia.h"

#include <optional>

#include "base/settings.h"
#include "dapl/calls.h"
#include "dapl/cno.h"
#include "dapl/connection_log.h"
#include "dapl/ep.h"
#include "dapl/evd.h"

namespace dapple {
namespace {

// Users before what they use.
constexpr std::array kTeardownOrder = {
    Kind::cr,  Kind::psp, Kind::rsp, Kind::csp, Kind::ep,  Kind::datagram_route,
    Kind::rmr, Kind::srq, Kind::lmr, Kind::evd, Kind::cno, Kind::pz};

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

Ia::Ia(const Provider& provider, DAT_COUNT async_evd_length, DAT_EVD_HANDLE async_evd)
    : Pooled(*this),
      provider_(provider),
      spin_time_(settings::number(settings::kSpinMicroseconds)) {
    try {
        open(async_evd_length, async_evd);
    } catch (...) {
        close();  // the service thread must stop before any member goes
        throw;
    }
}

Ia::~Ia() { close(); }

void Ia::open(DAT_COUNT async_evd_length, DAT_EVD_HANDLE async_evd) {
    if (async_evd == DAT_EVD_ASYNC_EXISTS) {
        borrowed_async_evd_ = AsyncRoute::find(provider_.choice.name);
    } else if (async_evd != DAT_HANDLE_NULL) {
        const Evd* evd = Evd::find(async_evd);
        if (evd != nullptr) borrowed_async_evd_ = evd->async_route();
        if (!borrowed_async_evd_) throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_ASYNC);
    } else {
        Evd::require_length(async_evd_length);
    }

    const std::lock_guard lock(mutex());
    adapter_ = open_adapter(provider_.choice, reactor_, *this);
    // Not sooner: libibverbs loads its drivers, and with a second thread the loader loses memory.
    reactor_.start();
    address_ = adapter_->address();
    if (async_evd == DAT_HANDLE_NULL) {
        own_async_evd_ = Use(&create<Evd>(async_evd_length, DAT_EVD_ASYNC_FLAG));
        AsyncRoute::offer(provider_.choice.name, own_async_evd_->async_route());
    }
    publish(provider_.table);
}

void Ia::close() noexcept {
    retire();
    const auto for_all_waitable = [this](auto action) {
        for (const auto& [key, evd] : objects(Kind::evd)) action(static_cast<Evd&>(*evd));
        for (const auto& [key, cno] : objects(Kind::cno)) action(static_cast<Cno&>(*cno));
    };
    {
        const std::lock_guard lock(mutex());
        for_all_waitable([](auto& object) { object.abort_waiters(); });
        agent_calls_->close();
    }
    agent_calls_->await_all();
    reactor_.stop();
    for_all_waitable([](auto& object) { object.await_no_waiters(); });

    const ForkGuard no_fork;
    const std::lock_guard lock(mutex());
    own_async_evd_ = {};
    borrowed_async_evd_.reset();
    for (const Kind kind : kTeardownOrder) {
        while (!objects(kind).empty()) destroy(*objects(kind).begin()->second);
    }
    adapter_.reset();
}

DAT_EVD_HANDLE Ia::async_evd_handle() const noexcept {
    if (own_async_evd_) return own_async_evd_.handle();
    return borrowed_async_evd_ ? borrowed_async_evd_->handle() : DAT_EVD_OUT_OF_SCOPE;
}

DAT_IA_HANDLE Ia::public_handle() const noexcept {
    return provider_.public_handle != nullptr ? provider_.public_handle(handle()) : handle();
}

Object& Ia::adopt(std::unique_ptr<Object> object) {
    Object& adopted = *object;
    objects_[index_of(adopted.kind())].emplace(&adopted, std::move(object));
    adopted.publish(provider_.table);
    if (const auto tally = tally_of(adopted.kind())) counters.add(tally->created);
    return adopted;
}

void Ia::destroy(Object& object) noexcept {
    object.retire();
    if (const auto tally = tally_of(object.kind())) counters.add(tally->freed);
    // Out of the table first, since its destructor may destroy others.
    const auto node = objects_[index_of(object.kind())].extract(&object);
}

void Ia::require_room(Kind kind, std::uint32_t most, DAT_RETURN_SUBTYPE resource) const {
    if (objects(kind).size() >= most) throw Error(DAT_INSUFFICIENT_RESOURCES, resource);
}

bool Ia::has_consumer_objects() const noexcept {
    for (const Kind kind : kTeardownOrder) {
        if (kind == Kind::cr || kind == Kind::datagram_route) continue;
        for (const auto& [key, object] : objects(kind)) {
            const bool offered_with_a_request =
                kind == Kind::ep &&
                static_cast<Ep&>(*object).state() == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
            if (!offered_with_a_request && object->handle() != own_async_evd_.handle()) return true;
        }
    }
    return false;
}

void Ia::report(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept {
    counters.add(DCNT_IA_ASYNC_ERROR);
    log_async_event(event, subject, reason);
    const Event report{.number = event, .count = reason, .subject = subject};
    if (own_async_evd_) own_async_evd_->deliver(report);
    if (borrowed_async_evd_) borrowed_async_evd_->forward(report);
}

bool Ia::has_room_for_reports() const noexcept {
    return !own_async_evd_ || !own_async_evd_->is_full();
}

void Ia::on_device_event(DAT_EVENT_NUMBER event) noexcept {
    const bool fatal = event == DAT_ASYNC_ERROR_IA_CATASTROPHIC;
    report(event, public_handle(), fatal ? DAT_IA_CATASTROPHIC_ERROR : DAT_IA_OTHER_ERROR);
}

namespace {

void ia_close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags) {
    std::unique_ptr<Ia> closing;  // destroyed after the lock is released
    const Locked<Ia> ia(handle);
    const bool graceful = require_close_flags(flags);
    // A CNO's agent runs on the service thread, which cannot wait for its own end.
    if (ia->reactor().is_service_thread() || (graceful && ia->has_consumer_objects())) {
        throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_IA_IN_USE);
    }
    ia->retire();
    closing.reset(&*ia);
}

HandleHeader& require_any(DAT_HANDLE handle) {
    if (kind_of(handle) >= Kind::datagram_route) throw Error(DAT_INVALID_HANDLE);
    return *static_cast<HandleHeader*>(handle);
}

// Release and acquire, so that a context may point at data that the setter wrote.
void set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
    require_any(handle).consumer_context.store(context.as_64, std::memory_order_release);
}

void get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
    const HandleHeader& header = require_any(handle);
    require_argument(context != nullptr, 2);
    context->as_64 = header.consumer_context.load(std::memory_order_acquire);
}

void get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
    require_any(handle);
    require_argument(type != nullptr, 2);
    *type = static_cast<DAT_HANDLE_TYPE>(kind_of(handle));
}

// No adapter fails over to another, so an IA is related only to itself.
// NOLINTNEXTLINE(readability-non-const-parameter): the provider table fixes the type.
void ia_ha_related(DAT_IA_HANDLE handle, DAT_NAME_PTR other, DAT_BOOLEAN* related) {
    const Ia& ia = Ia::require(handle);
    require_argument(other != nullptr, 2);
    require_argument(related != nullptr, 3);
    *related = to_dat(std::string_view(other) == ia.provider().info.ia_name);
}

}  // namespace

void install_ia_calls(DAT_PROVIDER& table) {
    table.ia_close_func = kGuarded<ia_close>;
    table.set_consumer_context_func = kGuarded<set_consumer_context>;
    table.get_consumer_context_func = kGuarded<get_consumer_context>;
    table.get_handle_type_func = kGuarded<get_handle_type>;
    table.ia_ha_related_func = kGuarded<ia_ha_related>;
}

}  // namespace dapple
