#include "verbs_adapter/queues/early_arrivals.h"

#include <new>
#include <utility>

#include "verbs_adapter/queues/wr_context.h"

namespace dapple::verbs {

bool EarlyArrivals::keep(const ibv_wc& cqe) noexcept {
    // The flushes of an attempt that failed are no arrivals.
    if (cqe.status == IBV_WC_WR_FLUSH_ERR && kept_.empty()) return false;
    try {
        kept_.push_back(cqe);
        return true;
    } catch (const std::bad_alloc&) {
        release();  // better early than lost
        return false;
    }
}

void EarlyArrivals::release() noexcept {
    keeping_ = false;
    for (const ibv_wc& cqe : std::exchange(kept_, {})) give_to_handler(cqe);
}

}  // namespace dapple::verbs
