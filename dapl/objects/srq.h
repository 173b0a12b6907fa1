#pragma once

#include <memory>

#include "adapter/queues.h"
#include "dapl/core/object.h"
#include "dapl/core/segments.h"
#include "dapl/objects/pz.h"

namespace dapple {

// A shared receive queue.
class Srq final : public Pooled<Srq, Kind::srq, DAT_INVALID_HANDLE_SRQ>,
                  adapter::SharedReceiveObserver {
public:
    Srq(Ia& owner, Pz& zone, const DAT_SRQ_ATTR& attributes);

    adapter::SharedReceiveQueue& queue() const noexcept { return *queue_; }
    DAT_SRQ_PARAM parameters() const noexcept;
    const SegmentCheck& segments() const noexcept { return segments_; }

    void resize(DAT_COUNT depth);
    void set_low_watermark(DAT_COUNT level);

private:
    void on_low_watermark() noexcept override;
    void on_failure() noexcept override;

    Use<Pz> zone_;
    SegmentCheck segments_;
    DAT_SRQ_ATTR attributes_;
    DAT_SRQ_STATE state_ = DAT_SRQ_STATE_OPERATIONAL;
    std::unique_ptr<adapter::SharedReceiveQueue> queue_;
};

}  // namespace dapple
