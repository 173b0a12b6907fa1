#pragma once

#include <array>
#include <climits>
#include <cstdint>
#include <optional>

// Tells this process from the others of a job, whose output shares one terminal or one folder.
namespace dapple {

// Reads the variables that MPI launchers and batch systems set. Call it on the program's thread,
// since the program may change its environment while another thread has something to print.
void read_launcher_variables() noexcept;

// Both are empty if no launcher has said.
std::optional<std::uint32_t> job_rank() noexcept;
std::optional<std::uint32_t> job_size() noexcept;

// A string that needs no allocation, since a shortage of memory is reported too.
using ShortText = std::array<char, HOST_NAME_MAX + 32>;

// Any character that a file name or a terminal could take amiss becomes '_'.
ShortText host_name() noexcept;

// "node01", or "node01 rank 3".
ShortText host_and_rank() noexcept;

}  // namespace dapple
