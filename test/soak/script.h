#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "test/soak/dice.h"

// The model. Both ends of a connection work out all that will happen on it from one seed.
//
// A connection is a series of rounds. In each, both sides register fresh memory and send an
// invitation with its key. Each then takes its turn on the other's memory, both at once. A turn
// ends with a fenced send, after which the other side can check all its memory and free it.
namespace dapple::soak {

inline constexpr std::uint32_t kLongestMessage = 5 << 20;
inline constexpr unsigned kMostSegments = 4;

// What the IA can do.
struct Abilities {
    bool atomics;
    bool immediate_data;
    bool datagrams;
    bool windows;
    bool windows_for_ep;
    bool shared_queues;
    std::uint32_t read_segments;
    std::uint32_t longest;
};

enum class Kind : std::uint8_t {
    bind,
    invitation,
    send,
    send_invalidate,
    write,
    write_immediate,
    read,
    read_back,  // of what an earlier step wrote
    fetch_add,
    compare_swap,
};

struct Step {
    Kind kind;
    int flags = 0;
    std::uint32_t length = 0;
    const std::byte* content = nullptr;  // which has no zero byte
    std::uint32_t target = 0;            // an offset in the other side's memory
    std::uint64_t operand = 0;           // to add, to compare with, or as immediate data
    std::uint64_t swap = 0;
    std::uint64_t old = 0;  // what an atomic finds

    bool is_write() const { return kind == Kind::write || kind == Kind::write_immediate; }
    bool is_read() const { return kind == Kind::read || kind == Kind::read_back; }
    bool is_atomic() const { return kind == Kind::fetch_add || kind == Kind::compare_swap; }
    bool takes_receive() const {
        return kind != Kind::bind && kind != Kind::write && !is_read() && !is_atomic();
    }
};

// One side's requests in one round. The other side's memory starts with the word for atomics.
struct Turn {
    std::vector<Step> steps;
    std::uint32_t target_bytes = sizeof(std::uint64_t);
    std::uint64_t final_word = 0;
};

enum class Exposure : std::uint8_t { region, window, window_to_invalidate };

// The first two cut the handshake short, and the others happen in the last round.
enum class Ending : std::uint8_t {
    rejected,
    withdrawn,
    graceful,
    abrupt,
    both_abrupt,
    ep_freed,
    revoked,  // the memory goes while the other side uses it
};

// Side 0 connects, and side 1 accepts.
class Script {
public:
    // Call it once, before there are threads.
    static void prepare_contents();
    // The bytes for a message of any length. None is zero.
    static const std::byte* choose_content(Dice& dice);

    Script(std::uint64_t given_seed, const Abilities& abilities);

    Exposure exposure(unsigned round, unsigned side) const;
    Turn turn(unsigned round, unsigned side) const;
    // For what the other side need not know.
    Dice private_dice(unsigned round, unsigned side) const { return dice_for(round, side, 2); }

    std::uint64_t seed;
    unsigned rounds;
    std::uint32_t depth;  // of every queue
    Ending ending;
    unsigned ender;
    std::array<bool, 2> has_shared_queue;

private:
    Dice dice_for(unsigned round, unsigned side, unsigned purpose) const {
        return Dice(seed).branch(round << 8 | side << 4 | purpose);
    }
    Kind choose_kind(Dice& dice) const;
    std::uint32_t choose_length(Dice& dice, bool small) const;
    void add_step(Turn& turn, Dice& dice, Kind kind, bool small) const;

    Abilities abilities_;
};

}  // namespace dapple::soak
