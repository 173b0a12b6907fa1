#pragma once

#include <cstddef>

#include "base/fd.h"
#include "base/mapping.h"

namespace dapple {

// Memory to share with other processes by passing its descriptor. It has no name, so it cannot
// leak, and its size is sealed, so nobody can make another's access to it fault.
struct SharedFile {
    // `others` is what those who get the descriptor may do.
    static SharedFile create(const char* label, std::size_t size, Mapping::Mode others);

    // Maps somebody else's. Throws unless it is sealed at that size.
    static Mapping map(const Fd& file, std::size_t size, Mapping::Mode mode);

    Fd file;
    Mapping memory;
};

}  // namespace dapple
