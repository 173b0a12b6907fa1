#pragma once

#include <infiniband/verbs.h>

#include <vector>

namespace dapple::verbs {

// A message can overtake the news that its connection is established. This keeps its completion
// until the program has been told. Guarded by the domain's lock.
class EarlyArrivals {
public:
    // Whether it has kept `cqe`, to give it to its handler again later.
    bool keeps(const ibv_wc& cqe) noexcept { return keeping_ && keep(cqe); }

    bool is_keeping() const noexcept { return keeping_; }

    // Delivers what it has, and keeps no more.
    void release() noexcept;

private:
    [[gnu::cold]] bool keep(const ibv_wc& cqe) noexcept;

    bool keeping_ = true;
    std::vector<ibv_wc> kept_;
};

}  // namespace dapple::verbs
