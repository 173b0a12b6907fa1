// The fault hook's failed calls and broken connections.

#include "dapl/hooks/fault.h"

#include <algorithm>
#include <cinttypes>
#include <set>

#include "base/log.h"
#include "base/settings.h"
#include "dapl/hooks/hooks.h"
#include "dapl/hooks/layer.h"
#include "dapl/hooks/work.h"

namespace dapple::hooks {
namespace {

using Action = FaultRule::Action;

bool is_request_on_connection(CallId id) noexcept {
    const std::optional<Operation> operation = operation_of(id);
    return operation && !is_receive(*operation) && operation != Operation::rmr_bind &&
           id != CallId::ib_post_send_ud;
}

class FaultLayer final : public Layer {
public:
    FaultLayer(const Bottom& bottom, const std::vector<FaultRule>& rules, std::uint64_t seed)
        : faults(rules, seed), bottom_(bottom), breaks_(faults.has(Action::break_connection)) {}

    DAT_RETURN on_call(const Call& call) override {
        if (const FaultRule* rule = faults.draw(Action::fail, call.id)) return rule->status;
        if (!breaks_) return call.pass_on();

        if (is_request_on_connection(call.id) && is_connected(call.subject()) &&
            faults.draw(Action::break_connection, call.id) != nullptr) {
            break_connection(call.subject());
        }
        // Before the free, since its handle may be another EP's as soon as that is done.
        if (call.id == CallId::ep_free) forget(call.subject());
        const DAT_RETURN status = call.pass_on();
        if (status != DAT_SUCCESS) return status;
        if (auto* event = call.get<DAT_EVENT*>("event")) disguise(*event);
        if (const auto* new_ep = call.get<DAT_EP_HANDLE*>("ep")) forget(*new_ep);
        return status;
    }

    Faults faults;

private:
    bool is_connected(DAT_EP_HANDLE ep) const {
        DAT_EP_STATE state{};
        DAT_BOOLEAN idle = DAT_FALSE;
        return bottom_.calls.ep_get_status(ep, &state, &idle, &idle) == DAT_SUCCESS &&
               state == DAT_EP_STATE_CONNECTED;
    }

    // The connection really ends, so the provider flushes the work and tells the peer.
    void break_connection(DAT_EP_HANDLE ep) try {
        {
            const std::lock_guard lock(state_mutex());
            broken_.insert(ep);
        }
        bottom_.calls.ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG);
    } catch (const std::bad_alloc&) {
        log_problem("the fault hook had no memory to break a connection with");
    }

    // The end of a connection that was broken here must not look like one that was asked for.
    void disguise(DAT_EVENT& event) {
        const bool is_end = event.event_number == DAT_CONNECTION_EVENT_DISCONNECTED ||
                            event.event_number == DAT_CONNECTION_EVENT_BROKEN;
        if (is_end && forget(event.event_data.connect_event_data.ep_handle)) {
            event.event_number = DAT_CONNECTION_EVENT_BROKEN;
        }
    }

    bool forget(DAT_EP_HANDLE ep) {
        const std::lock_guard lock(state_mutex());
        return broken_.erase(ep) != 0;
    }

    const Bottom& bottom_;
    bool breaks_;
    std::set<DAT_EP_HANDLE> broken_;  // whose last event the program has yet to take
};

}  // namespace

Faults::Faults(const std::vector<FaultRule>& rules, std::uint64_t seed) {
    for (const FaultRule& rule : rules) {
        Counted& counted = rules_.emplace_back();
        counted.rule = rule;
        counted.seed = seed ^ rules_.size() << 48;  // so that like rules choose differently
    }
}

bool Faults::has(Action action) const noexcept {
    return std::ranges::any_of(rules_,
                               [&](const Counted& one) { return one.rule.action == action; });
}

const FaultRule* Faults::draw(Action action, CallId call) noexcept {
    const FaultRule* first = nullptr;
    int number = 0;
    for (auto& [rule, seed, occasions] : rules_) {
        ++number;
        if (rule.action != action) continue;
        if (action == Action::fail && !rule.calls[static_cast<std::size_t>(call)]) continue;
        // Relaxed: the count guards nothing.
        const std::uint64_t occasion = occasions.fetch_add(1, std::memory_order_relaxed) + 1;
        if (first != nullptr || !rule.fires(occasion, seed)) continue;
        first = &rule;
        constexpr const char* kDeeds[] = {"fails", "delays a completion in",
                                          "breaks the connection before"};
        log_at(LogLevel::warning, "fault rule %d, on its chance %" PRIu64 ", %s %s%s", number,
               occasion, kDeeds[static_cast<std::size_t>(action)], prefix_of(call),
               name_of(call).data());
    }
    return first;
}

void start_fault(const Bottom& bottom, DAPPLE_CALLS& calls) {
    const std::vector<FaultRule> rules = parse_fault_rules(settings::text(settings::kFault));
    const std::uint64_t seed = settings::number(settings::kFaultSeed);
    auto* layer = new FaultLayer(bottom, rules, seed);
    if (layer->faults.has(Action::delay)) start_delays(layer->faults, calls);
    interpose(*layer, calls);
}

}  // namespace dapple::hooks
