#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "dapl/adapter_choice.h"
#include "dapl/core/provider_entry.h"

namespace dapple {

// The DAT layer under one IA name, as a registry sees it.
struct Provider : ProviderEntry {
    // Providers are never destroyed, since freed handles still point at their tables. Asking again
    // with the same arguments gives the same one. `public_handle` may be null.
    static const Provider& get(const DAT_PROVIDER_INFO& info, const AdapterChoice& choice,
                               PublicHandle public_handle = nullptr);

    // The one most lately asked for under that name, or null. The calls that open an IA through
    // `table` get only a name, and so use this one.
    static const Provider* latest_named(const char* name) noexcept;

    // Whether a handle, which may be any provider's, is one of this library's.
    static bool has_made(DAT_HANDLE handle) noexcept {
        return DAT_HANDLE_TO_PROVIDER(handle)->ia_open_func == open_named;
    }
    // The entry in its tables.
    static DAT_RETURN open_named(DAT_NAME_PTR name, DAT_COUNT async_evd_length,
                                 DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia) noexcept;

    // How many events an EVD holds, if it is a live one of Dapple's. It may be any provider's.
    static std::optional<std::size_t> events_waiting(DAT_EVD_HANDLE evd) noexcept;

    DAT_RETURN open_ia(DAT_COUNT async_evd_length, DAT_EVD_HANDLE* async_evd,
                       DAT_IA_HANDLE* ia) const noexcept;

    AdapterChoice choice;
    // `table` with each DataPath's calls. Which one an IA gets is known only once it is open.
    std::array<DAT_PROVIDER, kDataPathCount> tables;
};

}  // namespace dapple
