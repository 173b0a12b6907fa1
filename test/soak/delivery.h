#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace dapple::soak {

// One of a side's requests.
struct Position {
    std::uint32_t round;
    std::uint32_t step;
};

// Holds what a sender was told against what its peer got, for one direction of a connection. It
// lies outside the library, so it outlasts any ending, the sender's death included.
//
// Connections take turns at one of these, so each note bears its connection's seed.
class Delivery {
public:
    // The sender's: this request has succeeded, and so have all before it.
    void note_success(std::uint64_t seed, Position last) { note(succeeded_, seed, last); }
    // The peer's, once its end has closed: this send or write never came.
    void note_missing(std::uint64_t seed, Position first) { note(missing_, seed, first); }

    // A request that succeeded and never came. Each end asks after its own notes.
    std::optional<Position> lost(std::uint64_t seed) const {
        const std::uint64_t succeeded = succeeded_.load(std::memory_order_relaxed);
        const std::uint64_t missing = missing_.load(std::memory_order_relaxed);
        if (tag(succeeded) != tag(seed) || tag(missing) != tag(seed) || succeeded < missing) {
            return std::nullopt;
        }
        return Position{static_cast<std::uint8_t>(missing >> 16),
                        static_cast<std::uint16_t>(missing)};
    }

private:
    static std::uint64_t tag(std::uint64_t word) { return word >> 24 << 24; }

    // Relaxed, so as to give TSan no ordering that the library lacks. A note that is seen late
    // can only hide a loss.
    static void note(std::atomic<std::uint64_t>& word, std::uint64_t seed, Position position) {
        word.store(tag(seed) | position.round << 16 | position.step, std::memory_order_relaxed);
    }

    std::atomic<std::uint64_t> succeeded_ = 0;
    std::atomic<std::uint64_t> missing_ = 0;
};

}  // namespace dapple::soak
