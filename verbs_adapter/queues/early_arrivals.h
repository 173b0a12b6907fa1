#pragma once

#include <infiniband/verbs.h>

#include <vector>

#include "verbs_adapter/queues/completion_queue.h"

namespace dapple::verbs {

// A message can overtake the news that its connection is established. This keeps its completion
// until the program has been told. Guarded by the completion queue's mutex.
class EarlyArrivals {
public:
    // Whether it has kept `done`, to give it to its Source again later.
    bool keeps(const ibv_wc& done) noexcept { return keeping_ && keep(done); }

    // Delivers what it has, and keeps no more.
    void release() noexcept;

private:
    [[gnu::cold]] bool keep(const ibv_wc& done) noexcept;

    bool keeping_ = true;
    std::vector<ibv_wc> kept_;
};

}  // namespace dapple::verbs
