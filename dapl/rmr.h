#pragma once

#include <memory>

#include "adapter/memory.h"
#include "dapl/lmr.h"
#include "dapl/object.h"

namespace dapple {

class Ep;

// A remote memory region: a window on part of an LMR.
class Rmr final : public Pooled<Rmr, Kind::rmr, DAT_INVALID_HANDLE_RMR> {
public:
    Rmr(Ia& owner, Pz& zone, adapter::WindowScope scope);
    ~Rmr() override;

    // Null unless an RMR of this IA is bound under that key.
    static Rmr* bound_under(Ia& owner, adapter::RemoteKey key) noexcept;

    const Pz* zone() const noexcept { return zone_.get(); }
    const DAT_RMR_PARAM& parameters() const noexcept { return parameters_; }
    adapter::Window& window() const noexcept { return *window_; }

    // A null `lmr` unbinds.
    void bind(Ep& ep, Lmr* lmr, const DAT_LMR_TRIPLET& range, DAT_MEM_PRIV_FLAGS privileges,
              DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

    // Records that the window is unbound.
    void forget_binding() noexcept;

private:
    Use<Pz> zone_;
    Use<Lmr> lmr_;
    DAT_RMR_PARAM parameters_;
    std::unique_ptr<adapter::Window> window_;
};

}  // namespace dapple
