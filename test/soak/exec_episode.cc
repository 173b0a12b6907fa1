#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>
#include <string>

#include "test/soak/endpoint.h"
#include "test/soak/episode.h"
#include "test/soak/shared.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

enum class Cue : std::uint8_t { none, initiator_is_busy, exec, successor_is_up, initiator_is_gone };

// Sequentially consistent: none of this is hot.
struct ExecStage {
    void await_cue(Cue wanted, const char* what) const {
        await(what, patience, [&] { return cue >= wanted; });
    }

    Clock::duration patience;
    Rendezvous rendezvous;
    DAT_RMR_TRIPLET memory;  // the target's, set before it listens
    std::atomic<Cue> cue;
    std::atomic<bool> is_mapped;  // by the successor
};

struct ExecPlan {
    ExecPlan(Dice dice, std::uint32_t longest)
        : read(Message::choose(dice, 0, longest)),
          written(Message::choose(dice, read.end(), longest)),
          delay_us(dice.magnitude(14)),
          target_polls(dice.one_in(3)),
          stops_initiator(!dice.one_in(4)) {}

    // Each has the same place in both sides' memory.
    Message read;
    Message written;
    std::uint32_t delay_us;
    bool target_polls;
    bool stops_initiator;
};

void serve_and_exec(const Site& blank, const ExecPlan& plan, const Shared<ExecStage>& stage) {
    const OpenSite site(blank);
    Buffer memory(site, plan.written.end(), DAT_MEM_PRIV_ALL_FLAG);
    memory.put(plan.read);
    const Endpoint ep(site);
    stage->memory = memory.remote();
    ep.accept(stage->rendezvous);

    // Whoever started this process gives up if the cue is long in coming.
    while (plan.target_polls && stage->cue < Cue::exec) ep.poll();
    stage->await_cue(Cue::exec, "the cue to exec");
    ::execl("/proc/self/exe", "soak", kSuccessorFlag, std::to_string(stage.fd()).c_str(), nullptr);
    fail(text("cannot exec: %s", std::strerror(errno)));
}

void write_and_read(const Site& blank, const ExecPlan& plan, Dice dice, ExecStage& stage) {
    const OpenSite site(blank);
    Buffer memory(site, plan.written.end(), DAT_MEM_PRIV_ALL_FLAG);
    memory.put(plan.written);
    const Endpoint ep(site);
    ep.connect(stage.rendezvous);

    for (bool is_first = true;; is_first = false) {
        const bool reads = dice.one_in(2);
        const Extent extent = reads ? plan.read.extent : plan.written.extent;
        const bool is_too_late = stage.cue >= Cue::successor_is_up;
        if (reads) {
            memory.wipe({{extent}, 1});
            ep.read(memory.segment(extent), part_of(stage.memory, extent));
        } else {
            ep.write(memory.segment(extent), part_of(stage.memory, extent));
        }
        if (const auto status = ep.next_request().status; status != DAT_DTO_SUCCESS) {
            if (stage.cue >= Cue::exec) break;
            fail(text("a failure without cause, with status %d", status));
        }
        if (reads && memory.first_difference(plan.read)) {
            fail(stage.cue >= Cue::exec ? "a read took bytes from the program that its peer execed"
                                        : "a wrong byte in a read");
        }
        if (is_too_late) fail("a request succeeded, though its peer had execed");
        site.ledger.totals.operations.add();
        if (is_first) stage.cue = Cue::initiator_is_busy;
    }
    ep.await_end();
}

// Zeros, at the addresses that the old program had registered. Empty if the new one uses them.
std::span<const char> map_again(DAT_RMR_TRIPLET memory) {
    const std::uintptr_t start = memory.virtual_address & -std::uintptr_t(::getpagesize());
    const std::size_t size = memory.virtual_address + memory.segment_length - start;
    void* pages = ::mmap(reinterpret_cast<void*>(start), size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (pages == MAP_FAILED) return {};
    return {static_cast<const char*>(pages), size};
}

}  // namespace

int play_successor(const char* stage_fd) try {
    const Shared<ExecStage> stage(std::stoi(stage_fd));
    const std::span<const char> memory = map_again(stage->memory);
    stage->is_mapped = !memory.empty();
    stage->cue = Cue::successor_is_up;
    stage->await_cue(Cue::initiator_is_gone, "the initiator to end");
    if (std::ranges::any_of(memory, [](char byte) { return byte != 0; })) {
        throw std::runtime_error("a write has landed here");
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "soak: the program that a peer execed: %s\n", error.what());
    return 1;
}

void play_exec(const Site& blank, Dice dice) {
    const ExecPlan plan(dice, blank.options.longest);
    const Shared<ExecStage> stage;
    stage->patience = 3 * blank.options.patience;
    Child target("the peer that execs", [&] { serve_and_exec(blank, plan, stage); });
    Child initiator("the initiator whose peer execs",
                    [&] { write_and_read(blank, plan, dice.branch(0), *stage); });
    const auto watch_until = [&](const char* what, const std::function<bool()>& is_done) {
        await(what, stage->patience, [&] {
            target.has_finished();
            initiator.has_finished();
            return is_done();
        });
    };

    watch_until("the first request", [&] { return stage->cue == Cue::initiator_is_busy; });
    ::usleep(plan.delay_us);
    if (plan.stops_initiator) initiator.stop();
    stage->cue = Cue::exec;
    watch_until("the new program", [&] { return stage->cue == Cue::successor_is_up; });
    initiator.resume();
    watch_until("the initiator to end", [&] { return initiator.has_finished(); });
    stage->cue = Cue::initiator_is_gone;
    await_both(blank, target, initiator);
    if (stage->is_mapped) blank.ledger.totals.execs.add();
}

}  // namespace dapple::soak
