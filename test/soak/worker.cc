#include "test/soak/worker.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <thread>

#include "test/census.h"
#include "test/soak/datagrams.h"
#include "test/soak/lane.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

using test::Census;

// A thread or a socket may take a moment to go.
void await_return(const Census& before, const char* when, Clock::duration patience) {
    const auto deadline = Clock::now() + patience;
    for (Census now = Census::take(); now.exceeds(before); now = Census::take()) {
        if (Clock::now() > deadline) {
            fail(text("left behind %s: %td descriptors, %td threads, %td shared mappings", when,
                      now.descriptors - before.descriptors, now.threads - before.threads,
                      now.shared_mappings - before.shared_mappings));
        }
        ::usleep(5000);
    }
}

// The last worker takes the ways that are not the default, unless the user has chosen.
void choose_settings(Identity self) {
    if (self.worker + 1 != kWorkers) return;
    ::setenv("DAPPLE_SPIN_US", "0", 0);
    ::setenv("DAPPLE_SHM_DIRECT_COPY", "0", 0);
    ::setenv("DAPPLE_TCP_CRC", "1", 0);
    ::setenv("DAPPLE_TCP_FRAME_BYTES", "1400", 0);
}

// EVDs are made too short on purpose, and an EP with a shared queue always ends with an event.
void check_async_events(const Site& site) {
    for (DAT_EVENT event{}; dat_evd_dequeue(site.async, &event) == DAT_SUCCESS;) {
        if (event.event_number != DAT_ASYNC_ERROR_EVD_OVERFLOW &&
            event.event_number != DAT_ASYNC_ERROR_EP_BROKEN) {
            fail(text("asynchronous event %#x", event.event_number));
        }
    }
}

void run_lanes(const Site& site) {
    std::deque<Lane> lanes;
    std::vector<std::jthread> threads;
    threads.reserve(kLanes);
    for (unsigned index = 0; index < kLanes; ++index) {
        threads.emplace_back(&Lane::run, &lanes.emplace_back(site, index));
    }

    Dice dice = site.dice(kLanes);
    std::array<std::optional<Buffer>, 256> regions;
    while (!std::ranges::all_of(lanes, &Lane::has_finished)) {
        for (Lane& lane : lanes) lane.disturb(dice);
        regions[dice.below(regions.size())].emplace(site, 1 + dice.magnitude(14),
                                                    DAT_MEM_PRIV_ALL_FLAG);
        if (site.abilities.datagrams && dice.one_in(64)) exchange_datagrams(site, dice);
        check_async_events(site);
        ::usleep(dice.below(4000));
    }
}

}  // namespace

void work(const Options& options, Ledger& ledger, Identity self) {
    choose_settings(self);

    // librdmacm keeps the devices that it has opened until the process ends.
    { const OpenSite first({options, ledger, self}); }
    // TSan starts a thread of its own along with a process's second.
    Census at_start{};
    std::thread([&] { at_start = Census::take(); }).join();
    --at_start.threads;
    {
        const OpenSite site({options, ledger, self});
        const Census when_idle = Census::take();
        run_lanes(site);
        await_return(when_idle, "by the connections", options.patience);
    }
    await_return(at_start, "by the IA", options.patience);
}

}  // namespace dapple::soak
