#include "verbs_adapter/rdma_core/librdmacm.h"

#include <array>

namespace dapple::verbs::loaded {

std::string load_librdmacm() {
    static constexpr auto kCalls =
        std::to_array<Import*>({DAPPLE_LIBRDMACM_CALLS(DAPPLE_IMPORT_ADDRESS)});
    static constexpr auto kNewerCalls =
        std::to_array<Import*>({DAPPLE_NEWER_LIBRDMACM_CALLS(DAPPLE_IMPORT_ADDRESS)});
    static constinit OptionalLibrary library({"librdmacm.so.1", "librdmacm1", "librdmacm"}, kCalls,
                                             kNewerCalls);
    return library.load();
}

}  // namespace dapple::verbs::loaded
