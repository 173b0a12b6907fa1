// What an EP does to have tagged messages.
#include "dapl/core/calls.h"
#include "dapl/objects/ep.h"

namespace dapple {
namespace {

// A receive that was posted to the group may have to go on the EP's bulk lane.
bool fits(const tagged::Channel::Settings& ep, TagGroup& group) noexcept {
    const tagged::Source::Settings& wanted = group.source().settings();
    return ep.zone == wanted.zone && ep.receives.segments >= wanted.shape.segments;
}

}  // namespace

std::optional<tagged::Channel::Settings> Ep::tagged_settings(
    const EpSettings& settings) const noexcept {
    if (!settings.is_tagged() || !settings.zone || !settings.request_evd || !settings.receive_evd) {
        return std::nullopt;
    }
    return tagged::Channel::Settings{
        .ep = handle(),
        .zone = settings.zone.get(),
        .domain = &settings.zone->domain(),
        .request_completions = settings.request_evd->completions(),
        .receive_completions = settings.receive_evd->completions(),
        .requests = settings.request_shape(),
        .receives = {static_cast<std::uint32_t>(settings.attributes.max_recv_dtos),
                     settings.receive_shape().segments}};
}

std::unique_ptr<tagged::Connection> Ep::make_tagged(const EpSettings& settings) {
    const auto wanted = tagged_settings(settings);
    if (group_ && !(wanted && fits(*wanted, *group_.get()))) {
        throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY);
    }
    if (!wanted) return nullptr;
    const Call call(*this);
    auto connection = std::make_unique<tagged::Connection>(
        ia(), *wanted, [this](const auto&... news) { on_end(news...); });
    if (group_) connection->channel().join(group_->source());
    return connection;
}

void Ep::join(TagGroup& group) {
    require_support(settings_.is_tagged());
    if (started_) refuse_in_this_state();
    if (!tagged_ || group_ || tagged_->channel().has_receives()) {
        throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY);
    }
    require_argument(fits(tagged_->channel().settings(), group), 2);
    tagged_->channel().join(group.source());
    group_ = Use(&group);
}

}  // namespace dapple
