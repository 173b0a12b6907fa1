#pragma once

#include <cstdint>

#include "base/fd.h"

// Files that live in memory and have no name. Before Linux 3.17 they are deleted files of /dev/shm,
// and cannot be sealed.
namespace dapple {

bool has_memfd() noexcept;

// An empty one. The label shows in /proc.
Fd create_memory_file(const char* label);

enum class Seals : std::uint8_t { size, size_and_new_writers };

// Mappings that exist already keep their rights.
void seal(const Fd& file, Seals seals);

// False if the kernel has seals, and the file lacks the one against shrinking.
bool keeps_its_size(const Fd& file);

}  // namespace dapple
