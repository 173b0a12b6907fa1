#pragma once

#include <string_view>

// Problems that can come once for each peer. If every rank of a large job printed them all, they
// would fill millions of lines.
namespace dapple {

struct Repeatable {
    // What is counted, in the plural: "connections over TCP were refused".
    std::string_view kind;
    // What tells one of that kind from another, such as the peer.
    std::string_view subject;
};

// Prints `line` as log_problem() does, for the first few subjects of a kind. The rest are counted,
// and the count is printed as it reaches each power of 100.
void log_counted(const Repeatable& problem, std::string_view line) noexcept;

// Prints the counts that have grown since, and starts afresh. An exit does this too.
void log_final_counts() noexcept;

}  // namespace dapple
