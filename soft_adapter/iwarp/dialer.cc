#include "soft_adapter/iwarp/dialer.h"

namespace dapple::soft::iwarp {
namespace {

// The alias is called as soon as the port itself refuses. But a firewall may drop the call, or some
// other service take it and say nothing.
constexpr std::chrono::seconds kHeadStart{2};

}  // namespace

Dialer::Dialer(Context& context, const SocketAddress& peer, const Purpose& purpose,
               DialerObserver& observer)
    : context_(context), observer_(observer) {
    const std::uint16_t port = context.options.ports.port_for(peer.port());
    if (const auto alias = context.options.ports.alias_of(port)) {
        alias_address_ = peer.with_port(*alias);
        head_start_.emplace(context.engine.reactor(), [this] { call_alias(); }).start(kHeadStart);
    }
    own_port_.call.emplace(context, peer.with_port(port), purpose, own_port_);
}

void Dialer::call_alias() noexcept {
    const auto address = std::exchange(alias_address_, std::nullopt);
    if (!address || !own_port_.call) return;
    try {
        alias_.call.emplace(context_, *address, own_port_.call->purpose(), alias_);
    } catch (const std::exception& error) {
        report_setup_failure(error);
        if (own_port_.verdict) on_verdict(own_port_, {});
    }
}

void Dialer::on_verdict(const Line& line, adapter::PrivateData data) noexcept {
    const auto is_open = [](const Line& each) { return each.call && !each.verdict; };
    if (line.call && line.call->was_answered()) return observer_.on_refused(*line.verdict, data);
    if (alias_address_ && head_start_) return head_start_->start({});
    if (is_open(own_port_) || is_open(alias_)) return;
    observer_.on_refused(most_telling().verdict.value_or(DAT_CONNECTION_EVENT_UNREACHABLE), {});
}

const Dialer::Line& Dialer::most_telling() const noexcept {
    const bool alias_tells_more = alias_.call && own_port_.call &&
                                  !own_port_.call->was_answered() &&
                                  alias_.call->diagnosis().cause != adapter::Cause::not_listening;
    return alias_tells_more ? alias_ : own_port_;
}

adapter::Diagnosis Dialer::diagnosis() const noexcept {
    const std::optional<Call>& call = most_telling().call;
    return call ? call->diagnosis() : adapter::Diagnosis{adapter::TransportKind::tcp};
}

void Dialer::Line::on_connected(Fd socket, const Terms& terms, adapter::PrivateData data) {
    dialer_.observer_.on_connected(std::move(socket), terms, data);
}

void Dialer::Line::on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    verdict = event;
    dialer_.on_verdict(*this, data);
}

void Dialer::Line::on_setback() noexcept {
    if (dialer_.alias_address_ && dialer_.head_start_) dialer_.head_start_->start({});
}

}  // namespace dapple::soft::iwarp
