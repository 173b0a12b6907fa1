#include "dapl/hooks/perf_report.h"

#include <unistd.h>

#include "base/json.h"
#include "base/process_name.h"
#include "base/quoting.h"
#include "dapl/hooks/text.h"

namespace dapple::hooks {
namespace {

using std::to_string;

// ---- The table ----

// The first cell is set to the left, and the others to the right.
std::string row(std::initializer_list<std::string> cells) {
    constexpr std::size_t kFirstWidth = 32;
    constexpr std::size_t kWidth = 12;
    std::string line = "  ";
    for (const std::string& cell : cells) {
        const bool first = &cell == cells.begin();
        const std::size_t width = first ? kFirstWidth : kWidth;
        const std::string padding(width > cell.size() ? width - cell.size() : 1, ' ');
        line += first ? cell + padding : padding + cell;
    }
    return line + '\n';
}

std::string size_text(std::uint64_t bytes) {
    if (bytes < 1 << 10) return to_string(bytes) + "B";
    return bytes < 1 << 20 ? to_string(bytes >> 10) + "KiB" : to_string(bytes >> 20) + "MiB";
}

std::string mean_time(const Histogram& times) {
    return times.count != 0 ? time_text(times.sum / times.count) : "-";
}

std::string longest_time(const Histogram& times) {
    return times.count != 0 ? time_text(times.most) : "-";
}

std::string bars(const std::string& title, const Histogram& histogram,
                 std::string (*text)(std::uint64_t)) {
    constexpr std::uint64_t kLongestBar = 40;
    if (histogram.count == 0) return "";
    std::string lines = '\n' + row({title, "count"});
    for (std::size_t bucket = 0; bucket < histogram.buckets.size(); ++bucket) {
        const std::uint64_t count = histogram.buckets[bucket];
        if (count == 0) continue;
        const std::string range =
            text(Histogram::least_in(bucket)) +
            (bucket != 0 ? " to below " + text(2 * Histogram::least_in(bucket)) : "");
        lines += row({"  " + range, to_string(count)});
        lines.back() = ' ';
        lines.append((count * kLongestBar + histogram.count - 1) / histogram.count, '#') += '\n';
    }
    return lines;
}

// ---- JSON ----

struct Member {
    std::string_view name;
    std::string value;
};

// Adds to a list that has only its opening bracket, or some items too.
void add_item(std::string& list, const std::string& item) {
    list.append(list.size() > 1 ? "," : "").append(item);
}

void add_member(std::string& members, std::string_view name, const std::string& value) {
    add_item(members, json_string(name) + ':' + value);
}

std::string object(std::initializer_list<Member> members) {
    std::string text = "{";
    for (const Member& member : members) add_member(text, member.name, member.value);
    return text + '}';
}

std::string truth(bool value) { return value ? "true" : "false"; }

std::string json_of(const Histogram& histogram) {
    std::string buckets = "[";
    for (std::size_t bucket = 0; bucket < histogram.buckets.size(); ++bucket) {
        if (histogram.buckets[bucket] == 0) continue;
        add_item(buckets, object({{"from", to_string(Histogram::least_in(bucket))},
                                  {"count", to_string(histogram.buckets[bucket])}}));
    }
    return object({{"count", to_string(histogram.count)},
                   {"sum", to_string(histogram.sum)},
                   {"max", to_string(histogram.most)},
                   {"buckets", buckets + ']'}});
}

}  // namespace

std::string PerfReport::table() const {
    std::string text =
        "dapple[" + to_string(::getpid()) + "] [" + host_and_rank().data() + "] perf: ";
    if (ia_name) {
        text += "IA " + quoted_text(*ia_name) +
                (closed ? ", closed after " : ", still open after ") +
                time_text(nanoseconds(Clock::now() - opened)) + '\n';
    } else {
        text += "calls on no open IA\n";
    }

    text += row({"call", "count", "failed", "missed", "mean", "longest"});
    for (const auto& [id, tally] : calls) {
        text += row({prefix_of(id) + std::string(name_of(id)), to_string(tally.nanoseconds.count),
                     to_string(tally.failed), to_string(tally.missed), mean_time(tally.nanoseconds),
                     longest_time(tally.nanoseconds)});
    }
    if (!operations.empty()) {
        text += '\n' + row({"operation", "posted", "completed", "failed", "bytes", "mean"});
    }
    for (const auto& [operation, tally] : operations) {
        text += row({std::string(name_of(operation)), to_string(tally.posted),
                     to_string(tally.nanoseconds.count), to_string(tally.failed),
                     to_string(tally.bytes.sum), mean_time(tally.nanoseconds)});
    }
    for (const auto& [operation, tally] : operations) {
        text += bars(std::string(name_of(operation)) + " size", tally.bytes, size_text);
        text += bars(std::string(name_of(operation)) + " latency", tally.nanoseconds, time_text);
    }
    if (!evds.empty()) text += '\n' + row({"EVD", "length", "events", "most held"});
    for (const EvdTally& evd : evds) {
        text += row({evd.name, to_string(evd.length), to_string(evd.events),
                     (evd.fill_is_exact ? "" : ">=") + to_string(evd.highest_fill)});
    }
    return text + '\n';
}

std::string PerfReport::json() const {
    std::string by_call = "{";
    for (const auto& [id, tally] : calls) {
        add_member(by_call, prefix_of(id) + std::string(name_of(id)),
                   object({{"count", to_string(tally.nanoseconds.count)},
                           {"failed", to_string(tally.failed)},
                           {"missed", to_string(tally.missed)},
                           {"latency_ns", json_of(tally.nanoseconds)}}));
    }
    std::string by_operation = "{";
    for (const auto& [operation, tally] : operations) {
        add_member(by_operation, name_of(operation),
                   object({{"posted", to_string(tally.posted)},
                           {"completed", to_string(tally.nanoseconds.count)},
                           {"failed", to_string(tally.failed)},
                           {"bytes", json_of(tally.bytes)},
                           {"latency_ns", json_of(tally.nanoseconds)}}));
    }
    std::string by_evd = "{";
    for (const EvdTally& evd : evds) {
        add_member(by_evd, evd.name,
                   object({{"length", to_string(evd.length)},
                           {"events", to_string(evd.events)},
                           {"highest_fill", to_string(evd.highest_fill)},
                           {"exact", truth(evd.fill_is_exact)}}));
    }
    const auto rank = job_rank();
    return object({{"pid", to_string(::getpid())},
                   {"host", json_string(host_name().data())},
                   {"rank", rank ? to_string(*rank) : "null"},
                   {"ia", ia_name ? json_string(*ia_name) : "null"},
                   {"closed", truth(closed)},
                   {"elapsed_ns", to_string(nanoseconds(Clock::now() - opened))},
                   {"calls", by_call + '}'},
                   {"operations", by_operation + '}'},
                   {"evds", by_evd + '}'}});
}

}  // namespace dapple::hooks
