#pragma once

#include <string>
#include <vector>

#include "dapl/registry/dat_conf.h"

namespace dapple::registry {

struct ConfFile {
    std::string path;  // empty on a host that has none, which needs none for the built-in IAs
    std::vector<ConfEntry> entries;
    std::vector<std::string> problems;  // each names the file
};

// Finds this process's dat.conf, and reads it afresh. Prints nothing.
ConfFile load_conf_file();

// The same, but reports the problems.
std::vector<ConfEntry> read_conf_file();

}  // namespace dapple::registry
