// A thread that is stopped anywhere in dat_evd_post_se or dat_evd_dequeue, as by preemption or a
// debugger, holds up no other poster, dequeuer or waiter.

#include <ucontext.h>
#include <unistd.h>

#include <ctime>
#include <optional>
#include <random>

#include "test/api/threads/hold.h"
#include "test/api/threads/neighbours.h"

namespace dapple::test {
namespace {

// Who takes the events.
enum class Taker {
    newcomer,   // the stopped thread, which had the EVD to itself, and then the test's thread
    waiter,     // a third thread, in dat_evd_wait
    cno_waiter  // a third thread, in dat_cno_wait
};

// One EVD, with a victim that is stopped once and a bystander, the test's thread, that goes on.
// An event is its number, from 1, and whose it is.
class Trial {
public:
    // Runs on the victim's thread, and calls the step so that it is stopped there.
    using Stopper = std::function<void(const SignalHold&, const std::function<void()>& step)>;

    Trial(const Node& node, Taker taker, bool resizes, DAT_COUNT length)
        : taker_(taker),
          resizes_(resizes),
          length_(length),
          cno_(taker == Taker::cno_waiter ? node.cno() : DAT_HANDLE_NULL),
          evd_(node.evd(DAT_EVD_SOFTWARE_FLAG, length, cno_)) {}
    Trial(const Trial&) = delete;
    ~Trial() {
        dat_evd_free(evd_);
        if (cno_ != DAT_HANDLE_NULL) dat_cno_free(cno_);
    }

    void run(const Stopper& stopper) {
        SignalHold hold;
        std::optional<Task> waiter;
        if (taker_ != Taker::newcomer) waiter.emplace([this] { return wait_for_all(); });
        const Task victim([&] { return be_victim(hold, stopper); });
        REQUIRE(hold.await());

        // A few times round a short ring.
        bool got_through = true;
        for (int batch = 0; batch < 6 && got_through; ++batch) {
            if (resizes_ && batch % 2 == 1) ok(dat_evd_resize(evd_, length_ * (batch % 4)));
            for (int i = 0; i < 4; ++i) ok(post(kBystander));
            got_through = await_taken(kBystander);
        }
        const bool was_held_throughout = hold.release();
        ok(victim.result());
        const bool all_came = await_taken(kVictim);
        if (waiter) {
            ok(post_software(evd_, kLast));
            ok(waiter->result());
        }
        REQUIRE(got_through);
        REQUIRE(was_held_throughout);
        REQUIRE(all_came);
        REQUIRE_FALSE(is_wrong_);
        ok(poll_empty(evd_));
    }

private:
    using Poster = unsigned;
    using Latest = std::uintptr_t[2];  // that one thread has taken of each poster's

    static constexpr Poster kVictim = 0;
    static constexpr Poster kBystander = 1;
    static constexpr std::uintptr_t kLast = 0;
    static constexpr int kWarmUp = 2000;  // in case a ring has a path for its only user

    DAT_RETURN post(Poster poster) { return post_software(evd_, ++posted_[poster] * 2 + poster); }

    void note(const DAT_EVENT& event, Latest& latest) {
        const std::uintptr_t value = software_value(event);
        if (value / 2 <= latest[value % 2]) is_wrong_ = true;
        latest[value % 2] = value / 2;
        ++taken_[value % 2];
    }

    void dequeue(Latest& latest) {
        DAT_EVENT event{};
        if (dat_evd_dequeue(evd_, &event) == DAT_SUCCESS) note(event, latest);
    }

    DAT_RETURN be_victim(const SignalHold& hold, const Stopper& stopper) {
        Latest latest{};
        const std::function<void()> step = [&] {
            if (post(kVictim) != DAT_SUCCESS) is_wrong_ = true;
            if (taker_ == Taker::newcomer) dequeue(latest);
        };
        if (taker_ == Taker::newcomer) {
            for (int i = 0; i < kWarmUp; ++i) step();
        } else {
            pause_for(kMoment / 100);  // for the waiter to fall asleep
        }
        DAT_RETURN status = DAT_SUCCESS;
        if (resizes_) status = dat_evd_resize(evd_, 2 * length_);
        stopper(hold, step);
        return status;
    }

    DAT_RETURN wait_for_all() {
        for (Latest latest{};;) {
            DAT_EVENT event{};
            DAT_COUNT more = 0;
            DAT_RETURN status = taker_ == Taker::waiter
                                    ? dat_evd_wait(evd_, 2 * kPatience, 1, &event, &more)
                                    : dat_evd_dequeue(evd_, &event);
            if (status == DAT_QUEUE_EMPTY) {
                DAT_EVD_HANDLE triggered = DAT_HANDLE_NULL;
                status = dat_cno_wait(cno_, 2 * kPatience, &triggered);
                if (status == DAT_SUCCESS) continue;
            }
            if (status != DAT_SUCCESS || software_value(event) == kLast) return status;
            note(event, latest);
        }
    }

