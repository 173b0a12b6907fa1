#include "verbs_adapter/rdma_core/libibverbs.h"

#include <array>

namespace dapple::verbs::loaded {

std::string load_libibverbs() {
    static constexpr auto kCalls =
        std::to_array<Import*>({DAPPLE_LIBIBVERBS_CALLS(DAPPLE_IMPORT_ADDRESS)});
    static constinit OptionalLibrary library(
        {"libibverbs.so.1", "libibverbs1 and ibverbs-providers", "libibverbs"}, kCalls);
    return library.load();
}

}  // namespace dapple::verbs::loaded
