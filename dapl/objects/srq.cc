#include "dapl/objects/srq.h"

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/objects/install.h"

namespace dapple {

Srq::Srq(Ia& owner, Pz& zone, const DAT_SRQ_ATTR& attributes)
    : Pooled(owner),
      zone_(&zone),
      segments_(owner, {&zone, static_cast<std::uint32_t>(std::max(attributes.max_recv_iov, 1)),
                        UINT32_MAX}),
      attributes_(attributes),
      queue_(owner.transport().create_shared_queue(
          zone.domain(),
          {static_cast<std::uint32_t>(attributes.max_recv_dtos), segments_.rules().most_segments},
          *this)) {
    // The new queue is empty, but only a draw on it should count as running low.
    if (attributes.low_watermark != DAT_SRQ_LW_DEFAULT) {
        queue_->set_low_watermark(attributes.low_watermark);
    }
}

DAT_SRQ_PARAM Srq::parameters() const noexcept {
    const auto load = queue_->load();
    return {.ia_handle = ia().public_handle(),
            .srq_state = state_,
            .pz_handle = zone_.handle(),
            .max_recv_dtos = attributes_.max_recv_dtos,
            .max_recv_iov = attributes_.max_recv_iov,
            .low_watermark = attributes_.low_watermark,
            .available_dto_count = static_cast<DAT_COUNT>(load.available),
            .outstanding_dto_count = static_cast<DAT_COUNT>(load.outstanding)};
}

void Srq::resize(DAT_COUNT depth) {
    require_argument(depth > 0 && is_count_up_to(depth, ia().capabilities().max_shared_depth), 2);
    if (depth < parameters().outstanding_dto_count || depth < attributes_.low_watermark) {
        throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    }
    queue_->resize(depth);
    attributes_.max_recv_dtos = depth;
}

void Srq::set_low_watermark(DAT_COUNT level) {
    require_argument(is_count_up_to(level, attributes_.max_recv_dtos), 2);
    const bool low_already = parameters().available_dto_count < level;
    queue_->set_low_watermark(low_already ? 0 : level);
    attributes_.low_watermark = level;
    if (low_already) on_low_watermark();
}

void Srq::on_low_watermark() noexcept {
    ia().report(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle(), DAT_SRQ_LOW_WATERMARK_EVENT);
}

void Srq::on_failure() noexcept {
    state_ = DAT_SRQ_STATE_ERROR;
    ia().report(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle(), DAT_SRQ_OTHER_ERROR);
}

namespace {

void srq_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                DAT_SRQ_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    Pz& zone = Pz::require_in(*ia, pz);
    const adapter::Capabilities& can = ia->capabilities();
    require_support(can.max_shared_queues != 0);
    require_argument(attributes != nullptr && attributes->max_recv_dtos > 0 &&
                         is_count_up_to(attributes->max_recv_dtos, can.max_shared_depth) &&
                         is_count_up_to(attributes->max_recv_iov, can.max_segments) &&
                         is_count_up_to(attributes->low_watermark, attributes->max_recv_dtos),
                     3);
    require_argument(out != nullptr, 4);
    ia->require_room(Kind::srq, can.max_shared_queues, DAT_RESOURCE_SRQ);
    *out = ia->create<Srq>(zone, *attributes).handle();
}

void srq_query(DAT_SRQ_HANDLE handle, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* out) {
    const Locked<Srq> srq(handle);
    require_query(mask, DAT_SRQ_FIELD_ALL, out);
    *out = srq->parameters();
}

void srq_resize(DAT_SRQ_HANDLE handle, DAT_COUNT depth) { Locked<Srq>(handle)->resize(depth); }

void srq_set_lw(DAT_SRQ_HANDLE handle, DAT_COUNT level) {
    Locked<Srq>(handle)->set_low_watermark(level);
}

void srq_free(DAT_SRQ_HANDLE handle) {
    const Locked<Srq> srq(handle);
    if (srq->in_use()) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    srq->ia().destroy(*srq);
}

}  // namespace

void install_srq_calls(DAT_PROVIDER& table) {
    table.srq_create_func = kGuarded<srq_create>;
    table.srq_query_func = kGuarded<srq_query>;
    table.srq_resize_func = kGuarded<srq_resize>;
    table.srq_set_lw_func = kGuarded<srq_set_lw>;
    table.srq_free_func = kGuarded<srq_free>;
}

}  // namespace dapple