    // It gives up before the hold does, so that the failure names the events that did not come.
    bool await_taken(Poster poster) {
        const std::uint64_t end = now_us() + kPatience / 2;
        while (taken_[poster] < posted_[poster] && now_us() < end) {
            taker_ == Taker::newcomer ? dequeue(bystanders_latest_) : pause_for(1);
        }
        return taken_[poster] == posted_[poster];
    }

    const Taker taker_;
    const bool resizes_;
    const DAT_COUNT length_;
    DAT_CNO_HANDLE cno_;
    DAT_EVD_HANDLE evd_;
    std::uintptr_t posted_[2]{};  // each poster's own, until it has ended
    Latest bystanders_latest_{};
    // Sequentially consistent: none of this is hot.
    std::atomic<std::uintptr_t> taken_[2]{};
    std::atomic<bool> is_wrong_ = false;
};

void in_each_arrangement(Taker taker, const std::function<void(const Node&, bool resizes)>& body) {
    const Setting sleep_at_once("DAPPLE_SPIN_US", "0");
    const Node node;
    for (const bool resizes : {false, true}) {
        INFO("taker ", static_cast<int>(taker), ", resizes: ", resizes);
        body(node, resizes);
    }
}

void stop_at_random(Taker taker) {
    constexpr int kMostSteps = 2000;
    const Handling handling(SIGUSR1, [](int, siginfo_t*, void*) { SignalHold::enter(); });
    std::minstd_rand random;
    const auto stopper = [&](const SignalHold& hold, const std::function<void()>& step) {
        sigevent how{.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_THREAD_ID};
        how._sigev_un._tid = gettid();
        const itimerspec when{.it_value = {0, static_cast<long>(5000 + random() % 30'000)}};
        timer_t timer{};
        if (timer_create(CLOCK_MONOTONIC, &how, &timer) != 0) return;
        timer_settime(timer, 0, &when, nullptr);
        for (int steps = 0; steps < kMostSteps && !hold.was_entered(); ++steps) step();
        eventually([&] { return hold.was_entered(); });
        timer_delete(timer);
    };
    in_each_arrangement(taker, [&](const Node& node, bool resizes) {
        for (int trial = 0; trial < rounds(50); ++trial) {
            Trial(node, taker, resizes, kMostSteps + 100).run(stopper);
        }
    });
}

// A sanitizer's own instructions would be stepped through too, and they take its locks.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)

constexpr greg_t kTrapFlag = 0x100;
std::atomic<int> instructions_left = 0;

// With the trap flag set, this runs after each instruction.
void count_instruction(int /*signal*/, siginfo_t* /*information*/, void* context) {
    greg_t& flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
    if (--instructions_left > 0) {
        flags |= kTrapFlag;
    } else {
        flags &= ~kTrapFlag;
        SignalHold::enter();
    }
}

void stop_at_each_instruction(Taker taker) {
    constexpr int kMostInstructions = 1000;
    const Handling handling(SIGTRAP, count_instruction);
    in_each_arrangement(taker, [&](const Node& node, bool resizes) {
        // How long the call is depends on whether it finds the waiter asleep.
        int overshoots = 0;
        for (int count = 1; count <= kMostInstructions && overshoots < 10; ++count) {
            INFO("stopped after ", count, " instructions");
            const auto stopper = [&](const SignalHold&, const std::function<void()>& step) {
                instructions_left = count;
                tgkill(getpid(), gettid(), SIGTRAP);
                step();
                overshoots = instructions_left.exchange(0) > 0 ? overshoots + 1 : 0;
            };
            Trial(node, taker, resizes, 8).run(stopper);
        }
    });
}

#else

void stop_at_each_instruction(Taker /*taker*/) {}

#endif

void check_stops(Taker taker) {
    stop_at_random(taker);
    // This takes seconds, and every IA has the same EVDs, so once is enough.
    if (!device().emulated && !device().reaches_by_tcp) stop_at_each_instruction(taker);
}

TEST_CASE("stopped poster: a thread that arrives meanwhile posts and dequeues") {
    check_stops(Taker::newcomer);
}

TEST_CASE("stopped poster: another's events wake a thread in dat_evd_wait") {
    check_stops(Taker::waiter);
}

TEST_CASE("stopped poster: another's events wake a thread in dat_cno_wait") {
    check_stops(Taker::cno_waiter);
}

}  // namespace
}  // namespace dapple::test
