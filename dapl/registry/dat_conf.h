#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The text of a dat.conf. docs/registry.md gives the format.
namespace dapple::registry {

inline constexpr std::size_t kMaxConfBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxConfLineBytes = 8192;

struct Version {
    std::uint32_t major = 0;
    std::uint32_t minor = 0;

    bool operator==(const Version&) const = default;
};

// The provider's version and the platform's data are checked and dropped: nothing acts on them.
struct ConfEntry {
    std::string ia_name;
    bool for_kernel = false;
    Version api;
    bool thread_safe = false;
    bool is_default = false;
    std::string library;
    std::string instance_data;

    bool is_ignored() const { return for_kernel || !is_default; }
    bool operator==(const ConfEntry&) const = default;
};

// Dapple stands in for every kind of library but the last.
enum class LibraryKind { dapple, ofa_rdma_cm, ofa_sockets, ofa_ud, foreign };

LibraryKind kind_of_library(std::string_view library);

struct ConfProblem {
    std::size_t line;  // from 1, or 0 if the whole file is refused
    std::string cause;
};

struct DatConf {
    std::vector<ConfEntry> entries;
    std::vector<ConfProblem> problems;  // the first few, which is all that a person will read
    std::size_t unlisted_problems = 0;
};

// A bad line becomes a problem, and has no effect on the others.
DatConf parse_dat_conf(std::string_view text);

}  // namespace dapple::registry
