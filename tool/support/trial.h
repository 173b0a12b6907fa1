#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace dapple {

// Work that is done in a child process. It may then crash, hang, or print what a process prints
// only once, and the command lives to report that.
struct Trial {
    bool succeeded;
    std::string result;              // what the work returned; or else why it failed
    int signal = 0;                  // that ended it, if one did
    std::vector<std::string> lines;  // what it printed, on either stream
};

// Call it before this process has made any DAT call.
Trial try_in_child(const std::function<std::string()>& work);

// One of those lines, less the library's name and the host's if it begins with them.
std::string_view without_log_prefix(std::string_view line);

}  // namespace dapple
