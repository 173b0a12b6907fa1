#pragma once

#include <cstdint>
#include <optional>
#include <string>

// Regions are pinned, and so are the rings of most devices' queues.
namespace dapple::verbs {

// In bytes. Empty if there is none, or if this process has the privilege to pass it.
std::optional<std::uint64_t> lock_limit();

// "this process may lock only 64 KiB. Raise ..."
std::string lock_limit_advice(std::uint64_t limit);

}  // namespace dapple::verbs
