#pragma once

#include <algorithm>
#include <array>

#include "adapter/queues.h"

namespace dapple {

// Private data as a program gets it: writable, aligned, and followed by zeros.
class PrivateDataCopy {
public:
    static constexpr std::uint32_t kCapacity = 512;  // no transport carries more

    PrivateDataCopy() = default;
    explicit PrivateDataCopy(adapter::PrivateData source) noexcept
        : size_(static_cast<DAT_COUNT>(std::min<std::size_t>(source.size(), kCapacity))) {
        std::copy_n(source.begin(), size_, bytes_.begin());
    }

    void* data() noexcept { return bytes_.data(); }
    DAT_COUNT size() const noexcept { return size_; }

private:
    alignas(std::uint64_t) std::array<std::byte, kCapacity> bytes_{};
    DAT_COUNT size_ = 0;
};

}  // namespace dapple
