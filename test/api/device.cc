#include "test/api/device.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

namespace dapple::test {
namespace {

void read_attributes(Device& result) {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    DAT_PROVIDER_ATTR provider{};
    if (dat_ia_open(result.name, 8, &async, &ia) != DAT_SUCCESS ||
        dat_ia_query(ia, &async, DAT_IA_FIELD_ALL, &result.limits, DAT_PROVIDER_FIELD_ALL,
                     &provider) != DAT_SUCCESS) {
        throw std::runtime_error(std::string("cannot open and query the IA ") + result.name);
    }
    const auto has = [&](const char* name) {
        return std::strcmp(named_attribute(provider, name), "TRUE") == 0;
    };
    result.max_private_data = provider.max_private_data_size;
    result.windows = result.limits.max_rmrs > 0;
    result.windows_for_ep = result.windows && provider.rmr_scope_supported != DAT_RMR_SCOPE_PZ;
    result.shared_queues = provider.srq_supported == DAT_TRUE;
    result.atomics = has(DAT_IB_ATTR_FETCH_AND_ADD);
    result.immediate_data = has(DAT_IB_ATTR_IMMED_DATA);
    result.datagrams = has(DAT_IB_ATTR_UD);
    dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

void add_quirks(Device& result) {
    const auto is = [&](const char* kind) { return std::strstr(result.name, kind) != nullptr; };
    result.unlisted = is("shm") || is("tcp");
    result.emulated = is("rxe") || is("siw");
    result.direct_copy = is("shm");
    const bool mixed = std::strcmp(result.name, "dapple") == 0;
    const bool two_hosts = std::getenv("DAT_TEST_OTHER_HOST") != nullptr;
    result.iwarp = is("siw");
    result.checks_by_frame = result.iwarp || is("tcp") || (mixed && two_hosts);
    result.reaches_by_tcp = result.checks_by_frame || mixed;
    result.addressed_by_lid = is("-ud");
    result.qualifiers_wrap = is("sockets") || result.addressed_by_lid;
    result.early_send_breaks = is("siw");
    result.tail_may_lead = result.emulated && sysconf(_SC_NPROCESSORS_ONLN) > 1;
    result.vague_errors = is("siw");
    result.all_sends_solicit = is("siw");
    result.requests_linger = is("siw");
    const char* rdma_core = std::getenv("DAT_TEST_RDMA_CORE");
    result.lacks_windows = is("rxe") && rdma_core != nullptr && std::stoi(rdma_core) < 36;
    result.windows_overreach = is("rxe");
}

}  // namespace

const Device& device() {
    static const Device the_device = [] {
        static char fallback[] = "dapple-shm";
        char* name = std::getenv("DAT_TEST_IA");
        Device result{.name = name != nullptr && *name != '\0' ? name : fallback};
        read_attributes(result);
        add_quirks(result);
        return result;
    }();
    return the_device;
}

const char* named_attribute(const DAT_PROVIDER_ATTR& provider, const char* name) {
    for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; ++i) {
        const DAT_NAMED_ATTR& attribute = provider.provider_specific_attr[i];
        if (std::strcmp(attribute.name, name) == 0) return attribute.value;
    }
    return "";
}

}  // namespace dapple::test
