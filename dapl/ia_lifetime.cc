#include "dapl/ia_lifetime.h"

#include "base/repeats.h"
#include "dapl/core/calls.h"
#include "dapl/events/async_events.h"
#include "dapl/events/cno.h"
#include "dapl/events/evd.h"
#include "dapl/objects/ep.h"

namespace dapple {
namespace {

// Users before what they use.
constexpr std::array kTeardownOrder = {
    Kind::cr,  Kind::psp, Kind::rsp, Kind::csp, Kind::ep,  Kind::tag_group, Kind::datagram_route,
    Kind::rmr, Kind::srq, Kind::lmr, Kind::evd, Kind::cno, Kind::pz};

template <typename Action>
void for_all_waitable(const Ia& ia, const Action& action) {
    for (const auto& [key, evd] : ia.objects(Kind::evd)) action(static_cast<Evd&>(*evd));
    for (const auto& [key, cno] : ia.objects(Kind::cno)) action(static_cast<Cno&>(*cno));
}

void tear_down(Ia& ia) noexcept {
    ia.retire();
    {
        const std::lock_guard lock(ia.mutex());
        ia.reactor().await_unlocked_sections();
        for_all_waitable(ia, [](auto& object) { object.abort_waiters(); });
        ia.agent_calls()->close();
    }
    ia.agent_calls()->await_all();
    ia.reactor().stop();
    for_all_waitable(ia, [](auto& object) {
        object.await_no_waiters();
        object.retire();
        object.await_no_borrowers();
    });

    const ForkGuard no_fork;
    const std::lock_guard lock(ia.mutex());
    ia.set_async_sink(nullptr);
    for (const Kind kind : kTeardownOrder) {
        while (!ia.objects(kind).empty()) ia.destroy(*ia.objects(kind).begin()->second);
    }
    ia.close_transport();
    log_final_counts();
}

// It must run without the control lock.
struct IaCloser {
    void operator()(Ia* ia) const noexcept { tear_down(*std::unique_ptr<Ia>(ia)); }
};
using OwnedIa = std::unique_ptr<Ia, IaCloser>;

// Whether anything is left that the program made, and must free before a graceful close.
bool has_consumer_objects(const Ia& ia) noexcept {
    for (const Kind kind : kTeardownOrder) {
        if (kind == Kind::cr || kind == Kind::datagram_route) continue;
        for (const auto& [key, object] : ia.objects(kind)) {
            const bool offered_with_a_request =
                kind == Kind::ep &&
                static_cast<Ep&>(*object).state() == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
            if (!offered_with_a_request && object->handle() != ia.async_evd_handle()) return true;
        }
    }
    return false;
}

}  // namespace

Ia& open_ia_on(const ProviderEntry& provider, std::span<const DAT_PROVIDER, kDataPathCount> tables,
               const AdapterChoice& choice, DAT_COUNT async_evd_length, DAT_EVD_HANDLE async_evd) {
    OwnedIa ia(new Ia(provider));
    if (async_evd == DAT_HANDLE_NULL) {
        Evd::require_length(async_evd_length);
    } else {
        ia->set_async_sink(share_async_evd(choice.name, async_evd));
    }

    const std::lock_guard lock(ia->mutex());
    OpenAdapter opened = open_adapter(choice, ia->reactor(), *ia);
    const DAT_PROVIDER& table = tables[static_cast<std::size_t>(opened.data_path)];
    ia->start(std::move(opened.adapter), table);
    if (async_evd == DAT_HANDLE_NULL) {
        ia->set_async_sink(create_async_evd(*ia, choice.name, async_evd_length));
    }
    ia->publish(table);
    return *ia.release();
}

void close_ia(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags) {
    OwnedIa closing;  // destroyed after the lock is released
    const Locked<Ia> ia(handle);
    const bool graceful = require_close_flags(flags);
    // A CNO's agent runs on the service thread, which cannot wait for its own end.
    if (ia->reactor().is_service_thread() || (graceful && has_consumer_objects(*ia))) {
        throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_IA_IN_USE);
    }
    ia->retire();
    closing.reset(&*ia);
}

}  // namespace dapple
