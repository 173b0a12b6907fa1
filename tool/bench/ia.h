#pragma once

#include <dat2/udat.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/non_movable.h"

// The little that the benchmarks put around the DAT API. Failures throw std::runtime_error.
namespace dapple::bench {

[[noreturn, gnu::cold]] void throw_dat(DAT_RETURN status, const std::string& call);

inline void check(DAT_RETURN status, const char* call) {
    if (status != DAT_SUCCESS) [[unlikely]] {
        throw_dat(status, call);
    }
}

struct Opened {
    DAT_RETURN status;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    bool takes_only_dat1 = false;  // a third party's provider, of which only closing is safe here
};

// Also takes a name whose only line in dat.conf is for DAT 1.2.
Opened open_ia(std::string name);

struct Region {
    DAT_LMR_HANDLE handle;
    DAT_LMR_CONTEXT local_key;
    DAT_RMR_CONTEXT remote_key;
};

// An open IA with one protection zone. Closing it frees whatever was made from it.
class Ia : NonMovable {
public:
    explicit Ia(const std::string& name);

    DAT_IA_HANDLE handle() const noexcept { return handle_.get(); }
    DAT_PZ_HANDLE zone() const noexcept { return zone_; }
    const DAT_IA_ATTR& attributes() const noexcept { return attributes_; }
    // One of the provider's. Empty if it has none of that name.
    std::string named_attribute(std::string_view name) const;

    DAT_EVD_HANDLE make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const;
    // `attributes` may be null.
    DAT_EP_HANDLE make_endpoint(DAT_EVD_HANDLE completions, DAT_EVD_HANDLE connections,
                                const DAT_EP_ATTR* attributes) const;
    Region register_memory(std::span<std::byte> memory, unsigned privileges) const;

private:
    struct Close {
        void operator()(DAT_IA_HANDLE ia) const { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }
    };

    std::unique_ptr<void, Close> handle_;
    DAT_PZ_HANDLE zone_ = DAT_HANDLE_NULL;
    DAT_IA_ATTR attributes_{};
};

}  // namespace dapple::bench
