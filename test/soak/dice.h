#pragma once

#include <cstddef>
#include <cstdint>

namespace dapple::soak {

// SplitMix64.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : state_(seed) {}

    // Other dice, which depend only on the state of these and on `salt`.
    Dice branch(std::uint64_t salt) const { return Dice(Dice(state_ ^ Dice(salt).roll()).roll()); }

    std::uint64_t roll() {
        std::uint64_t value = state_ += 0x9E3779B97F4A7C15;
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
        value = (value ^ value >> 27) * 0x94D049BB133111EB;
        return value ^ value >> 31;
    }

    std::uint32_t below(std::size_t limit) { return roll() % limit; }
    bool one_in(std::size_t chances) { return below(chances) == 0; }

    // Below 2 to the power `bits`, with every magnitude as likely as any other.
    std::uint32_t magnitude(unsigned bits) { return below(std::size_t{1} << below(bits + 1)); }

    template <typename T, std::size_t kCount>
    T among(const T (&choices)[kCount]) {
        return choices[below(kCount)];
    }

private:
    std::uint64_t state_;
};

}  // namespace dapple::soak
