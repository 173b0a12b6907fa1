#include "ring_buffer/ring.h"

#include <doctest/doctest.h>

#include <array>
#include <deque>
#include <random>
#include <thread>
#include <vector>

#include "ring_buffer/test_item.h"

namespace dapple::ring_buffer {
namespace {

std::size_t random_capacity(std::mt19937& random) {
    return 1 + random() % (std::size_t{1} << random() % 12);
}

TEST_CASE("a ring holds exactly its capacity") {
    for (const std::size_t capacity : {1, 2, 63, 64, 65, 1000}) {
        Ring<Item> ring(capacity);
        std::size_t pushed = 0;
        while (ring.push(Item::make(0, pushed))) ++pushed;
        CHECK(pushed == capacity);
        CHECK(ring.size() == capacity);
        CHECK(ring.capacity() == capacity);
    }
}

bool is_even(const Item& item) { return item.serial % 2 == 0; }

// Enough for this thread to get the bias of both ends.
void run_alone(Ring<Item>& ring, std::uint32_t items = BiasedCursor<>::kShortestRun + 2) {
    for (Item item{}; items > 0; --items) REQUIRE((ring.push(item) && ring.pop(item)));
}

TEST_CASE("try_pop leaves an item that is not wanted at the front" *
          doctest::skip(!can_fence_other_threads())) {
    Ring<Item> ring(4);
    run_alone(ring);
    Item item{};
    CHECK_FALSE(ring.try_pop(item, is_even));
    for (const std::uint64_t serial : {0, 1, 2}) REQUIRE(ring.push(Item::make(0, serial)));
    CHECK((ring.try_pop(item, is_even) && item.serial == 0));
    CHECK_FALSE(ring.try_pop(item, is_even));
    CHECK((ring.pop(item) && item.serial == 1));
    CHECK(ring.size() == 1);
}

TEST_CASE("the bias goes to a thread that runs alone, and stays while others only look" *
          doctest::skip(!can_fence_other_threads())) {
    Ring<Item> ring(1000);
    Item item = Item::make(0, 0);
    CHECK_FALSE(ring.try_push(item));
    run_alone(ring);
    std::jthread([&] {
        CHECK_FALSE(ring.try_push(item));
        CHECK_FALSE(ring.pop(item));
        CHECK(ring.size() == 0);
    }).join();
    CHECK((ring.try_push(item) && ring.try_pop(item, is_even)));

    std::jthread([&] { CHECK((ring.push(item) && ring.pop(item))); }).join();
    CHECK_FALSE(ring.try_push(item));
    run_alone(ring);
    CHECK_FALSE(ring.try_push(item));  // the second run has to be longer
    run_alone(ring, 3 * BiasedCursor<>::kShortestRun);
    item = Item::make(0, 0);
    CHECK((ring.try_push(item) && ring.try_pop(item, is_even)));
}

TEST_CASE("a smaller capacity in the same buffer binds the thread with the bias") {
    for (const bool by_another : {false, true}) {
        Ring<Item> ring(1000);
        run_alone(ring);
        const auto shrink = [&] { CHECK(ring.resize(600)); };
        by_another ? std::jthread(shrink).join() : shrink();
        std::size_t pushed = 0;
        while (ring.push(Item::make(0, pushed))) ++pushed;
        CHECK(pushed == 600);
    }
}

TEST_CASE("a seeded walk of pushes, pops and resizes agrees with a deque") {
    for (unsigned seed = 1; seed <= 8; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        std::size_t capacity = random_capacity(random);
        Ring<Item> ring(capacity);
        std::deque<std::uint64_t> model;
        std::uint64_t serial = 0;
        for (int step = 0; step < 600; ++step) {
            for (auto pushes = random() % 100; pushes > 0; --pushes) {
                const bool fits = model.size() < capacity;
                REQUIRE(ring.push(Item::make(0, ++serial)) == fits);
                if (fits) model.push_back(serial);
            }
            const std::size_t wanted = random_capacity(random);
            REQUIRE(ring.resize(wanted) == (model.size() <= wanted));
            if (model.size() <= wanted) capacity = wanted;
            REQUIRE(ring.capacity() == capacity);

            for (auto pops = random() % 110; pops > 0; --pops) {
                Item item{};
                REQUIRE(ring.pop(item) == !model.empty());
                if (model.empty()) break;
                REQUIRE(item.serial == model.front());
                model.pop_front();
            }
            REQUIRE(ring.size() == model.size());
        }
    }
}

void run_concurrently(unsigned seed, unsigned producers, unsigned consumers) {
    constexpr std::uint64_t kEach = 30'000;
    Ring<Item> ring(8);
    std::atomic<std::uint64_t> remaining = producers * kEach;
    std::vector<std::vector<Item>> taken(consumers);
    std::size_t resizes = 0;
    {
        std::vector<std::jthread> threads;
        threads.reserve(producers + consumers);
        for (unsigned producer = 0; producer < producers; ++producer) {
            threads.emplace_back([&, producer] {
                for (std::uint64_t serial = 0; serial < kEach; ++serial) {
                    while (!ring.push(Item::make(producer, serial))) std::this_thread::yield();
                }
            });
        }
        for (auto& mine : taken) {
            threads.emplace_back([&ring, &remaining, &mine] {
                for (Item item{}; remaining > 0;) {
                    if (!ring.try_pop(item, is_even) && !ring.pop(item)) {
                        std::this_thread::yield();
                        continue;
                    }
                    mine.push_back(item);
                    --remaining;
                }
            });
        }
        for (std::mt19937 random(seed); remaining > 0; std::this_thread::yield()) {
            resizes += ring.resize(random_capacity(random)) ? 1 : 0;
        }
    }

    std::vector<unsigned> seen(producers * kEach);
    std::size_t out_of_order = 0;
    for (const auto& mine : taken) {
        std::vector<std::uint64_t> next(producers);
        for (const Item& item : mine) {
            if (!item.intact()) FAIL("a torn item");
            out_of_order += item.serial < next[item.producer] ? 1 : 0;
            next[item.producer] = item.serial + 1;
            ++seen[item.producer * kEach + item.serial];
        }
    }
    CHECK(out_of_order == 0);
    CHECK(std::count(seen.begin(), seen.end(), 1) == producers * kEach);
    CHECK(ring.size() == 0);
    CHECK(resizes > 0);
}

TEST_CASE("resizing under producers and consumers loses, doubles and reorders nothing") {
    for (unsigned seed = 1; seed <= 6; ++seed) {
        CAPTURE(seed);
        run_concurrently(seed, 1 + seed % 3, 1 + seed / 3);
    }
}

TEST_CASE("a second thread may arrive at any moment of the first one's run") {
    for (int round = 0; round < 100; ++round) {
        Ring<Item> ring(100);
        run_alone(ring);
        // Each thread pops only after a push, so the ring is never empty or full for it.
        std::array<std::uint64_t, 2> balances{};
        std::atomic<unsigned> failures = 0;
        const auto push_and_pop = [&](std::uint64_t thread, std::uint64_t serial) {
            Item item = Item::make(thread, serial);
            balances[thread] += item.checksum;
            if (!ring.push(item) || !ring.pop(item) || !item.intact()) ++failures;
            balances[thread] -= item.checksum;
        };
        std::atomic<bool> done = false;
        std::jthread second([&] {
            for (std::uint64_t serial = 0; serial < 10; ++serial) push_and_pop(1, serial);
            done = true;
        });
        for (std::uint64_t serial = 0; !done; ++serial) push_and_pop(0, serial);
        second.join();
        REQUIRE(failures == 0);
        REQUIRE(balances[0] + balances[1] == 0);
        REQUIRE(ring.size() == 0);
    }
}

}  // namespace
}  // namespace dapple::ring_buffer
