#pragma once

#include <memory>

#include "adapter/memory.h"
#include "dapl/core/object.h"

namespace dapple {

// A protection zone.
class Pz final : public Pooled<Pz, Kind::pz, DAT_INVALID_HANDLE_PZ> {
public:
    explicit Pz(Ia& owner);

    adapter::ProtectionDomain& domain() const noexcept { return *domain_; }

private:
    std::unique_ptr<adapter::ProtectionDomain> domain_;
};

}  // namespace dapple
