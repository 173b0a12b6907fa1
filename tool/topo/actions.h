#pragma once

#include <iosfwd>
#include <string>

// The subcommands of `dapple topo`.
namespace dapple::topo {

struct Options {
    std::string cache;

    // discover
    std::string device;  // empty, and port 0, for the first that is active
    unsigned port = 0;
    unsigned timeout_ms = 1000;
    unsigned retries = 3;
    bool no_overwrite = false;

    // convert
    std::string text;

    // check
    bool fully_cabled = false;

    // path
    std::string source;
    std::string destination;
    bool json = false;
};

// Each throws if it fails, as check() does once it has listed any faults.
void discover(const Options& options, std::ostream& out);
void convert(const Options& options, std::ostream& out);
void show(const Options& options, std::ostream& out);
void check(const Options& options, std::ostream& out);
void dot(const Options& options, std::ostream& out);
void path(const Options& options, std::ostream& out);
void ports(const Options& options, std::ostream& out);

}  // namespace dapple::topo
