#include "test/soak/census.h"

#include <dirent.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

std::size_t count_entries(const char* path) {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path), &::closedir);
    if (!folder) fail(text("cannot read %s", path));
    std::size_t count = 0;
    while (const dirent* entry = ::readdir(folder.get())) count += entry->d_name[0] != '.' ? 1 : 0;
    return count;
}

// Private ones cannot be counted: the kernel joins them, and malloc keeps its own.
std::size_t count_shared_mappings() {
    const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"), &fclose);
    if (!maps) fail("cannot read /proc/self/maps");
    std::size_t count = 0;
    for (char mode[5]; std::fscanf(maps.get(), "%*s %4s%*[^\n]", mode) == 1;) {
        count += mode[3] == 's' ? 1 : 0;
    }
    return count;
}

}  // namespace

Census Census::take() {
    return {count_entries("/proc/self/fd"), count_entries("/proc/self/task"),
            count_shared_mappings()};
}

void Census::await_return(const char* when, Clock::duration patience) const {
    const auto deadline = Clock::now() + patience;
    for (Census now = take(); now.exceeds(*this); now = take()) {
        if (Clock::now() > deadline) {
            fail(text("left behind %s: %td descriptors, %td threads, %td shared mappings", when,
                      now.descriptors - descriptors, now.threads - threads,
                      now.shared_mappings - shared_mappings));
        }
        ::usleep(5000);
    }
}

}  // namespace dapple::soak
