#pragma once

#include <string>
#include <vector>

#include "dapl/registry/dat_conf.h"

namespace dapple::registry {

struct ConfPath {
    std::string path;
    bool is_main = false;  // only the main file may redefine a built-in name
    bool dat1_only = false;
};

struct ConfFile : ConfPath {
    std::vector<ConfEntry> entries;
    std::vector<std::string> problems;  // each names the file
};

// This process's dat.conf files, each once, in order of precedence. A host need have none.
std::vector<ConfPath> find_conf_files();

// Reads the file afresh. Prints nothing.
ConfFile load_conf_file(const ConfPath& where);

// The same, but reports the problems.
std::vector<ConfEntry> read_conf_file(const ConfPath& where);

}  // namespace dapple::registry
