// The trace hook: every call, as a line of text or as events of Chrome's trace format.

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "base/json.h"
#include "base/kernel.h"
#include "base/process_name.h"
#include "dapl/hooks/describer.h"
#include "dapl/hooks/output.h"
#include "dapl/hooks/text.h"

namespace dapple::hooks {
namespace {

constexpr std::string_view kChromeHead = R"("displayTimeUnit":"ns","traceEvents":)";

std::uint64_t misses_before(const Observation& seen) noexcept {
    return seen.subject && is_poll(seen.call.id) ? seen.subject->misses : 0;
}

// Whether it will go unshown if it too finds nothing. A long wait may be where the program hangs.
bool continues_misses(const Observation& seen) noexcept {
    constexpr DAT_TIMEOUT kLongWait = 1'000'000;
    return misses_before(seen) != 0 && seen.call.get<DAT_TIMEOUT>("timeout") < kLongWait;
}

// What a call said and got, whatever the format.
struct Account {
    std::string call;
    std::string inputs;
    std::string status;
    std::string outputs;
    std::uint64_t unshown_misses;
};

// Nanoseconds since 1970, so that the traces of several hosts line up. The clock is read once, so
// that no adjustment of it can reorder calls.
std::uint64_t calendar_time(Deadline time) noexcept {
    static const Clock::duration offset =
        std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch();
    return nanoseconds(time.time_since_epoch() + offset);
}

// ---- Text ----

std::string line_start(Deadline time) {
    return "dapple[" + std::to_string(::getpid()) + '/' + std::to_string(kernel::thread_id()) +
           "] [" + host_and_rank().data() + "] " + fixed_point(calendar_time(time) / 1000, 6) + ' ';
}

std::string line_for(const Observation& seen, const Account& account) {
    std::string line =
        line_start(seen.start) + account.call + '(' + account.inputs + ") = " + account.status;
    if (!account.outputs.empty()) line += ", " + account.outputs;
    line += " <" + time_text(nanoseconds(seen.end - seen.start)) + '>';
    if (account.unshown_misses != 0) {
        line += " after " + std::to_string(account.unshown_misses) + " more that found nothing";
    }
    return line + '\n';
}

// ---- Chrome's format, whose times are in microseconds ----

// Processes that have the same number cannot have the same ID.
std::uint32_t number_of_host_and_container() {
    struct stat ids {};
    ::stat("/proc/self/ns/pid", &ids);
    return std::hash<std::string>()(host_name().data() + ('/' + std::to_string(ids.st_ino)));
}

// A viewer tells processes and threads apart by their IDs alone, and each host has its own. So
// where the files of several hosts may be merged, each host's are shifted by a number of its own.
class ChromeEvents {
public:
    explicit ChromeEvents(bool has_other_hosts)
        : shift_(has_other_hosts ? number_of_host_and_container() : 0) {}

    std::string process() const {
        const std::string name = program_invocation_short_name +
                                 ('[' + std::to_string(::getpid()) + "] on ") +
                                 host_and_rank().data();
        return start('M', "__metadata", "process_name", Clock::now()) + R"(,"args":{"name":)" +
               json_string(name) + "}}";
    }

    std::string call(const Observation& seen, const Account& account) const {
        std::string event = start('X', "call", account.call, seen.start) + R"(,"dur":)" +
                            fixed_point(nanoseconds(seen.end - seen.start), 3) +
                            R"(,"args":{"inputs":)" + json_string(account.inputs) +
                            R"(,"status":)" + json_string(account.status);
        if (!account.outputs.empty()) event += R"(,"outputs":)" + json_string(account.outputs);
        if (account.unshown_misses != 0) {
            event += R"(,"unshown_misses":)" + std::to_string(account.unshown_misses);
        }
        return event + "}}";
    }

    std::string span_start(const Work& work, const Object& queue) const {
        return span('b', work, work.posted,
                    R"("on":")" + queue.name + R"(","cookie":")" + hex(work.cookie) +
                        R"(","bytes":)" + std::to_string(work.bytes));
    }

