#include "tool/bench/traffic.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "tool/bench/payload.h"

namespace dapple::bench {
namespace {

// A send with no receive posted is fatal on some transports, so the receiver of a stream grants
// credit: one signal for each of this many parts of its queue.
constexpr std::uint32_t kCreditsPerQueue = 4;

std::uint64_t credit_size(std::uint32_t receive_depth) {
    return std::max(1U, receive_depth / kCreditsPerQueue);
}

// The last byte of a write in a ping-pong, which announces it. It is never zero, and its period is
// odd, so it differs from what the slot held before.
std::byte marker(std::uint64_t message) { return static_cast<std::byte>(1 + message % 255); }

}  // namespace

Traffic::Traffic(Link& link, const Control& control, const Job& job)
    : link_(link), control_(control), job_(job) {
    // What reads will find.
    for (std::uint32_t slot = 0; slot < link.slots(); ++slot) fill_payload(link.outbox(slot), slot);
}

Seconds Traffic::run(std::uint64_t messages) {
    const std::uint64_t end = next_ + messages;
    control_.send(messages);
    control_.meet();
    Seconds elapsed;
    if (job_.test == Test::latency) {
        laps_.start(messages);
        job_.is_ping_pong() ? ping(end) : time_one_sided(end);
        elapsed = laps_.total();
    } else {
        elapsed = time_of(
            [&] { job_.operation == Operation::send ? stream_sends(end) : stream_one_sided(end); });
    }
    link_.await_requests();
    next_ = end;
    return elapsed;
}

void Traffic::finish() const {
    control_.send(std::uint64_t{0});
    control_.meet();
}

void Traffic::follow() {
    while (const auto messages = control_.receive<std::uint64_t>()) {
        const std::uint64_t end = next_ + messages;
        control_.meet();
        if (job_.is_ping_pong()) {
            pong(end);
        } else if (job_.operation == Operation::send) {
            sink_sends(end);
        } else {
            be_target(end);
        }
        link_.await_requests();
        next_ = end;
    }
    control_.meet();
}

// ---- Ping-pong. The clock is read and receives are replaced while the ball is in the air. ----

[[gnu::always_inline]] inline void Traffic::serve_ball(std::uint64_t message) {
    link_.await_requests();
    if (job_.check_payload != 0) fill_payload(link_.outbox(message), message);
    if (job_.operation == Operation::write) link_.outbox(message).back() = marker(message);
    link_.post(job_.operation, message);
}

[[gnu::always_inline]] inline void Traffic::await_ball(std::uint64_t message) {
    std::span<std::byte> payload = link_.inbox(message);
    if (job_.operation == Operation::send) {
        link_.await_receive();
    } else {
        const std::atomic_ref last(payload.back());
        while (last.load(std::memory_order_acquire) != marker(message)) {
            job_.target == Target::polls ? link_.poll() : link_.idle();
        }
        payload = payload.first(payload.size() - 1);
    }
    if (job_.check_payload != 0) verify_payload(payload, message);
}

void Traffic::ping(std::uint64_t end) {
    const bool uses_receives = job_.operation == Operation::send;
    const auto close_lap = [&] {
        laps_.lap();
        if (uses_receives) link_.post_receive();
    };
    for (std::uint64_t message = next_; message != end; ++message) {
        serve_ball(message);
        if (message != next_) close_lap();
        if (job_.pause_us != 0) ::usleep(job_.pause_us);
        await_ball(message);
    }
    close_lap();
}

void Traffic::pong(std::uint64_t end) {
    for (std::uint64_t message = next_; message != end; ++message) {
        await_ball(message);
        serve_ball(message);
        if (job_.operation == Operation::send) link_.post_receive();
    }
}

// ---- A stream of sends. It ends with the credit for the last, which has then arrived. ----

void Traffic::stream_sends(std::uint64_t end) {
    const std::uint32_t depth = link_.peer_receive_depth();
    const std::uint32_t others = link_.window() - 1;
    for (std::uint64_t message = next_, received = next_; received < end;) {
        for (const std::uint64_t stop = std::min(end, received + depth); message != stop;) {
            link_.await_requests(others);
            if (job_.check_payload != 0) prepare(message);
            link_.post(Operation::send, message++);
        }
        take_signal();
        received += credit_size(depth);
    }
}

void Traffic::sink_sends(std::uint64_t end) {
    const std::uint64_t credit = credit_size(link_.receive_depth());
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
        link_.post(job_.operation, message);
    }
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
    if (job_.operation <= Operation::write) return fill_payload(link_.outbox(message), message);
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
