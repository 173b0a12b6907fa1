#pragma once

#include <cerrno>
#include <system_error>

#include "base/fd.h"

namespace dapple::verbs {

// After a probe has failed: a lack of descriptors or memory must not pass for a missing device.
inline void throw_if_shortage(const char* call, int error = errno) {
    if (is_shortage(error)) throw std::system_error(error, std::generic_category(), call);
}

}  // namespace dapple::verbs