    std::string span_end(const Work& work, const Completion& completion, Deadline time) const {
        std::string arguments = R"("status":)" + json_string(constant_text(completion.status));
        if (is_receive(work.operation) && completion.status == DAT_DTO_SUCCESS) {
            arguments += R"(,"received":)" + std::to_string(completion.bytes);
        }
        return span('e', work, time, arguments);
    }

    std::string span_abandoned(const Work& work, Deadline time) const {
        return span('e', work, time, R"("status":"abandoned")");
    }

private:
    std::uint64_t shifted(pid_t id) const noexcept { return (id + shift_) & INT32_MAX; }

    // All but the closing brace.
    std::string start(char phase, std::string_view category, std::string_view name,
                      Deadline time) const {
        return R"({"ph":")" + (phase + (R"(","cat":)" + json_string(category))) + R"(,"name":)" +
               json_string(name) + R"(,"pid":)" + std::to_string(shifted(::getpid())) +
               R"(,"tid":)" + std::to_string(shifted(kernel::thread_id())) + R"(,"ts":)" +
               fixed_point(calendar_time(time), 3);
    }

    // The ID includes the process's, so that the files of several can be merged.
    std::string span(char phase, const Work& work, Deadline time,
                     const std::string& arguments) const {
        const std::uint64_t id = shifted(::getpid()) << 33 | work.serial;
        return start(phase, "work", name_of(work.operation), time) + R"(,"id":")" + hex(id) +
               R"(","args":{)" + arguments + "}}";
    }

    std::uint32_t shift_;
};

class Trace final : public Observer {
public:
    explicit Trace(const Bottom& bottom)
        : Observer(bottom), output_(settings::kTraceFile, kChromeHead) {}

    void forked() noexcept override {
        Observer::forked();
        output_.forked();
        named_process_ = false;
    }

private:
    void before(Observation& seen) override {
        // A poll's inputs are plain values, so a spinning program need not pay for them each time.
        if (continues_misses(seen)) return;
        seen.note = describe_inputs(seen, objects());
        const bool may_block = is_poll(seen.call.id) && seen.call.get<DAT_TIMEOUT>("timeout") != 0;
        if (may_block && !output_.is_json()) {
            output_.write(line_start(Clock::now()) + call_name(seen) + '(' + seen.note + ") ...\n");
        }
    }

    void after(const Observation& seen) override {
        if (continues_misses(seen) && seen.missed()) {
            ++seen.subject->misses;
            return;
        }
        const std::uint64_t misses = misses_before(seen);
        if (seen.subject && is_poll(seen.call.id)) seen.subject->misses = seen.missed() ? 1 : 0;
        const Account account{
            .call = call_name(seen),
            .inputs = seen.note.empty() && is_poll(seen.call.id) ? describe_inputs(seen, objects())
                                                                 : seen.note,
            .status = status_text(seen.status),
            .outputs = seen.status == DAT_SUCCESS ? describe_outputs(seen, objects()) : "",
            .unshown_misses = misses != 0 ? misses - 1 : 0};
        if (output_.is_json()) {
            write_events(seen, account);
        } else {
            output_.write(line_for(seen, account));
        }
    }

    void write_events(const Observation& seen, const Account& account) {
        if (!std::exchange(named_process_, true)) output_.write(events_.process());
        output_.write(events_.call(seen, account));
        if (seen.work && !seen.work->suppressed && seen.subject && seen.status == DAT_SUCCESS) {
            output_.write(events_.span_start(*seen.work, *seen.subject));
        }
        if (seen.completed) {
            output_.write(events_.span_end(*seen.completed, *seen.completion, seen.end));
        }
        for (const Work& work : seen.abandoned) {
            output_.write(events_.span_abandoned(work, seen.end));
        }
    }

    static std::string call_name(const Observation& seen) {
        return prefix_of(seen.call.id) + std::string(name_of(seen.call.id));
    }

    Output output_;
    const ChromeEvents events_{output_.has_other_hosts()};
    bool named_process_ = false;
};

}  // namespace

void start_trace(const Bottom& bottom, DAPPLE_CALLS& calls) {
    interpose(*new Trace(bottom), calls);
}

}  // namespace dapple::hooks
