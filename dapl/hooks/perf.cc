// The perf hook: counts, and reports on each IA when it closes or the process exits.

#include <unistd.h>

#include <atomic>

#include "dapl/hooks/observer.h"
#include "dapl/hooks/output.h"
#include "dapl/hooks/perf_report.h"
#include "dapl/hooks/text.h"

namespace dapple::hooks {
namespace {

class Perf final : public Observer {
public:
    explicit Perf(const Bottom& bottom)
        : Observer(bottom), output_(settings::kPerfFile, R"("version":1,"reports":)") {}

    // The parent reports on what it did.
    void forked() noexcept override {
        Observer::forked();
        output_.forked();
        ias_.clear();
    }

    void report_all() {
        for (const auto& [number, ia] : std::exchange(ias_, {})) write(ia.report);
    }

private:
    struct Evd {
        std::size_t row;                   // in its IA's report
        std::int64_t software_events = 0;  // that are waiting
    };

    struct Ia {
        PerfReport report;
        std::map<ObjectPointer, Evd> evds;
    };

    // An EVD that is about to go may hold events that were never taken.
    void before(Observation& seen) override {
        const bool closing = closes_ia(seen.call.id);
        if (!seen.subject || (!closing && seen.call.id != CallId::evd_free)) return;
        Ia& ia = ia_of(seen);
        const auto [first, last] =
            closing ? std::pair(ia.evds.begin(), ia.evds.end()) : ia.evds.equal_range(seen.subject);
        for (auto entry = first; entry != last; ++entry) {
            const auto& [object, evd] = *entry;
            note_fill(ia.report.evds[evd.row], bottom().events_waiting(object->handle).value_or(0));
        }
    }

    void after(const Observation& seen) override {
        if (seen.created && seen.created == seen.subject) open(seen);
        Ia& ia = ia_of(seen);
        count_call(seen, ia.report.calls[seen.call.id]);
        if (seen.status != DAT_SUCCESS) return;
        count_work(seen, ia.report);
        if (!ia.report.ia_name) return;
        count_events(seen, ia);
        if (closes_ia(seen.call.id)) {
            ia.report.closed = true;
            write(ias_.extract(seen.subject->ia).mapped().report);
        }
    }

    void open(const Observation& seen) {
        Ia& ia = ias_[seen.created->ia];
        ia.report.ia_name = seen.call.get<DAT_NAME_PTR>("name");
        const auto* handle = seen.call.get<DAT_EVD_HANDLE*>("async_evd");
        const ObjectPointer async_evd = handle != nullptr ? objects().find(*handle) : nullptr;
        if (async_evd && async_evd->ia == seen.created->ia) add_evd(ia, async_evd);
    }

    Ia& ia_of(const Observation& seen) {
        constexpr std::uint64_t kNoIa = 0;
        return ias_[seen.subject && ias_.contains(seen.subject->ia) ? seen.subject->ia : kNoIa];
    }

    static void count_call(const Observation& seen, CallTally& tally) noexcept {
        tally.nanoseconds.add(nanoseconds(seen.end - seen.start));
        if (seen.missed()) {
            ++tally.missed;
        } else if (seen.status != DAT_SUCCESS) {
            ++tally.failed;
        }
    }

    static void count_work(const Observation& seen, PerfReport& report) {
        if (seen.work) {
            const Operation operation = seen.work->operation;
            OperationTally& tally = report.operations[operation];
            ++tally.posted;
            if (!is_receive(operation) && operation != Operation::rmr_bind) {
                tally.bytes.add(seen.work->bytes);
            }
        } else if (seen.completed) {
            OperationTally& tally = report.operations[seen.completed->operation];
            if (seen.completion->status != DAT_DTO_SUCCESS) {
                ++tally.failed;
                return;
            }
            tally.nanoseconds.add(nanoseconds(seen.end - seen.completed->posted));
            if (is_receive(seen.completed->operation)) {
                tally.bytes.add(seen.completion->bytes);
            }
        }
    }

    void count_events(const Observation& seen, Ia& ia) {
        if (seen.call.id == CallId::evd_create && seen.created) return add_evd(ia, seen.created);
        const auto found = ia.evds.find(seen.subject);
        if (found == ia.evds.end()) return;
        Evd& evd = found->second;
        EvdTally& tally = ia.report.evds[evd.row];
        if (seen.event != nullptr) {
            count_taken_event(seen, evd, tally);
        } else if (seen.call.id == CallId::evd_post_se) {
            // An event that another thread has just taken may not be counted off yet.
            note_fill(tally, std::clamp<std::int64_t>(++evd.software_events, 0, tally.length));
        } else if (seen.call.id == CallId::evd_resize) {
            tally.length = length_of(*seen.subject);
        } else if (seen.call.id == CallId::evd_free) {
            ia.evds.erase(found);
        }
    }

    // An EVD is at its fullest just before an event is taken.
    void count_taken_event(const Observation& seen, Evd& evd, EvdTally& tally) const {
        ++tally.events;
        const bool is_software = seen.event->event_number == DAT_SOFTWARE_EVENT;
        if (is_software) --evd.software_events;
        const auto* nmore = seen.call.get<DAT_COUNT*>("nmore");
        const std::optional<std::size_t> left =
            nmore != nullptr ? std::max(*nmore, 0) : bottom().events_waiting(seen.subject->handle);
        if (!left && !is_software) tally.fill_is_exact = false;
        note_fill(tally, 1 + left.value_or(0));
    }

    static void note_fill(EvdTally& tally, std::uint64_t fill) noexcept {
        tally.highest_fill = std::max(tally.highest_fill, fill);
    }

    void add_evd(Ia& ia, const ObjectPointer& evd) const {
        ia.report.evds.push_back({evd->name, length_of(*evd)});
        ia.evds.emplace(evd, Evd{ia.report.evds.size() - 1});
    }

    DAT_COUNT length_of(const Object& evd) const {
        DAT_EVD_PARAM param{};
        bottom().calls.evd_query(evd.handle, DAT_EVD_FIELD_ALL, &param);
        return std::max(param.evd_qlen, 0);
    }

    void write(const PerfReport& report) {
        output_.write(output_.is_json() ? report.json() : report.table());
    }

    Output output_;
    std::map<std::uint64_t, Ia> ias_;  // by number
};

// Release and acquire, for a process that exits while another thread makes its first open.
std::atomic<Perf*> running = nullptr;

// This runs after the program's exit handlers, which may still close IAs.
[[gnu::destructor]] void report_at_exit() try {
    Perf* perf = running.load(std::memory_order_acquire);
    if (perf == nullptr) return;
    // A signal handler that calls exit may have cut in on this very thread while it had the mutex.
    constexpr int kMostMilliseconds = 2000;
    std::unique_lock lock(state_mutex(), std::defer_lock);
    for (int waited = 0; !lock.try_lock(); ++waited) {
        if (waited == kMostMilliseconds) return;
        ::usleep(1000);
    }
    perf->report_all();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the report is lost
}

}  // namespace

void start_perf(const Bottom& bottom, DAPPLE_CALLS& calls) {
    auto* perf = new Perf(bottom);
    interpose(*perf, calls);
    running.store(perf, std::memory_order_release);
}

}  // namespace dapple::hooks
