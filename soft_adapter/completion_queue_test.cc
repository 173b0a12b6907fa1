#include "soft_adapter/completion_queue.h"

#include <doctest/doctest.h>

#include <deque>
#include <mutex>

namespace dapple::soft {
namespace {

// Links that always rely on being polled.
class BusyLinks final : public Poller {
public:
    BusyLinks(PollGroup& /*group*/, const std::function<void()>& on_poll) : on_poll_(on_poll) {}

    void poll() noexcept override { on_poll_(); }
    void review(Deadline /*now*/) noexcept override {}
    bool is_active() const noexcept override { return true; }

private:
    std::function<void()> on_poll_;
};

void keep_busy(PollGroup& group, const std::function<void()>& on_poll) {
    const std::lock_guard lock(group.domain());
    group.poller<BusyLinks>(Medium::shared_memory, on_poll);
    group.activate();
}

// A queue in which every poll of its group puts a completion.
struct FruitfulQueue {
    FruitfulQueue() {
        keep_busy(group, [this] {
            ++room.credits().used;
            room.push({}, false);
        });
    }

    Reactor reactor;
    Scheduler scheduler{reactor};
    CompletionQueue queue{scheduler, nullptr};
    PollGroup& group = CompletionQueue::group_for(queue, queue);
    queues::DomainTie tie{{&queue.domain(), &group.domain()}};
    CompletionQueue::Feed feed{queue, group};
    CompletionQueue::Reservation room{queue, 4};
};

TEST_CASE("polls that never come back empty help every other group, however many there are") {
    for (std::size_t others = 1; others <= 2 * Scheduler::kPollsPerReview; ++others) {
        CAPTURE(others);
        FruitfulQueue test;  // its service thread is not started
        std::deque<unsigned> turns(others);
        for (unsigned& count : turns) keep_busy(test.scheduler.take_group(), [&] { ++count; });

        const std::size_t polls = (others + 2) * Scheduler::kPollsPerReview;
        std::size_t found = 0;
        adapter::PolledCompletion completion{};
        for (std::size_t i = 0; i < polls; ++i) found += test.queue.poll(completion);
        REQUIRE(found == polls);
        REQUIRE(std::ranges::count(turns, 0U) == 0);
    }
}

}  // namespace
}  // namespace dapple::soft
