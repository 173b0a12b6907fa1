#pragma once

#include <atomic>
#include <cstdint>

namespace dapple {

// Who wants to hear of an arrival on an EVD, in one word that a poster tests: its CNO, and its
// waiter if that is asleep.
//
// Sequentially consistent throughout, as is a push on the ring. A poster pushes and then loads
// this, and a listener changes this and then looks at the ring, so one of them sees the other.
class Listeners {
public:
    class Snapshot {
    public:
        bool any() const noexcept { return word_ != 0; }
        bool has_cno() const noexcept { return (word_ & kCno) != 0; }
        bool has_sleeper() const noexcept { return word_ > kCno; }

    private:
        friend class Listeners;
        explicit Snapshot(std::uint64_t word) noexcept : word_(word) {}
        std::uint64_t word_;
    };

    Snapshot load() const noexcept { return Snapshot(word_.load()); }

    void add_cno() noexcept { word_.fetch_or(kCno); }
    void remove_cno() noexcept { word_.fetch_and(~kCno); }

    // Each sleep has a number of its own, which is not 0.
    void add_sleeper(std::uint64_t sleep) noexcept { word_.fetch_or(sleep << 1); }
    void remove_sleeper() noexcept { word_.fetch_and(kCno); }
    // For a poster that has woken the sleep that it saw. A later sleep is left alone.
    void remove_sleeper(Snapshot seen) noexcept {
        word_.compare_exchange_strong(seen.word_, seen.word_ & kCno);
    }

private:
    static constexpr std::uint64_t kCno = 1;

    std::atomic<std::uint64_t> word_ = 0;
};

}  // namespace dapple
