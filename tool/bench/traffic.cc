#include "tool/bench/traffic.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/cpu.h"
#include "tool/bench/payload.h"

namespace dapple::bench {
namespace {

// A send with no receive posted is fatal on some transports, so the receiver of a stream grants
// credit: one signal for each of this many parts of its queue.
constexpr std::uint32_t kCreditsPerQueue = 4;

// A bare spin keeps taking the cache line from the store that it awaits. A hypervisor traps a long
// run of pauses, which would slow a long wait.
constexpr unsigned kPausesOfASpin = 32;

std::uint64_t credit_size(const Job& job, std::uint32_t receive_depth) {
    if (job.pattern.await == Await::answer) return job.pattern.burst;  // the answer is the credit
    return std::max(1U, receive_depth / kCreditsPerQueue);
}

// The last byte of a message that is watched for, which announces it. It is never zero, and its
// period is odd, so it differs from what the slot held before.
std::byte marker(std::uint64_t message) { return static_cast<std::byte>(1 + message % 255); }

}  // namespace

Traffic::Traffic(Link& link, const Control& control, const Job& job)
    : link_(link),
      control_(control),
      job_(job),
      ball_(job.is_ping_pong() ? std::max(job.pattern.burst, 1U) : 1),
      watches_memory_(job.operation == Operation::write || job.target == Target::spins) {}

Seconds Traffic::run(std::uint64_t iterations) {
    const std::uint64_t end = next_ + iterations * ball_;
    polling_ = {};
    control_.send(iterations);
    control_.meet();
    Seconds elapsed;
    if (job_.test == Test::latency) {
        laps_.start(iterations);
        job_.is_ping_pong() ? ping(end) : time_one_sided(end);
        elapsed = laps_.total();
    } else {
        elapsed = time_of([&] { stream(end); });
    }
    link_.await_requests();
    if (job_.times_its_polls()) polling_ = (polling_ + control_.receive<Seconds>()) / 2;
    next_ = end;
    return elapsed;
}

void Traffic::finish() const {
    control_.send(std::uint64_t{0});
    control_.meet();
}

void Traffic::follow() {
    while (const auto iterations = control_.receive<std::uint64_t>()) {
        const std::uint64_t end = next_ + iterations * ball_;
        control_.meet();
        if (job_.is_ping_pong()) {
            pong(end);
        } else if (job_.sends()) {
            sink_sends(end);
        } else {
            be_target(end);
        }
        link_.await_requests();
        if (job_.times_its_polls()) control_.send(std::exchange(polling_, {}));
        next_ = end;
    }
    control_.meet();
}

// ---- Ping-pong. The clock is read and receives are replaced while the ball is in the air. ----

[[gnu::always_inline]] inline void Traffic::serve_ball(std::uint64_t first, std::uint64_t end) {
    const bool spins = job_.target == Target::spins;
    if (spins && job_.pattern.spin_after == SpinAfter::post) poll_before_spin();
    link_.await_signalled();
    for (std::uint64_t message = first; message != first + ball_; ++message) {
        if (job_.check_payload != 0) fill_payload(link_.outbox(message), message);
        if (watches_memory_) link_.outbox(message).back() = marker(message);
        link_.post(job_.operation, message, message + 1 == end);
    }
    if (spins && job_.pattern.spin_after == SpinAfter::completion) poll_before_spin();
}

[[gnu::always_inline]] inline void Traffic::await_ball(std::uint64_t first) {
    for (std::uint64_t message = first; message != first + ball_; ++message) {
        std::span<std::byte> payload = link_.inbox(message);
        if (watches_memory_) {
            // Acquires the rest of the message, which is placed before its last byte.
            const std::atomic_ref last(payload.back());
            for (unsigned turn = 0; last.load(std::memory_order_acquire) != marker(message);
                 ++turn) {
                if (job_.target == Target::spins) {
                    if (turn < kPausesOfASpin) cpu_relax();
                    link_.idle();
                } else {
                    link_.poll();
                }
            }
            payload = payload.first(payload.size() - 1);
        } else {
            link_.await_receive();
        }
        if (job_.check_payload != 0) verify_payload(payload, message);
    }
    if (job_.sends()) used_receives_ = ball_;
}

[[gnu::always_inline]] inline void Traffic::replace_receives() {
    for (; used_receives_ != 0; --used_receives_) {
        if (watches_memory_) link_.await_receive();
        link_.post_receive();
    }
}

// All the calls of a side that spins, other than its posts.
void Traffic::poll_before_spin() {
    link_.await_signalled();
    replace_receives();
    if (job_.pattern.polls != 0) time_polls();
}

void Traffic::time_polls() {
    polling_ += time_of([&] {
        for (std::uint32_t i = 0; i < job_.pattern.polls; ++i) link_.poll();
    });
}

void Traffic::ping(std::uint64_t end) {
    const bool hesitates = job_.hesitates();
    for (std::uint64_t first = next_; first != end; first += ball_) {
        if (hesitates && first / ball_ % 2 != 0) time_polls();
        serve_ball(first, end);
        if (first != next_) laps_.lap();
        replace_receives();
        if (job_.pause_us != 0) ::usleep(job_.pause_us);
        await_ball(first);
    }
    laps_.lap();
    replace_receives();
}

void Traffic::pong(std::uint64_t end) {
    for (std::uint64_t first = next_; first != end; first += ball_) {
        await_ball(first);
        serve_ball(first, end);
        replace_receives();
    }
}

// ---- Bandwidth ----

void Traffic::stream(std::uint64_t end) {
    if (job_.sends()) {
        job_.pattern.burst != 0 ? burst_sends(end) : stream_sends(end);
    } else {
        job_.pattern.burst != 0 ? burst_one_sided(end) : stream_one_sided(end);
    }
}

// Posts one burst and takes its completions. Gives the message after it.
[[gnu::always_inline]] inline std::uint64_t Traffic::burst(std::uint64_t first, std::uint64_t end) {
    const std::uint64_t stop = std::min(end, first + job_.pattern.burst);
    for (std::uint64_t message = first; message != stop; ++message) {
        if (job_.check_payload != 0) prepare(message);
        link_.post(job_.operation, message, message + 1 == stop);
    }
    link_.await_requests();
    return stop;
}

// ---- Sends. A batch ends with the credit for the last, which has then arrived. ----

void Traffic::stream_sends(std::uint64_t end) {
    const std::uint32_t depth = link_.peer_receive_depth();
    const std::uint32_t others = link_.window() - 1;
    for (std::uint64_t message = next_, received = next_; received < end;) {
        for (const std::uint64_t stop = std::min(end, received + depth); message != stop;) {
            link_.await_requests(others);
            if (job_.check_payload != 0) prepare(message);
            link_.post(job_.operation, message, message + 1 == end);
            ++message;
        }
        take_signal();
        received += credit_size(job_, depth);
    }
}

void Traffic::burst_sends(std::uint64_t end) {
    const std::uint32_t depth = link_.peer_receive_depth();
    // The messages that may still lack their credit when a burst begins.
    const std::uint32_t ahead =
        job_.pattern.await == Await::answer ? 0 : depth - job_.pattern.burst;
    for (std::uint64_t message = next_, received = next_; received < end;) {
        while (message != end && message <= received + ahead) message = burst(message, end);
        take_signal();
        received += credit_size(job_, depth);
    }
}

void Traffic::sink_sends(std::uint64_t end) {
    const std::uint64_t credit = credit_size(job_, link_.receive_depth());
    for (std::uint64_t message = next_; message != end; link_.signal()) {
        for (const std::uint64_t stop = std::min(end, message + credit); message != stop;) {
            link_.await_receive();
            if (job_.check_payload != 0) verify_payload(link_.inbox(message), message);
            link_.post_receive();
            ++message;
        }
    }
}

// ---- One-sided operations. A batch ends with a signal each way, so all of it has arrived. ----

void Traffic::time_one_sided(std::uint64_t end) {
    for (std::uint64_t message = next_; message != end; ++message) {
        if (job_.check_payload != 0) prepare(message);
        link_.post(job_.operation, message);
        link_.await_requests();
        laps_.lap();
    }
    release_target(end);
}

void Traffic::stream_one_sided(std::uint64_t end) {
    const std::uint32_t others = link_.window() - 1;
    for (std::uint64_t message = next_; message != end; ++message) {
        link_.await_requests(others);
        if (job_.check_payload != 0) prepare(message);
        link_.post(job_.operation, message, message + 1 == end);
    }
    release_target(end);
}

void Traffic::burst_one_sided(std::uint64_t end) {
    for (std::uint64_t message = next_; message != end;) message = burst(message, end);
    release_target(end);
}

void Traffic::release_target(std::uint64_t end) {
    link_.await_requests();
    if (job_.check_payload != 0) verify_fetches(end);
    link_.signal();
    if (job_.target == Target::sleeps) control_.send(char{});
    take_signal();
}

void Traffic::be_target(std::uint64_t end) {
    if (job_.target == Target::sleeps) control_.receive<char>();
    take_signal();
    if (job_.check_payload != 0 && job_.operation == Operation::write) {
        // Only the last writes can be checked: the target never learns of the others.
        const std::uint64_t kept = std::min<std::uint64_t>(end, link_.window());
        for (std::uint64_t message = end - kept; message != end; ++message) {
            verify_payload(link_.inbox(message), message);
        }
    }
    link_.signal();
}

void Traffic::take_signal() {
    link_.await_receive();
    link_.post_receive();
}

// ---- Checking ----

// Makes a message's slot ready. The message that is a whole window older has completed.
void Traffic::prepare(std::uint64_t message) {
    if (job_.pushes()) return fill_payload(link_.outbox(message), message);
    if (message >= link_.window()) verify_fetches(message - link_.window() + 1);
    std::ranges::fill(link_.inbox(message), std::byte{0xFF});
}

void Traffic::verify_fetches(std::uint64_t end) {
    for (; verified_ < end; ++verified_) {
        const std::span<const std::byte> result = link_.inbox(verified_);
        if (job_.operation == Operation::read) verify_payload(result, verified_ % link_.slots());
        if (job_.is_atomic()) verify_atomic_result(result, verified_);
    }
}

}  // namespace dapple::bench
