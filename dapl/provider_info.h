#pragma once

#include <dat2/udat.h>

#include <cstring>

namespace dapple {

// A registry files a provider under all four fields.
inline bool same_ia(const DAT_PROVIDER_INFO& one, const DAT_PROVIDER_INFO& other) noexcept {
    return std::strncmp(one.ia_name, other.ia_name, DAT_NAME_MAX_LENGTH) == 0 &&
           one.dapl_version_major == other.dapl_version_major &&
           one.dapl_version_minor == other.dapl_version_minor &&
           one.is_thread_safe == other.is_thread_safe;
}

}  // namespace dapple
