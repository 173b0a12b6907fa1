#include "test/soak/script.h"

#include <dat2/udat.h>

#include <algorithm>

namespace dapple::soak {
namespace {

// Every message is a stretch of these, from a start of its own.
constexpr std::uint32_t kStarts = 1 << 20;
std::array<std::uint64_t, (kStarts + kLongestMessage) / sizeof(std::uint64_t)> contents;

// Where some adapter changes its ways: tails, inline data, frames, direct copies and their slices.
constexpr std::uint32_t kSmallEdges[] = {0, 8, 16, 32, 40, 64, 128, 1400};
constexpr std::uint32_t kEdges[] = {4096, 8192, 16384, 64768, 65536};
constexpr std::uint32_t kLargeEdges[] = {256 << 10, 256 << 10, 256 << 10, 1 << 20, 4 << 20};

std::uint32_t near(Dice& dice, std::uint32_t edge) {
    return std::max(edge + dice.below(19), 9U) - 9;
}

}  // namespace

void Script::prepare_contents() {
    Dice dice(0);
    for (std::uint64_t& word : contents) word = dice.roll() | 0x0101010101010101;
}

const std::byte* Script::choose_content(Dice& dice) {
    return reinterpret_cast<const std::byte*>(contents.data()) + dice.below(kStarts);
}

Script::Script(std::uint64_t given_seed, const Abilities& abilities)
    : seed(given_seed), abilities_(abilities) {
    using enum Ending;
    Dice dice(seed);
    rounds = 1 + dice.magnitude(4);
    depth = 2 + dice.magnitude(9);
    ending = dice.among({rejected, withdrawn, graceful, graceful, graceful, abrupt, both_abrupt,
                         ep_freed, revoked, revoked});
    ender = dice.below(2);
    for (bool& shared : has_shared_queue) shared = dice.one_in(6) && abilities.shared_queues;
}

Exposure Script::exposure(unsigned round, unsigned side) const {
    const unsigned choice = dice_for(round, side, 0).below(4);
    if (choice == 0 && abilities_.windows) return Exposure::window;
    if (choice == 1 && abilities_.windows_for_ep) return Exposure::window_to_invalidate;
    return Exposure::region;
}

Kind Script::choose_kind(Dice& dice) const {
    using enum Kind;
    const Kind kind = dice.among({send, send, send, write, write, write, write_immediate, read,
                                  read, read_back, fetch_add, compare_swap});
    if (kind == write_immediate && !abilities_.immediate_data) return write;
    return Step{kind}.is_atomic() && !abilities_.atomics ? read : kind;
}

std::uint32_t Script::choose_length(Dice& dice, bool small) const {
    const unsigned choice = dice.below(small ? 60 : 100);
    const std::uint32_t length = choice < 30   ? near(dice, dice.among(kSmallEdges))
                                 : choice < 60 ? dice.magnitude(10)
                                 : choice < 85 ? dice.magnitude(17)
                                 : choice < 96 ? near(dice, dice.among(kEdges))
                                 : choice < 98 ? near(dice, dice.among(kLargeEdges))
                                               : (256 << 10) + dice.magnitude(20);
    return length % (abilities_.longest + 1);
}

void Script::add_step(Turn& turn, Dice& dice, Kind kind, bool small) const {
    if (kind == Kind::read_back) {
        Step earlier = turn.steps[dice.below(turn.steps.size())];
        if (earlier.is_write()) {
            earlier.kind = kind;
            earlier.flags = 0;
            turn.steps.push_back(earlier);
            return;
        }
        kind = Kind::read;
    }

    Step step{.kind = kind, .operand = dice.roll()};
    if (step.is_atomic()) {
        step.length = sizeof turn.final_word;
        step.old = turn.final_word;
        step.swap = dice.roll();
        if (kind == Kind::fetch_add) {
            turn.final_word += step.operand;
        } else if (dice.one_in(2)) {
            step.operand = step.old;
            turn.final_word = step.swap;
        }
    } else {
        step.length = choose_length(dice, small);
        step.content = choose_content(dice);
    }
    if (step.is_read() || step.is_write()) {
        step.target = turn.target_bytes + dice.below(16);
        turn.target_bytes = step.target + step.length + 1;
    }
    if (step.takes_receive() && dice.one_in(4)) step.flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    if (dice.one_in(16)) step.flags |= DAT_COMPLETION_BARRIER_FENCE_FLAG;
    turn.steps.push_back(step);
}

Turn Script::turn(unsigned round, unsigned side) const {
    Dice dice = dice_for(round, side, 1);
    Turn turn;
    if (exposure(round, side) != Exposure::region) turn.steps.push_back({Kind::bind});
    turn.steps.push_back({Kind::invitation});

    // A burst of small steps, often of one kind, is what fills a ring.
    const bool burst = dice.one_in(12);
    const bool uniform = dice.one_in(3);
    const Kind usual = choose_kind(dice);
    std::uint32_t count = burst ? dice.below(600) : dice.magnitude(5);
    while (count-- > 0) add_step(turn, dice, uniform ? usual : choose_kind(dice), burst);

    const bool invalidates = exposure(round, 1 - side) == Exposure::window_to_invalidate;
    add_step(turn, dice, invalidates ? Kind::send_invalidate : Kind::send, false);
    turn.steps.back().flags |= DAT_COMPLETION_BARRIER_FENCE_FLAG;

    // Only a completion tells that suppressed requests have left the queue.
    const unsigned eighths = dice.among({0, 3, 8});
    std::uint32_t run = 0;
    for (Step& step : turn.steps) {
        const bool may =
            run + 1 < depth && step.kind != Kind::invitation && &step != &turn.steps.back();
        run = may && dice.below(8) < eighths ? run + 1 : 0;
        if (run != 0) step.flags |= DAT_COMPLETION_SUPPRESS_FLAG;
    }
    return turn;
}

}  // namespace dapple::soak
