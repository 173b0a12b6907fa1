#include "test/api/threads/hold.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "test/faults/child.h"

namespace dapple::test {
namespace {

std::atomic<SignalHold*> the_hold = nullptr;

bool take_within(sem_t& semaphore, DAT_TIMEOUT timeout) {
    timespec end{};
    clock_gettime(CLOCK_REALTIME, &end);
    const std::uint64_t microseconds = end.tv_nsec / 1000 + std::uint64_t{timeout};
    end.tv_sec += static_cast<time_t>(microseconds / kSecond);
    end.tv_nsec = static_cast<long>(microseconds % kSecond * 1000);
    int result = 0;
    do {
        result = sem_timedwait(&semaphore, &end);
    } while (result != 0 && errno == EINTR);
    return result == 0;
}

int open_faults() {
    const int faults = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK));
    uffdio_api api{.api = UFFD_API, .features = UFFD_FEATURE_THREAD_ID};
    if (faults < 0 || ioctl(faults, UFFDIO_API, &api) == 0) return faults;
    close(faults);
    return -1;
}

Bytes map_page() {
    const std::size_t size = getpagesize();
    void* page = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    return {static_cast<std::uint8_t*>(page), size};
}

}  // namespace

SignalHold::SignalHold() {
    sem_init(&entry_, 0, 0);
    sem_init(&exit_, 0, 0);
    the_hold = this;
}

SignalHold::~SignalHold() {
    the_hold = nullptr;
    sem_destroy(&entry_);
    sem_destroy(&exit_);
}

void SignalHold::enter() {
    SignalHold* hold = the_hold;
    if (hold == nullptr || hold->entered_.exchange(true)) return;
    const int error = errno;
    sem_post(&hold->entry_);
    hold->expired_ = !take_within(hold->exit_, kPatience);
    errno = error;
}

bool SignalHold::await(DAT_TIMEOUT timeout) { return take_within(entry_, timeout); }

bool SignalHold::release() {
    const bool was_held = !expired_;
    sem_post(&exit_);
    return was_held;
}

bool PageHold::is_unavailable() {
    const int faults = open_faults();
    if (faults >= 0) close(faults);
    return skips(faults < 0, "userfaultfd is not to be had");
}

PageHold::PageHold() : page_(map_page()), faults_(open_faults()) { REQUIRE(faults_ >= 0); }

PageHold::~PageHold() {
    release();
    close(faults_);
    munmap(page_.data, page_.size);
}

void PageHold::arm() {
    contents_.assign(page_.data, page_.data + page_.size);
    uffdio_register range{.range = {reinterpret_cast<std::uintptr_t>(page_.data), page_.size},
                          .mode = UFFDIO_REGISTER_MODE_MISSING};
    REQUIRE(ioctl(faults_, UFFDIO_REGISTER, &range) == 0);
    REQUIRE(madvise(page_.data, page_.size, MADV_DONTNEED) == 0);
    keeper_ = std::thread(&PageHold::keep, this);
}

void PageHold::keep() {
    expired_ = !eventually([this] {
        uffd_msg fault{};
        if (thread_ == 0 && read(faults_, &fault, sizeof fault) == sizeof fault) {
            thread_ = static_cast<int>(fault.arg.pagefault.feat.ptid);
        }
        return released_.load();
    });
    uffdio_copy refill{.dst = reinterpret_cast<std::uintptr_t>(page_.data),
                       .src = reinterpret_cast<std::uintptr_t>(contents_.data()),
                       .len = page_.size};
    ioctl(faults_, UFFDIO_COPY, &refill);
}

int PageHold::await() const {
    REQUIRE(eventually([this] { return thread_ != 0; }));
    return thread_;
}

bool PageHold::release() {
    released_ = true;
    if (keeper_.joinable()) keeper_.join();
    return !expired_;
}

Handling::Handling(int signal, void (*handler)(int, siginfo_t*, void*)) : signal_(signal) {
    struct sigaction action {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    REQUIRE(sigaction(signal, &action, &before_) == 0);
}

Handling::~Handling() { sigaction(signal_, &before_, nullptr); }

}  // namespace dapple::test
