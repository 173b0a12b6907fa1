#pragma once

#include <dat2/dat_registry.h>

#include <string_view>
#include <vector>

#include "dapl/provider.h"
#include "dapl/registry/dat_conf.h"
#include "dapl/registry/foreign_providers.h"

// Which IA names exist, and who serves each.
namespace dapple::registry {

inline constexpr Version kOwnVersion{DAT_VERSION_MAJOR, DAT_VERSION_MINOR};
inline constexpr Version kDat1Version{1, 2};

// The provider that was picked for one open.
struct Route {
    DAT_RETURN open_ia(DAT_COUNT async_evd_length, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia);

    DAT_PROVIDER_INFO info;  // as the provider knows itself
    Lease table;
    const Provider* own = nullptr;  // null for a third party's
};

// What a program wants of an IA.
struct Terms {
    Version version = kOwnVersion;
    bool thread_safe = false;
    Version library = kOwnVersion;  // of the DAT library that the program calls
};

// `name` fits a DAT_PROVIDER_INFO. Throws DAT_PROVIDER_NOT_FOUND if nothing suits.
Route find_route(std::string_view name, const Terms& terms = {});

// The IAs that a library of this version lists, those that work first.
std::vector<DAT_PROVIDER_INFO> list_ias(Version library);

}  // namespace dapple::registry
