#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "base/fd.h"

namespace dapple {

// Faults a page in for reading. The byte is of no interest, so it races with nothing.
__attribute__((no_sanitize("address", "thread"))) inline void touch(
    const std::byte* address) noexcept {
    [[maybe_unused]] const std::byte unused = *static_cast<const volatile std::byte*>(address);
}

// Owns a range of mapped pages. They start as zeros and cost nothing until touched.
class Mapping {
public:
    enum class Mode : bool { read_only, read_write };

    static std::size_t page_size() noexcept;

    static Mapping anonymous(std::size_t size);
    // Anonymous pages that a forked child does not get.
    static Mapping uninherited(std::size_t size);
    // The same. Empty if that address is not free.
    static Mapping uninherited_at(std::uintptr_t address, std::size_t size);
    static Mapping shared(const Fd& file, std::size_t size, Mode mode);
    // Shared pages of a file that a forked child does not get. Empty after a failure.
    static Mapping uninherited_part(const Fd& file, std::uint64_t offset, std::size_t size,
                                    int protection) noexcept;

    Mapping() = default;
    Mapping(Mapping&& other) noexcept
        : data_(std::exchange(other.data_, nullptr)), size_(other.size_) {}
    Mapping& operator=(Mapping other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~Mapping();

    template <typename T>
    T* as() const noexcept {
        return static_cast<T*>(data_);
    }
    explicit operator bool() const noexcept { return data_ != nullptr; }

    std::size_t size() const noexcept { return size_; }

    // Puts a file's pages in the place of the first ones, for reading and writing.
    void share_front(const Fd& file, std::size_t size) const;
    // Another mapping of the same shared file, which need not be open. Empty after a failure.
    Mapping map_again(std::size_t size) const noexcept;

    // Gives back the shared pages that lie wholly in a part of a mapping. Everyone then reads
    // zeros.
    static void discard_shared(std::byte* begin, std::size_t size) noexcept;
    // The same for a buffer of this process's own, such as one on the heap.
    static void discard_private(std::span<std::byte> bytes) noexcept;

    // Gives anonymous pages back to the system. The range stays readable, as zeros.
    void discard() const noexcept;

private:
    Mapping(std::size_t size, int protection, int flags, int fd, void* hint = nullptr);

    void* data_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace dapple
