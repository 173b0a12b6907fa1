#include "soft_adapter/progress/scheduler.h"

#include <doctest/doctest.h>

#include <atomic>
#include <chrono>

namespace dapple::soft {
namespace {

TEST_CASE("a task is done while the program keeps its lease and helps nobody") {
    constexpr int kTasks = 10;
    Reactor reactor;
    Scheduler scheduler(reactor);
    PollGroup& group = scheduler.take_group();
    // The lease lapses whenever this thread is preempted, and that gets the task done too.
    std::atomic<int> done = 0;
    std::atomic<int> done_under_lease = 0;
    PollGroup::Task task(group, [&] {
        done_under_lease += scheduler.groups().is_attended() ? 1 : 0;
        ++done;
    });
    reactor.start();

    Scheduler::Pace pace = scheduler.new_pace();
    const Deadline end = Clock::now() + std::chrono::seconds(20);
    int raised = 0;
    while (done_under_lease < kTasks && Clock::now() < end) {
        scheduler.begin_poll(pace, Scheduler::kPollsPerReview);
        scheduler.end_poll(pace);
        if (done != raised || !scheduler.groups().is_attended()) continue;
        ++raised;
        task.raise();
    }
    reactor.stop();
    CHECK(done_under_lease.load() >= kTasks);
}

}  // namespace
}  // namespace dapple::soft
