#include "test/soak/lane.h"

#include <algorithm>
#include <cstring>

#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

constexpr int kTransferStreams = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG;
constexpr int kOtherStreams = DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG;

DAT_EVD_HANDLE create_evd(const Site& site, DAT_CNO_HANDLE cno, int streams) {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    require(dat_evd_create(site.ia, 64, cno, static_cast<DAT_EVD_FLAGS>(streams), &evd),
            "dat_evd_create");
    return evd;
}

}  // namespace

Lane::Lane(const Site& site, unsigned index)
    : site_(site),
      record_(site.ledger.workers[site.self.worker].lanes[index]),
      timing_(site.dice(index).branch(kWorkers)) {
    for (unsigned peer = 0; peer < kWorkers; ++peer)
        scripts_.push_back(site.dice(index).branch(peer));
    if (index == 0) {
        evds_.transfers = evds_.connections =
            create_evd(site, nullptr, kTransferStreams | kOtherStreams);
    } else {
        require(dat_cno_create(site.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno_), "dat_cno_create");
        evds_ = {create_evd(site, cno_, kTransferStreams), create_evd(site, cno_, kOtherStreams)};
    }
    DAT_CONN_QUAL qualifier = 0;
    require(
        dat_psp_create_any(site.ia, &qualifier, evds_.connections, DAT_PSP_CONSUMER_FLAG, &psp_),
        "dat_psp_create_any");
    record_.listing = {site.self.life, static_cast<std::uint32_t>(qualifier)};
    site.ledger.news.add();
}

Lane::~Lane() {
    require(dat_psp_free(psp_), "dat_psp_free");
    drain();
    if (software_events_taken_ != software_events_posted_) fail("a lost software event");
    require(dat_evd_free(evds_.transfers), "dat_evd_free");
    if (cno_ == DAT_HANDLE_NULL) return;
    require(dat_evd_free(evds_.connections), "dat_evd_free");
    require(dat_cno_free(cno_), "dat_cno_free");
}

void Lane::run() {
    for (;;) {
        const Phase phase = site_.ledger.phase;
        const std::uint32_t deaths = site_.ledger.deaths;
        drain();
        const bool busy = advance_conversations();
        if (phase == Phase::running) call_workers();

        const auto is_orphaned = [](const auto& entry) { return entry.second.is_orphaned(); };
        if (std::ranges::none_of(conversations_, is_orphaned)) record_.mourned = deaths;
        const auto is_open = [&](std::uint32_t number) { return conversations_.contains(number); };
        record_.quiet = phase != Phase::running && std::ranges::none_of(calls_, is_open);
        if (phase == Phase::closing && conversations_.empty()) break;
        // The drain may have taken the very event that told of a change.
        const bool has_news = site_.ledger.phase != phase || site_.ledger.deaths != deaths;
        if (!busy && !has_news) await_event();
    }
    finished_.store(true, std::memory_order_relaxed);
}

Conversation& Lane::start(const Hello& hello, unsigned side, Counter* successes) {
    const std::uint32_t number = ++last_number_;
    return conversations_.try_emplace(number, site_, evds_, number, hello, side, successes)
        .first->second;
}

void Lane::call_workers() {
    for (unsigned worker = 0; worker < kWorkers; ++worker) {
        if (conversations_.contains(calls_[worker])) continue;
        Dice dice = scripts_[worker];
        const Listing listing = site_.ledger.workers[worker].lanes[dice.below(kLanes)].listing;
        const Identity callee{worker, listing.life};
        if (listing.qualifier == 0 || site_.ledger.is_dead(callee)) continue;
        start({dice.roll(), site_.self, callee}, 0, &record_.successes[worker])
            .connect(listing.qualifier);
        calls_[worker] = last_number_;
        scripts_[worker] = dice;
    }
}

void Lane::answer(DAT_CR_HANDLE request) {
    DAT_CR_PARAM parameters{};
    require(dat_cr_query(request, DAT_CR_FIELD_ALL, &parameters), "dat_cr_query");
    Hello hello{};
    if (parameters.private_data_size < DAT_COUNT{sizeof hello}) fail("short private data");
    std::memcpy(&hello, parameters.private_data, sizeof hello);

    // We may have the qualifier of a worker that is dead, and a withdrawn call may come very late.
    const bool for_us = hello.callee.worker == site_.self.worker &&
                        hello.callee.life == site_.self.life && !has_finished();
    if (for_us && Script(hello.seed, site_.abilities).ending != Ending::rejected) {
        start(hello, 1, nullptr).accept(request);
    } else {
        require(dat_cr_reject(request, sizeof hello.seed, &hello.seed), "dat_cr_reject");
    }
}

