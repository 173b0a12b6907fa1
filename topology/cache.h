#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

#include "base/fd.h"
#include "topology/fabric.h"

// The file that `ibnetdiscover --cache` writes. A text topology may stand in for one.
namespace dapple::topology {

// What the reader left out of a cache whose discovery did not finish.
struct Skipped {
    std::size_t missing_ports = 0;    // listed by a node, with no record
    std::size_t dangling_links = 0;   // to a port that is missing or was skipped
    std::size_t excess_ports = 0;     // numbered beyond their node's count
    std::size_t unclaimed_ports = 0;  // records that their node does not list
    std::size_t empty_nodes = 0;      // the origin is counted, but kept

    bool operator==(const Skipped&) const = default;
    bool any() const { return *this != Skipped{}; }

    // Such as "missing port records: 2, nodes with no ports: 1".
    std::string summary() const;
};

struct Cache {
    Fabric fabric;
    Skipped skipped;
};

// The message gives the cause and its offset, or in a text its line.
class DamagedCache : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// Time and memory are in proportion to the file's size, whatever its counts say.
Cache read_cache(const Fd& file);

// The same, but warns of what was skipped, and names the file in any exception.
Cache load_cache(const std::string& file);

// Whether the file exists, and begins as a cache does.
bool is_cache(const std::string& file);

std::string encode_cache(const Fabric& fabric);

enum class IfExists : bool { replace, fail };

// Readers see the old file or the new one, whole, even after a failure or a crash.
void save_cache(const Fabric& fabric, const std::string& file,
                IfExists if_exists = IfExists::replace);

}  // namespace dapple::topology
