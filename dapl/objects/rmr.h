#pragma once

#include <memory>

#include "adapter/memory.h"
#include "dapl/core/object.h"
#include "dapl/objects/lmr.h"

namespace dapple {

class Ep;

// A remote memory region: a window on part of an LMR.
class Rmr final : public Pooled<Rmr, Kind::rmr, DAT_INVALID_HANDLE_RMR> {
public:
    Rmr(Ia& owner, Pz& zone, adapter::WindowScope scope);
    ~Rmr() override;

    // Unbinds those whose keys the data path has seen a peer invalidate. Call it before looking at
    // a binding, or at whether an LMR is in use.
    static void apply_invalidations(Ia& owner) noexcept;

    const Pz* zone() const noexcept { return zone_.get(); }
    const DAT_RMR_PARAM& parameters() const noexcept { return parameters_; }
    adapter::Window& window() const noexcept { return *window_; }

    // A null `lmr` unbinds.
    void bind(Ep& ep, Lmr* lmr, const DAT_LMR_TRIPLET& range, DAT_MEM_PRIV_FLAGS privileges,
              DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

private:
    void forget_binding() noexcept;

    Use<Pz> zone_;
    Use<Lmr> lmr_;
    DAT_RMR_PARAM parameters_;
    std::unique_ptr<adapter::Window> window_;
};

}  // namespace dapple
