#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace dapple {

// While this lives, a forked child closes its copy of a descriptor. A socket that the child kept
// would hide its parent's death from the peer, and hold a port that the parent has given up.
// Destroy it before the descriptor closes.
class Uninherited {
public:
    Uninherited() = default;
    explicit Uninherited(int fd) noexcept;
    Uninherited(Uninherited&& other) noexcept
        : word_(std::exchange(other.word_, nullptr)), bit_(other.bit_) {}
    Uninherited& operator=(Uninherited other) noexcept {
        std::swap(word_, other.word_);
        std::swap(bit_, other.bit_);
        return *this;
    }
    // Relaxed: the call that closes the descriptor orders this before any reuse of its number.
    ~Uninherited() {
        if (word_ != nullptr) word_->fetch_and(~bit_, std::memory_order_relaxed);
    }

private:
    std::atomic<std::uint64_t>* word_ = nullptr;
    std::uint64_t bit_ = 0;
};

}  // namespace dapple
