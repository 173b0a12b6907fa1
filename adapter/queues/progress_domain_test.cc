#include "adapter/queues/progress_domain.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <list>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

namespace dapple::queues {
namespace {

// Members, the ties among them, and a plain account of which those should join.
class Graph {
public:
    explicit Graph(std::size_t size) {
        while (members.size() < size) members.emplace_back(pool_);
    }

    // Makes or breaks one tie.
    void change(std::mt19937& dice, std::size_t most_ties) {
        if (!ties_.empty() && dice() % most_ties < ties_.size()) {
            ties_.erase(std::next(ties_.begin(), dice() % ties_.size()));
            return;
        }
        std::vector<std::size_t> chosen(1 + dice() % 3);
        DomainTie::Members tied{};
        for (std::size_t i = 0; i < chosen.size(); ++i) {
            chosen[i] = dice() % members.size();
            tied[2 * i] = &members[chosen[i]];
        }
        ties_.emplace_back(chosen, tied);
    }

    // The same number for members that ties lead between.
    std::vector<std::size_t> components() const {
        std::vector<std::size_t> labels(members.size());
        std::iota(labels.begin(), labels.end(), 0);
        for (const Tie& tie : ties_) {
            for (const std::size_t member : tie.chosen) {
                std::ranges::replace(labels, std::size_t{labels[member]},
                                     std::size_t{labels[tie.chosen.front()]});
            }
        }
        return labels;
    }

private:
    struct Tie {
        Tie(std::vector<std::size_t> indices, const DomainTie::Members& tied)
            : chosen(std::move(indices)), tie(tied) {}

        std::vector<std::size_t> chosen;
        DomainTie tie;
    };

    DomainPool pool_;

public:
    std::deque<DomainMember> members;

private:
    std::list<Tie> ties_;
};

TEST_CASE("members share a domain exactly when ties lead between them") {
    for (unsigned seed = 0; seed < 20; ++seed) {
        CAPTURE(seed);
        std::mt19937 dice(seed);
        Graph graph(10);
        for (int step = 0; step < 100; ++step) {
            graph.change(dice, 4 + seed);
            const std::vector<std::size_t> labels = graph.components();
            bool is_right = true;
            for (std::size_t one = 0; one < labels.size(); ++one) {
                for (std::size_t other = 0; other < one; ++other) {
                    is_right &= graph.members[one].shares_domain_with(graph.members[other]) ==
                                (labels[one] == labels[other]);
                }
            }
            REQUIRE(is_right);
        }
    }
}

TEST_CASE("two members that stay tied exclude each other while their domain joins and parts") {
    Graph graph(6);
    const DomainTie lasting({&graph.members[0], &graph.members[1]});
    std::atomic<bool> is_over = false;
    std::uint64_t shared_count = 0;
    const auto count_under = [&](DomainMember& member) {
        std::uint64_t own_count = 0;
        for (; !is_over; ++own_count) {
            if (const DomainMember::Shortcut shortcut(member); shortcut) {
                ++shared_count;
                continue;
            }
            if (own_count % 2 == 0 || !member.try_lock()) member.lock();
            ++shared_count;
            member.unlock();
        }
        return own_count;
    };
    auto one = std::async(std::launch::async, count_under, std::ref(graph.members[0]));
    auto other = std::async(std::launch::async, count_under, std::ref(graph.members[1]));

    std::mt19937 dice(1);
    for (int step = 0; step < 1000; ++step) {
        graph.change(dice, 4);
        if (step % 10 == 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    is_over = true;
    const std::uint64_t total = one.get() + other.get();
    CHECK(shared_count == total);
}

TEST_CASE("a try fails while another thread is inside, with the bias or without") {
    DomainPool pool;
    DomainMember member(pool);
    const auto another_gets_in = [&] {
        return std::async(std::launch::async,
                          [&] {
                              if (!member.try_lock_as_guest()) return false;
                              member.unlock();
                              return true;
                          })
            .get();
    };
    for (int turn = 0; turn < 8; ++turn) {  // enough to be given the bias
        member.lock();
        CHECK_FALSE(another_gets_in());
        member.unlock();
        CHECK(another_gets_in());
    }
}

TEST_CASE("a thread that takes the lock again and again lets a waiter in") {
    DomainPool pool;
    DomainMember member(pool);
    std::atomic<int> slices = 0;
    std::atomic<bool> is_over = false;
    std::thread copier([&] {
        for (; !is_over; ++slices) {
            const std::lock_guard lock(member);
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    });
    std::vector<int> waits;
    while (waits.size() < 21) {
        for (const int seen = slices; slices == seen;) std::this_thread::yield();
        const int before = slices;
        const std::lock_guard lock(member);
        waits.push_back(slices - before);
    }
    is_over = true;
    copier.join();
    // The median, since a waiter that is not running cannot go next.
    std::ranges::sort(waits);
    CHECK(waits[waits.size() / 2] <= 8);
}

}  // namespace
}  // namespace dapple::queues
