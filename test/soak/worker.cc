#include "test/soak/worker.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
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

bool offers(const DAT_PROVIDER_ATTR& provider, const char* name) {
    for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; ++i) {
        const DAT_NAMED_ATTR& attribute = provider.provider_specific_attr[i];
        if (std::strcmp(attribute.name, name) == 0)
            return std::strcmp(attribute.value, "TRUE") == 0;
    }
    return false;
}

// An open IA with one PZ. The close is graceful, and so fails if any object remains.
struct OpenSite : Site {
    explicit OpenSite(const Site& blank) : Site(blank) {
        require(dat_ia_open(options.ia, 64, &async, &ia), "dat_ia_open");
        require(dat_pz_create(ia, &pz), "dat_pz_create");
        DAT_IA_ATTR limits{};
        DAT_PROVIDER_ATTR provider{};
        require(
            dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider),
            "dat_ia_query");
        address = *limits.ia_address_ptr;
        abilities = {.atomics = offers(provider, DAT_IB_ATTR_FETCH_AND_ADD),
                     .immediate_data = offers(provider, DAT_IB_ATTR_IMMED_DATA),
                     .datagrams = offers(provider, DAT_IB_ATTR_UD),
                     .windows = limits.max_rmrs > 0,
                     .windows_for_ep =
                         limits.max_rmrs > 0 && provider.rmr_scope_supported != DAT_RMR_SCOPE_PZ,
                     .shared_queues = provider.srq_supported == DAT_TRUE,
                     .read_segments = std::min<std::uint32_t>(
                         kMostSegments, limits.max_iov_segments_per_rdma_read),
                     .longest = options.longest};
    }
    OpenSite(const OpenSite&) = delete;
    ~OpenSite() {
        require(dat_pz_free(pz), "dat_pz_free");
        require(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), "dat_ia_close");
    }
};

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
    report_failures_as(self, ledger);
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
