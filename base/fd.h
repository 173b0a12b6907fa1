#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/descriptor_limit.h"
#include "base/uninherited.h"

namespace dapple {

[[noreturn]] inline void throw_errno(const char* call) {
    throw std::system_error(errno, std::generic_category(), call);
}

constexpr bool is_shortage(int error) noexcept {
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

// After a probe has failed: a lack of descriptors or memory must not pass for a missing device.
inline void throw_if_shortage(const char* call) {
    if (is_shortage(errno)) throw_errno(call);
}

// Passes on the result of a system call, or throws if the call failed.
template <typename Result>
Result checked(Result result, const char* call) {
    if (result < 0) throw_errno(call);
    return result;
}

// Owns a file descriptor.
class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) noexcept : fd_(fd) {}
    Fd(Fd&& other) noexcept
        : fd_(std::exchange(other.fd_, -1)),
          is_lasting_(std::exchange(other.is_lasting_, false)),
          uninherited_(std::move(other.uninherited_)) {}
    Fd& operator=(Fd other) noexcept {
        std::swap(fd_, other.fd_);
        std::swap(is_lasting_, other.is_lasting_);
        std::swap(uninherited_, other.uninherited_);
        return *this;
    }
    ~Fd() {
        uninherited_ = {};
        if (fd_ >= 0) ::close(fd_);
        if (is_lasting_) lasting_descriptors.fetch_sub(1, std::memory_order_relaxed);
    }

    // One that stays open, and whose number the program never sees. It may get another: see
    // descriptor_limit.h.
    static Fd lasting(int fd) noexcept { return lasting(Fd(fd)); }
    static Fd lasting(Fd owner) noexcept {
        if (!owner || owner.is_lasting_) return owner;
        if (const int copy = copy_out_of_the_way(owner.fd_); copy >= 0) owner = Fd(copy);
        owner.is_lasting_ = true;
        lasting_descriptors.fetch_add(1, std::memory_order_relaxed);
        return owner;
    }

    // The same, and a forked child does not keep it.
    static Fd uninherited(int fd) noexcept { return uninherited(Fd(fd)); }
    static Fd uninherited(Fd owner) noexcept {
        owner = lasting(std::move(owner));
        owner.uninherited_ = Uninherited(owner.fd_);
        return owner;
    }

    int get() const noexcept { return fd_; }
    explicit operator bool() const noexcept { return fd_ >= 0; }

private:
    int fd_ = -1;
    bool is_lasting_ = false;
    Uninherited uninherited_;
};

}  // namespace dapple
