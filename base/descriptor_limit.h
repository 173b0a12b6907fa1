#pragma once

#include <atomic>
#include <cstddef>

#include "base/non_movable.h"

// The limit on open files, which a job with a descriptor for each connection soon outgrows. Its
// soft part is usually 1,024, for the sake of programs that use select().
namespace dapple {

// The descriptors that Dapple keeps open. Relaxed throughout: it only decides when to make room.
inline std::atomic<std::size_t> lasting_descriptors = 0;

// Every open calls it.
void read_descriptor_settings();

// For a new descriptor that will stay open. Once Dapple holds a few hundred, this raises the soft
// limit as they need it, and returns a copy above select()'s range. Otherwise it returns -1.
int copy_out_of_the_way(int fd) noexcept;

// Stands for a connection that the program has made or may make, for the advice below.
class DescriptorDemand : NonMovable {
public:
    DescriptorDemand() noexcept;
    ~DescriptorDemand();
};

// After EMFILE. Says once which limit the job needs, and counts the repeats.
void report_descriptor_shortage(const char* failure) noexcept;

}  // namespace dapple