bool Lane::advance_conversations() {
    bool busy = false;
    for (auto entry = conversations_.begin(); entry != conversations_.end();) {
        const Conversation::State state = entry->second.advance();
        busy |= state == Conversation::State::busy;
        entry = state == Conversation::State::over ? conversations_.erase(entry) : std::next(entry);
    }
    return busy;
}

void Lane::await_event() {
    DAT_RETURN status = DAT_SUCCESS;
    if (cno_ != DAT_HANDLE_NULL) {
        DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
        status = dat_cno_wait(cno_, site_.timeout(), &evd);
    } else {
        for (unsigned polls = timing_.magnitude(12); polls > 0; --polls) {
            if (take_from(evds_.transfers)) return;
        }
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        status = dat_evd_wait(evds_.transfers, site_.timeout(), 1, &event, &more);
        if (status == DAT_SUCCESS) dispatch(event);
    }
    if (status == DAT_QUEUE_EMPTY || DAT_GET_TYPE(status) == DAT_TIMEOUT_EXPIRED) {
        std::string what = "a lane has stalled";
        for (const auto& entry : conversations_) what += "\n  " + entry.second.describe();
        fail(what);
    }
    require(status, "a wait");
}

void Lane::drain() {
    for (DAT_EVD_HANDLE evd : {evds_.connections, evds_.transfers}) {
        while (take_from(evd)) {
        }
    }
}

bool Lane::take_from(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    const DAT_RETURN status = dat_evd_dequeue(evd, &event);
    if (status == DAT_QUEUE_EMPTY) return false;
    require(status, "dat_evd_dequeue");
    if (event.evd_handle != evd) fail("an event names the wrong EVD");
    dispatch(event);
    return true;
}

void Lane::dispatch(const DAT_EVENT& event) {
    const DAT_EVENT_DATA& data = event.event_data;
    const int number = event.event_number;
    if (number == DAT_SOFTWARE_EVENT) {
        const auto serial = reinterpret_cast<std::uintptr_t>(data.software_event_data.pointer);
        if (serial != ++software_events_taken_) fail("a software event out of order");
        site_.ledger.totals.software_events.add();
        return;
    }
    activity_.add();
    if (number == DAT_CONNECTION_REQUEST_EVENT) return answer(data.cr_arrival_event_data.cr_handle);
    if (number == DAT_DTO_COMPLETION_EVENT || number == DAT_IB_DTO_EVENT ||
        number == DAT_RMR_BIND_COMPLETION_EVENT) {
        const auto entry = conversations_.find(Conversation::addressee(event));
        if (entry == conversations_.end()) fail("a doubled or late completion, after the end");
        return entry->second.on_completion(event);
    }
    for (auto& entry : conversations_) {
        Conversation& conversation = entry.second;
        if (conversation.ep() != data.connect_event_data.ep_handle) continue;
        return conversation.on_connection_event(event);
    }
    fail(text("event %#x is for no connection", number));
}

void Lane::disturb(Dice& dice) {
    const std::uint64_t changes = activity_.get() + site_.ledger.news.get();
    if (changes == changes_seen_) return;

    for (unsigned count = 1 + dice.magnitude(4); count > 0; --count) {
        DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
        event.event_data.software_event_data.pointer =
            reinterpret_cast<void*>(software_events_posted_ + 1);
        const DAT_RETURN status = dat_evd_post_se(evds_.connections, &event);
        if (DAT_GET_TYPE(status) == DAT_QUEUE_FULL) break;
        require(status, "dat_evd_post_se");
        ++software_events_posted_;
        changes_seen_ = changes;
    }

    const DAT_RETURN status =
        dat_evd_resize(dice.among({evds_.transfers, evds_.connections}), 1 + dice.magnitude(12));
    if (DAT_GET_TYPE(status) == DAT_INVALID_STATE) return;  // it holds more than that
    require(status, "dat_evd_resize");
    site_.ledger.totals.resizes.add();
}

}  // namespace dapple::soak
