#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

namespace dapple {

// How a registry knows the provider of an IA.
struct ProviderEntry {
    // Gives the handle that the program knows an IA by. Some registries put their own in its place.
    using PublicHandle = DAT_IA_HANDLE (*)(DAT_IA_HANDLE);

    DAT_PROVIDER table;
    DAT_PROVIDER_INFO info;
    PublicHandle public_handle;
};

}  // namespace dapple
