#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>

namespace dapple::soak {

// A T that starts as zeros, and that forked processes share. Its descriptor outlasts exec.
template <typename T>
class Shared {
public:
    Shared() : Shared(::memfd_create("soak", 0)) {}
    explicit Shared(int fd) : fd_(fd) {
        void* memory = ::ftruncate(fd, sizeof(T)) == 0
                           ? ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                           : MAP_FAILED;
        if (memory == MAP_FAILED) throw std::runtime_error("cannot map shared memory");
        value_ = static_cast<T*>(memory);
    }
    Shared(const Shared&) = delete;
    ~Shared() {
        ::munmap(value_, sizeof(T));
        ::close(fd_);
    }

    T& operator*() const { return *value_; }
    T* operator->() const { return value_; }
    int fd() const { return fd_; }

private:
    int fd_;
    T* value_;
};

}  // namespace dapple::soak
