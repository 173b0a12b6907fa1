#include <doctest/doctest.h>

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "adapter/queues/send_queue.h"

namespace dapple::queues {
namespace {

using Ending = std::pair<std::uint64_t, DAT_DTO_COMPLETION_STATUS>;
using Endings = std::vector<Ending>;

// The core alone: the test plays the transport.
class Completions final : adapter::CompletionObserver, public CompletionQueue {
public:
    explicit Completions(DomainPool& pool) : CompletionQueue(pool, this) {}

    std::size_t poll(adapter::PolledCompletion& out) noexcept override {
        return empty() ? 0 : take(out);
    }
    std::size_t pending() noexcept override { return size(); }
    void resize(std::size_t /*entries*/) override {}

    Endings take_all() {
        Endings all;
        for (adapter::PolledCompletion next{}; poll(next) != 0;)
            all.emplace_back(next.cookie, next.status);
        return all;
    }

    int notices = 0;

private:
    bool on_completion() noexcept override { return ++notices < 0; }
};

struct Wqe : adapter::Request {
    DAT_HANDLE owner;
};

struct Sender {
    void post(std::uint64_t cookie, std::uint8_t flags = 0) {
        REQUIRE_FALSE(requests->credits().are_spent());
        requests->post({.flags = flags, .cookie = cookie}, nullptr);
    }

    DomainPool pool;
    Completions completions{pool};
    std::optional<SendQueue<Wqe>> requests{std::in_place, completions, adapter::QueueShape{3, 1}};
};

TEST_CASE_FIXTURE(Sender, "a credit returns when a completion is taken, or a success is silent") {
    post(1);
    post(2, DAT_COMPLETION_SUPPRESS_FLAG);
    post(3);
    requests->finish_oldest();
    CHECK(requests->credits().are_spent());
    requests->finish_oldest();
    CHECK(requests->credits().used == 2);
    CHECK(completions.take_all() == Endings{{1, DAT_DTO_SUCCESS}});
    CHECK(requests->credits().used == 1);
}

TEST_CASE_FIXTURE(Sender, "all that follows a failure is flushed, suppressed or not") {
    post(1, DAT_COMPLETION_SUPPRESS_FLAG);
    post(2, DAT_COMPLETION_SUPPRESS_FLAG);
    post(3);
    requests->finish_oldest(DAT_DTO_ERR_REMOTE_ACCESS);
    requests->finish_oldest();
    requests->finish_oldest(DAT_DTO_ERR_TRANSPORT);
    CHECK(completions.take_all() == Endings{{1, DAT_DTO_ERR_REMOTE_ACCESS},
                                            {2, DAT_DTO_ERR_FLUSHED},
                                            {3, DAT_DTO_ERR_FLUSHED}});
}

TEST_CASE_FIXTURE(Sender, "an armed queue notifies once, and not of an unsignalled success") {
    post(1, DAT_COMPLETION_UNSIGNALLED_FLAG);
    post(2, DAT_COMPLETION_UNSIGNALLED_FLAG);
    post(3);
    completions.arm();
    requests->finish_oldest();
    CHECK(completions.notices == 0);
    requests->flush();
    CHECK(completions.notices == 1);
}

TEST_CASE_FIXTURE(Sender, "completions outlive their work queues, however many come and go") {
    Endings expected;
    for (std::uint64_t cookie = 0; cookie < 300; ++cookie) {
        post(cookie);
        expected.emplace_back(cookie, DAT_DTO_ERR_FLUSHED);
        if (cookie % 3 != 2) continue;
        requests->flush();
        requests.emplace(completions, adapter::QueueShape{3, 1});
    }
    CHECK(completions.take_all() == expected);
    CHECK(requests->credits().used == 0);
}

TEST_CASE_FIXTURE(Sender, "a full queue is waited on only for a silent success") {
    const std::lock_guard lock(completions.domain());
    int polls = 0;
    const auto wait = [&] {
        polls = 0;
        const auto poll = [&] {
            if (++polls == 3) requests->finish_oldest();
        };
        return requests->wait_for_credit(
            poll, [] { return true; }, [] {});
    };
    post(1, DAT_COMPLETION_SUPPRESS_FLAG);
    post(2);
    post(3);
    CHECK(wait());
    post(4);
    CHECK_FALSE(wait());
    CHECK(polls == 1);
}

}  // namespace
}  // namespace dapple::queues
