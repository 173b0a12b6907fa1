#pragma once

#include <memory>

#include "adapter/memory.h"
#include "dapl/core/object.h"
#include "dapl/objects/pz.h"

namespace dapple {

inline constexpr adapter::Access kAllPrivileges =
    adapter::Access{DAT_MEM_PRIV_ALL_FLAG} | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;

// A local memory region.
class Lmr final : public Pooled<Lmr, Kind::lmr, DAT_INVALID_HANDLE_LMR> {
public:
    // `request` has the program's arguments, and the range that they name as the registered one.
    Lmr(Ia& owner, Pz& zone, const DAT_LMR_PARAM& request);
    ~Lmr() override;

    const DAT_LMR_PARAM& parameters() const noexcept { return parameters_; }
    const Pz* zone() const noexcept { return zone_.get(); }
    adapter::Region& region() const noexcept { return *region_; }

private:
    Use<Pz> zone_;
    DAT_LMR_PARAM parameters_;
    char shared_memory_id_[DAT_LMR_COOKIE_SIZE] = {};  // DAT_LMR_COOKIE points at such an array
    std::unique_ptr<adapter::Region> region_;
};

}  // namespace dapple
