#include "test/soak/site.h"

#include <algorithm>
#include <cstring>

#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

bool offers(const DAT_PROVIDER_ATTR& provider, const char* name) {
    for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; ++i) {
        const DAT_NAMED_ATTR& attribute = provider.provider_specific_attr[i];
        if (std::strcmp(attribute.name, name) == 0)
            return std::strcmp(attribute.value, "TRUE") == 0;
    }
    return false;
}

}  // namespace

OpenSite::OpenSite(const Site& blank) : Site(blank) {
    require(dat_ia_open(options.ia, 64, &async, &ia), "dat_ia_open");
    require(dat_pz_create(ia, &pz), "dat_pz_create");
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
    require(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider),
            "dat_ia_query");
    address = *limits.ia_address_ptr;
    abilities = {
        .atomics = offers(provider, DAT_IB_ATTR_FETCH_AND_ADD),
        .immediate_data = offers(provider, DAT_IB_ATTR_IMMED_DATA),
        .datagrams = offers(provider, DAT_IB_ATTR_UD),
        .windows = limits.max_rmrs > 0,
        .windows_for_ep = limits.max_rmrs > 0 && provider.rmr_scope_supported != DAT_RMR_SCOPE_PZ,
        .shared_queues = provider.srq_supported == DAT_TRUE,
        .read_segments =
            std::min<std::uint32_t>(kMostSegments, limits.max_iov_segments_per_rdma_read),
        .longest = options.longest};
}

OpenSite::~OpenSite() {
    require(dat_pz_free(pz), "dat_pz_free");
    require(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), "dat_ia_close");
}

}  // namespace dapple::soak
