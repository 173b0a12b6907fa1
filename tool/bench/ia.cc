#include "tool/bench/ia.h"

#include <dlfcn.h>

#include <stdexcept>

#include "base/quoting.h"
#include "dapl/registry/dat1_entry.h"

namespace dapple::bench {
namespace {

constexpr DAT_COUNT kAsyncEvdLength = 8;

}  // namespace

void throw_dat(DAT_RETURN status, const std::string& call) {
    const char* type = "an unknown error";
    const char* subtype = "";
    dat_strerror(status, &type, &subtype);
    std::string message = call + ": " + type;
    if (DAT_GET_SUBTYPE(status) != DAT_NO_SUBTYPE) message.append(", ").append(subtype);
    throw std::runtime_error(message);
}

Opened open_ia(std::string name) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    Opened opened{};
    opened.status = dat_ia_open(name.data(), kAsyncEvdLength, &async_evd, &opened.ia);
    if (DAT_GET_SUBTYPE(opened.status) != DAT_MAJOR_NOT_FOUND) return opened;

    // The way in that libdat.so.1 uses. Another libdat2 has none, so it cannot be linked.
    using OpenAsDat1 = decltype(dapple_dat1_ia_open);
    if (auto* open = reinterpret_cast<OpenAsDat1*>(::dlsym(RTLD_DEFAULT, "dapple_dat1_ia_open"))) {
        opened.status = open(name.data(), kAsyncEvdLength, &async_evd, &opened.ia, 1, 2, DAT_FALSE,
                             &opened.takes_only_dat1);
    }
    return opened;
}

Ia::Ia(const std::string& name) {
    const auto [status, ia, takes_only_dat1] = open_ia(name);
    if (status != DAT_SUCCESS) throw_dat(status, "opening the IA " + quoted_text(name));
    handle_.reset(ia);
    if (takes_only_dat1) throw std::runtime_error(quoted_text(name) + " has only DAT 1.2's calls");
    check(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &attributes_, 0, nullptr), "dat_ia_query");
    check(dat_pz_create(ia, &zone_), "dat_pz_create");
}

std::string Ia::named_attribute(std::string_view name) const {
    DAT_PROVIDER_ATTR provider{};
    check(dat_ia_query(handle(), nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, &provider),
          "dat_ia_query");
    for (const DAT_NAMED_ATTR& each :
         std::span(provider.provider_specific_attr, provider.num_provider_specific_attr)) {
        if (name == each.name) return each.value;
    }
    return {};
}

DAT_EVD_HANDLE Ia::make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    check(dat_evd_create(handle(), length, DAT_HANDLE_NULL, flags, &evd), "dat_evd_create");
    return evd;
}

DAT_EP_HANDLE Ia::make_endpoint(DAT_EVD_HANDLE completions, DAT_EVD_HANDLE connections,
                                const DAT_EP_ATTR* attributes) const {
    DAT_EP_HANDLE endpoint = DAT_HANDLE_NULL;
    check(dat_ep_create(handle(), zone_, completions, completions, connections, attributes,
                        &endpoint),
          "dat_ep_create");
    return endpoint;
}

Region Ia::register_memory(std::span<std::byte> memory, unsigned privileges) const {
    Region region{};
    DAT_VLEN size = 0;
    DAT_VADDR address = 0;
    check(dat_lmr_create(handle(), DAT_MEM_TYPE_VIRTUAL, {.for_va = memory.data()}, memory.size(),
                         zone_, static_cast<DAT_MEM_PRIV_FLAGS>(privileges), DAT_VA_TYPE_VA,
                         &region.handle, &region.local_key, &region.remote_key, &size, &address),
          "dat_lmr_create");
    return region;
}

}  // namespace dapple::bench
