#pragma once

#include <cstddef>

#include "base/fd.h"
#include "base/mapping.h"

namespace dapple {

// Memory to share with other processes by passing its descriptor. It has no name, so it cannot
// leak, and its size is sealed, so nobody can make another's access to it fault.
struct SharedFile {
    // The limit on file size applies to these too, and the kernel enforces it with a fatal signal.
    static std::size_t size_limit() noexcept;

    // `others` is what those who get the descriptor may do. Throws if it is beyond the limit.
    static SharedFile create(const char* label, std::size_t size, Mapping::Mode others);
    // Likewise, but the file holds only the pages within the limit, and the rest are private.
    static SharedFile create_within_limit(const char* label, std::size_t size,
                                          Mapping::Mode others);

    // Only the file, for reading and writing.
    static Fd create_unmapped(const char* label, std::size_t size);

    // Of somebody else's. Both throw unless it is sealed at such a size.
    static std::size_t sealed_size(const Fd& file, std::size_t least, std::size_t most);
    static Mapping map(const Fd& file, std::size_t size, Mapping::Mode mode);

    Fd file;
    Mapping memory;
};

}  // namespace dapple
