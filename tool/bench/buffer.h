#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

namespace dapple::bench {

// Ordinary heap memory, aligned to a page and filled with zeros, so that it is resident.
class Buffer {
public:
    static std::size_t alignment() noexcept { return ::getpagesize(); }

    explicit Buffer(std::size_t size);

    std::byte* data() const noexcept { return data_.get(); }
    std::span<std::byte> bytes() const noexcept { return {data(), size_}; }

private:
    std::unique_ptr<std::byte, decltype(&std::free)> data_;
    std::size_t size_;
};

}  // namespace dapple::bench
