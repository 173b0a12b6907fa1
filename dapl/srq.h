#pragma once

#include <memory>

#include "adapter/queues.h"
#include "dapl/object.h"
#include "dapl/pz.h"
#include "dapl/segments.h"

namespace dapple {

// A shared receive queue.
class Srq final : public Pooled<Srq, Kind::srq, DAT_INVALID_HANDLE_SRQ>,
                  adapter::SharedReceiveObserver {
public:
    Srq(Ia& owner, Pz& zone, const DAT_SRQ_ATTR& attributes);

    adapter::SharedReceiveQueue& queue() const noexcept { return *queue_; }
    DAT_SRQ_PARAM parameters() const noexcept;

    // Data path.
    DAT_RETURN post(DAT_COUNT count, const DAT_LMR_TRIPLET* segments,
                    DAT_DTO_COOKIE cookie) noexcept;

    void resize(DAT_COUNT depth);
    void set_low_watermark(DAT_COUNT level);

private:
    void on_low_watermark() noexcept override;
    void on_failure() noexcept override;

    Use<Pz> zone_;
    SegmentRules rules_;
    DAT_SRQ_ATTR attributes_;
    DAT_SRQ_STATE state_ = DAT_SRQ_STATE_OPERATIONAL;
    std::unique_ptr<adapter::SharedReceiveQueue> queue_;
};

}  // namespace dapple
