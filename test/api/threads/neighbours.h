#pragma once

#include <atomic>
#include <functional>

#include "test/api/fixture.h"

namespace dapple::test {

// A connection from `near` to `far` with EVDs and memory of its own.
struct Connection {
    static constexpr std::size_t kBytes = 300 * kKiB;  // enough for a direct copy

    explicit Connection(Nodes& nodes);

    // Checked sends, writes and reads, short and long. It makes and frees no object.
    void expect_traffic(Where where = Where::current()) const;
    // A short wait on each of its DTO EVDs times out.
    void expect_time_outs(Where where = Where::current()) const;

    Endpoint client;
    Endpoint server;
    Region source;  // near's
    Region copy;    // near's
    Region sink;    // far's
};

// A thread that repeats a step until it is stopped, or the step fails. As in a Task, the step must
// not use the checks that throw.
class Repeater {
public:
    explicit Repeater(std::function<DAT_RETURN()> step);
    ~Repeater() { stopping_ = true; }

    // Until that many more steps have ended.
    void await_steps(unsigned count, Where where = Where::current()) const;
    void stop(Where where = Where::current());

private:
    std::atomic<bool> stopping_ = false;
    std::atomic<std::uint64_t> steps_ = 0;
    Task task_;
};

// Dequeues from an EVD that must be empty.
DAT_RETURN poll_empty(DAT_EVD_HANDLE evd);

// What a thread returns when it finds an event or a byte that is wrong.
inline constexpr DAT_RETURN kWrongResult = DAT_CLASS_ERROR | DAT_INTERNAL_ERROR;

}  // namespace dapple::test
