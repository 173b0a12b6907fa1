#include "soft_adapter/shm/channel/peer.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "base/membarrier.h"
#include "base/shared_file.h"
#include "soft_adapter/mapped/region_file.h"

namespace dapple::soft::shm {
namespace {

// A thread stops only on its way in or out of the kernel, never in the middle of a copy.
bool is_thread_halted(int tasks, const char* thread) noexcept {
    std::array<char, 512> text{};
    std::snprintf(text.data(), text.size(), "%s/stat", thread);
    const Fd file(::openat(tasks, text.data(), O_RDONLY | O_CLOEXEC));
    const ssize_t size = file ? ::read(file.get(), text.data(), text.size()) : -1;
    if (size < 0) return errno == ENOENT || errno == ESRCH;

    // The state follows the name, which is in brackets and may hold any character.
    const std::string_view line(text.data(), size);
    const std::size_t name_end = line.rfind(") ");
    return name_end != std::string_view::npos &&
           line.find_first_of("TtZX", name_end) == name_end + 2;
}

// One that was mounted for another PID namespace has other processes under our numbers.
bool is_proc_ours() noexcept {
    std::array<char, 16> self{};
    return ::readlink("/proc/self", self.data(), self.size() - 1) > 0 &&
           std::strtol(self.data(), nullptr, 10) == ::getpid();
}

bool shares_our_pid_namespace(pid_t pid) noexcept {
    std::array<char, 32> path{};
    std::snprintf(path.data(), path.size(), "/proc/%d/ns/pid", pid);
    struct stat ours {};
    struct stat theirs {};
    if (!is_proc_ours()) return false;
    if (::stat("/proc/self/ns/pid", &ours) != 0) return errno == ENOENT;  // the kernel has only one
    return ::stat(path.data(), &theirs) == 0 && ours.st_ino == theirs.st_ino;
}

// Connections need descriptors more. A new one has the lowest number that is free, which tells how
// many are in use until Dapple moves its own out of the way.
bool can_spare(const Fd& file) noexcept {
    rlimit files{};
    const auto in_use =
        std::max<rlim_t>(file.get(), lasting_descriptors.load(std::memory_order_relaxed));
    return ::getrlimit(RLIMIT_NOFILE, &files) == 0 && in_use < files.rlim_cur / 4;
}

Fd keep_if_usable(Fd regions) noexcept {
    const bool is_usable = mapped::RegionFile::is_sound(regions) && can_spare(regions) &&
                           can_be_fenced_by_other_processes();
    return is_usable ? Fd::uninherited(std::move(regions)) : Fd();
}

}  // namespace

Peer::Peer(pid_t pid, const Fd& page, const Fd& keys, Fd regions, bool try_direct_copy)
    : pid_(pid),
      page_(SharedFile::map(page, sizeof(IaPage), Mapping::Mode::read_write)),
      keys_(keys, page_.as<IaPage>()->key_salt),
      identity_page_(page_.as<IaPage>()->identity_page),
      allows_direct_copy_(try_direct_copy && probe()),
      region_file_(keep_if_usable(std::move(regions))) {}

void Peer::watch_for_exit(Reactor& reactor, std::function<void(const Peer&)> handler) {
    if (pid_ == 0 || pid_ == ::getpid()) return;
    process_ = Fd::lasting(static_cast<int>(::syscall(__NR_pidfd_open, pid_, 0)));
    if (!process_) return;
    exit_watch_.emplace(reactor, process_.get(), Watch::Leaf{[this, handler = std::move(handler)] {
                            forbid_direct_copy();
                            handler(*this);
                            return false;
                        }});
}

// Shows both that the call is allowed and that the PID is the right process.
bool Peer::probe() const noexcept {
    // From an inner namespace the peer could not see us stop or die, and so could not revoke.
    if (pid_ == 0 || identity_page_ == 0 || !shares_our_pid_namespace(pid_)) return false;
    std::uint64_t identity = 0;
    const iovec local{&identity, sizeof identity};
    const iovec remote{reinterpret_cast<void*>(identity_page_), sizeof identity};
    return ::process_vm_readv(pid_, &local, 1, &remote, 1, 0) == sizeof identity &&
           identity == page().identity;
}

// The descriptor, where there is one, is not misled when the PID goes to another process.
bool Peer::has_exited() const noexcept {
    pollfd exit{.fd = process_.get(), .events = POLLIN};
    if (process_) return ::poll(&exit, 1, 0) == 1;
    return pid_ != 0 && ::kill(pid_, 0) != 0 && errno == ESRCH;
}

bool Peer::is_halted() const noexcept {
    if (pid_ == 0 || !is_proc_ours()) return false;
    std::array<char, 32> path{};
    std::snprintf(path.data(), path.size(), "/proc/%d/task", pid_);
    const std::unique_ptr<DIR, int (*)(DIR*)> tasks(::opendir(path.data()), &::closedir);
    if (!tasks) return false;
    while (const dirent* task = ::readdir(tasks.get())) {
        if (task->d_name[0] != '.' && !is_thread_halted(::dirfd(tasks.get()), task->d_name)) {
            return false;
        }
    }
    return true;
}

}  // namespace dapple::soft::shm
