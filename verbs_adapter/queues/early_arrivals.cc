#include "verbs_adapter/queues/early_arrivals.h"

#include <new>
#include <utility>

namespace dapple::verbs {

bool EarlyArrivals::keep(const ibv_wc& done) noexcept {
    // The flushes of an attempt that failed are no arrivals.
    if (done.status == IBV_WC_WR_FLUSH_ERR && kept_.empty()) return false;
    try {
        kept_.push_back(done);
        return true;
    } catch (const std::bad_alloc&) {
        release();  // better early than lost
        return false;
    }
}

void EarlyArrivals::release() noexcept {
    keeping_ = false;
    for (const ibv_wc& done : std::exchange(kept_, {})) Ticket::of(done).source->complete(done);
}

}  // namespace dapple::verbs
