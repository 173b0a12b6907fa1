#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <string>

// What Linux has and glibc 2.17 has no name for. An older kernel may refuse any of it.
namespace dapple::kernel {

inline pid_t thread_id() noexcept { return static_cast<pid_t>(::syscall(SYS_gettid)); }

// A path below /proc/thread-self, which has the calling thread's namespaces. That link came with
// Linux 3.17.
inline std::string in_own_thread(const char* path) {
    const std::string folder = ::access("/proc/thread-self", F_OK) == 0
                                   ? "thread-self"
                                   : "self/task/" + std::to_string(thread_id());
    return "/proc/" + folder + '/' + path;
}

// For madvise, since Linux 5.14.
inline constexpr int kPopulateRead = 22;
inline constexpr int kPopulateWrite = 23;

}  // namespace dapple::kernel
