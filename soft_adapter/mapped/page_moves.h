#pragma once

#include <cstdint>

#include "base/fd.h"
#include "soft_adapter/mapped/page_range.h"

// Replacing the pages at some addresses with others that hold the same bytes. No store by another
// thread is lost, and any of the pages may hold the caller's own heap objects.
namespace dapple::soft::mapped {

// A move holds up other threads, and has its pages twice, so it takes no more than this.
inline constexpr std::uint64_t kMostMovedAtOnce = 2 << 20;

// Moves private pages onto the file. False, with nothing changed, if other threads' stores cannot
// be made to wait, or if memory is short. `faults` is from StoreTrap::open().
bool move_to_file(PageRange pages, const Fd& file, std::uint64_t offset, const Fd& faults) noexcept;

// Both make shared pages private again, with that protection, and leave the file as it is.
//
// This one gives anonymous memory, which joins its neighbours as if it had never moved. The pages
// are zeros for a moment, so nothing else may touch them.
bool copy_from_file(PageRange pages, int protection, const Fd& file, std::uint64_t offset) noexcept;
// This one is safe whatever other threads do, but leaves a private mapping of the file.
bool detach_from_file(PageRange pages, int protection, const Fd& file,
                      std::uint64_t offset) noexcept;

}  // namespace dapple::soft::mapped
