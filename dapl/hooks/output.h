#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/settings.h"

namespace dapple::hooks {

// Where a hook writes: stderr, or the file that a setting names. Nothing is buffered, and nothing
// that a file holds already is overwritten.
//
// Text is appended, so processes can share a file. A name that ends in .json gets an object whose
// last member is an array of the records, and is valid after each. It belongs to one process: any
// other takes a name with its process ID in it.
//
// Between hosts, neither an append nor a lock can be relied on, but creating a file can. So on a
// shared file system a text file belongs to the host that created it, and any other takes a name
// with its own in it.
class Output {
public:
    // `json_head` is the members before the array, and its name. Throws if the file cannot be
    // opened.
    Output(const settings::Setting& setting, std::string_view json_head);

    bool is_json() const noexcept { return pattern_.ends_with(kJsonSuffix); }

    // Whether there is a sign that other hosts write files like this one.
    bool has_other_hosts() const noexcept { return has_other_hosts_; }

    // Whole lines, or one JSON value. A failure is reported once, and ends the output.
    void write(std::string_view record);

    // The next write opens the child's own file.
    void forked() noexcept;

private:
    static constexpr std::string_view kJsonSuffix = ".json";

    void open();
    void open_text(const std::string& path);
    void open_json(const std::string& path);
    void report_other_name(const std::string& path) const;
    bool claim_json(const std::string& path);
    void add_to_array(std::string_view record);

    const char* setting_;
    std::string_view json_head_;
    std::string pattern_;  // absolute, since the program may change its directory; empty for stderr
    Fd file_;
    off_t array_end_ = 0;
    bool array_is_empty_ = true;
    bool is_shared_ = false;
    bool has_other_hosts_ = false;
    bool failed_ = false;
};

}  // namespace dapple::hooks
