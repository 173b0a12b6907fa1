// Threads are stopped at each of their accesses to the ring, while others carry on.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <random>
#include <vector>

#include "ring_buffer/ring.h"
#include "ring_buffer/stepper.h"
#include "ring_buffer/test_item.h"

namespace dapple::ring_buffer {
namespace {

using SteppedCursor = BiasedCursor<SteppedAtomic>;

// Far more steps than any work here needs, so a thread that uses them up is waiting for another.
constexpr std::uint64_t kPlenty = 5'000'000;

void finish(Stepper& thread, std::function<void()> work) {
    REQUIRE_MESSAGE(thread.start(std::move(work), kPlenty), "a thread is held up");
}

// A ring, and a record of what went into it and came out.
class Trial {
public:
    explicit Trial(std::size_t capacity) : ring_(capacity), next_capacity_(capacity) {}

    // Leaves the ring empty, and gives the caller both ends' bias if there are enough items.
    void run_alone(std::size_t items) {
        for (Item item{}; items > 0; --items) {
            ring_.push(item);
            ring_.pop(item);
        }
    }

    bool push() {
        const std::size_t serial = records_.size();
        records_.push_back({.push_began = ++clock_});
        const bool pushed = ring_.push(Item::make(0, serial));
        if (pushed) records_[serial].push_ended = ++clock_;
        return pushed;
    }

    bool pop() {
        const std::uint64_t began = ++clock_;
        Item item{};
        if (!ring_.pop(item)) return false;
        if (!item.intact() || item.serial >= records_.size()) {
            ++torn_;
            return true;
        }
        Record& record = records_[item.serial];
        ++record.pops;
        record.pop_began = began;
        record.pop_ended = ++clock_;
        return true;
    }

    void resize(std::size_t capacity) {
        next_capacity_ = capacity;
        ring_.resize(capacity);
        next_capacity_ = ring_.capacity();
    }

    // Wherever threads are stopped, size() is exact, and so is the capacity outside a resize.
    void drain_and_fill() {
        const std::size_t size = ring_.size();
        CHECK(drain() == size);
        std::size_t pushed = 0;
        while (push()) ++pushed;
        CHECK(pushed >= std::min(ring_.capacity(), next_capacity_));
        CHECK(pushed <= std::max(ring_.capacity(), next_capacity_));
        CHECK(ring_.size() == pushed);
    }

    std::size_t drain() {
        std::size_t popped = 0;
        while (pop()) ++popped;
        return popped;
    }

    // Once nobody is stopped.
    void judge() {
        drain_and_fill();
        drain();
        CHECK(torn_ == 0);
        CHECK(std::ranges::all_of(records_, [](const Record& record) {
            return record.pops == (record.push_ended != 0 ? 1 : 0);
        }));
        CHECK(in_order());
    }

private:
    struct Record {
        std::uint64_t push_began = 0;
        std::uint64_t push_ended = 0;  // 0 if the ring was full
        std::uint64_t pop_began = 0;
        std::uint64_t pop_ended = 0;
        unsigned pops = 0;
    };

    // If one push ended before another began, the other's pop did not end before its own began.
    bool in_order() const {
        std::vector<Record> ended = records_;
        std::erase_if(ended, [](const Record& record) { return record.pops == 0; });
        const std::vector<Record> begun = ended;
        std::ranges::sort(ended, {}, &Record::push_ended);
        std::uint64_t latest_pop = 0;
        auto earlier = ended.begin();
        for (const Record& record : begun) {
            for (; earlier != ended.end() && earlier->push_ended < record.push_began; ++earlier) {
                latest_pop = std::max(latest_pop, earlier->pop_began);
            }
            if (record.pop_ended < latest_pop) return false;
        }
        return true;
    }

    Ring<Item, SteppedAtomic> ring_;
    std::size_t next_capacity_;
    std::vector<Record> records_;
    std::uint64_t clock_ = 0;
    unsigned torn_ = 0;
};

enum class Bias : std::uint8_t { nobody, about_to_be_given, stopped_thread, other_thread };

// Stops `work` before each of its steps in turn. Another thread does `meanwhile`, and then the
// stopped one goes on.
void stop_at_every_step(void (*work)(Trial&), void (*meanwhile)(Trial&)) {
    Stepper stopped;
    Stepper other;
    const auto run = [&](Bias bias, std::size_t capacity, std::size_t queued, unsigned steps) {
        INFO("bias ", bias, ", ", queued, " of ", capacity, " queued, stopped at ", steps);
        Trial trial(capacity);
        finish(bias == Bias::other_thread ? other : stopped, [&] {
            if (bias == Bias::about_to_be_given) {
                trial.run_alone(SteppedCursor::kShortestRun);
            } else if (bias != Bias::nobody) {
                trial.run_alone(SteppedCursor::kShortestRun + 2);
            }
            for (std::size_t i = 0; i < queued; ++i) trial.push();
        });
        const bool done = stopped.start([&] { work(trial); }, steps);
        CHECK_MESSAGE(other.start([&] { meanwhile(trial); }, kPlenty), "a thread is held up");
        stopped.resume(Stepper::kToTheEnd);
        other.resume(Stepper::kToTheEnd);
        trial.judge();
        return done;
    };
    for (const Bias bias :
         {Bias::nobody, Bias::about_to_be_given, Bias::stopped_thread, Bias::other_thread}) {
        for (const auto& [capacity, queued] : {std::pair{1, 0}, {1, 1}, {64, 3}}) {
            unsigned steps = 0;
            while (!run(bias, capacity, queued, steps)) ++steps;
            CHECK(steps > 3);
        }
    }
}

void push_one(Trial& trial) { trial.push(); }
void pop_one(Trial& trial) { trial.pop(); }

// This leaves the ring full, so that a late write to any cell would show.
void go_round(Trial& trial) {
    for (int lap = 0; lap < 3; ++lap) trial.drain_and_fill();
}

// The first buffer is drained, could be discarded, and is used again.
void leave_and_return(Trial& trial) {
    for (const std::size_t capacity : {65, 129, 64}) {
        trial.resize(capacity);
        trial.drain_and_fill();
        trial.drain();
    }
    trial.drain_and_fill();
}

// The same, but the first buffer stays out of use.
void leave(Trial& trial) {
    trial.resize(65);
    trial.push();
    trial.drain();
    trial.resize(129);
}

TEST_CASE("a producer stopped at any step holds up nobody") {
    for (const auto meanwhile : {push_one, go_round, leave, leave_and_return}) {
        stop_at_every_step(push_one, meanwhile);
    }
}

TEST_CASE("a consumer stopped at any step holds up nobody") {
    for (const auto meanwhile : {pop_one, go_round, leave_and_return}) {
        stop_at_every_step(pop_one, meanwhile);
    }
}

TEST_CASE("a resize stopped at any step holds up nobody") {
    stop_at_every_step([](Trial& trial) { trial.resize(65); }, go_round);
    stop_at_every_step([](Trial& trial) { trial.resize(3); }, go_round);
}

TEST_CASE("least_size() counts none of the items that pass while it is stopped") {
    Stepper counter;
    Stepper other;
    bool done = false;
    for (unsigned steps = 0; !done; ++steps) {
        Ring<Item, SteppedAtomic> ring(64);
        std::size_t count = 0;
        finish(other, [&] { ring.push({}); });
        done = counter.start([&] { count = ring.least_size(); }, steps);
        finish(other, [&] {
            Item item{};
            for (int i = 0; i < 100; ++i) CHECK((ring.pop(item) && ring.push(item)));
        });
        counter.resume(Stepper::kToTheEnd);
        CHECK(count <= 1);
        if (done) CHECK(count == 1);
    }
}

// Where a producer has made its claim after `earlier` items, and has yet to write the last word.
unsigned steps_before_last_word(std::size_t earlier) {
    Trial trial(64);
    trial.run_alone(earlier);
    Stepper thread;
    unsigned steps = 1;
    for (thread.start([&] { trial.push(); }, 1); !thread.done(); thread.resume(1)) ++steps;
    return steps - 4;  // the write, a look at the stamp, the exchange, and `closed_at_`
}

TEST_CASE("a producer stopped at any step of overtaking holds up nobody") {
    Stepper first;
    Stepper second;
    Stepper other;
    const unsigned before_last_word = steps_before_last_word(0);
    for (const auto meanwhile : {push_one, go_round, leave, leave_and_return}) {
        for (const bool first_goes_on : {false, true}) {
            bool done = false;
            for (unsigned steps = 0; !done; ++steps) {
                INFO("stopped at ", steps, ", the first going on: ", first_goes_on);
                Trial trial(64);
                first.start([&] { trial.push(); }, before_last_word);
                done = second.start([&] { trial.push(); }, steps);
                if (first_goes_on) CHECK(first.resume(kPlenty));
                CHECK(other.start([&] { meanwhile(trial); }, kPlenty));
                for (Stepper* thread : {&second, &first, &other})
                    thread->resume(Stepper::kToTheEnd);
                trial.judge();
            }
        }
    }
}

TEST_CASE("a thread with the bias keeps out of a late producer's cell") {
    constexpr std::size_t kEarlier = 30;  // the first cell of a lap is never reached by shortcut
    Trial trial(256);
    trial.run_alone(kEarlier);
    Stepper late;
    late.start([&] { trial.push(); }, steps_before_last_word(kEarlier));
    Stepper other;
    CHECK(other.start(
        [&] { trial.run_alone(2 * SteppedCursor::kShortestRun + 9), go_round(trial); }, kPlenty));
    late.resume(Stepper::kToTheEnd);
    other.resume(Stepper::kToTheEnd);
    trial.judge();
}

TEST_CASE("many producers can be stopped at once, wherever they are") {
    std::deque<Stepper> stopped(100);
    Stepper other;
    Trial trial(2);
    unsigned steps = 0;
    for (Stepper& thread : stopped) {
        thread.start([&] { trial.push(); }, steps++ % 40);
        CHECK(other.start([&] { trial.drain_and_fill(), trial.drain(); }, kPlenty));
    }
    for (Stepper& thread : stopped) thread.resume(Stepper::kToTheEnd);
    other.resume(Stepper::kToTheEnd);
    trial.judge();
}

void run_schedule(unsigned seed, std::array<Stepper, 6>& threads, Stepper& other) {
    constexpr std::array<std::size_t, 6> kCapacities{1, 2, 5, 64, 65, 129};
    std::mt19937 random(seed);
    const auto any_capacity = [&] { return kCapacities[random() % kCapacities.size()]; };
    Trial trial(any_capacity());
    // The bias is given just before the schedule starts, or just after.
    finish(threads[seed % threads.size()],
           [&] { trial.run_alone(SteppedCursor::kShortestRun - 2 + random() % 8); });

    const auto act = [&](std::size_t thread) {
        if (thread == 0 && random() % 2 == 0) return trial.resize(any_capacity());
        for (auto calls = 1 + random() % 4; calls > 0; --calls) {
            random() % 2 == 0 ? trial.push() : trial.pop();
        }
    };
    for (int turn = 0; turn < 150; ++turn) {
        const std::size_t index = (turn == 0 ? seed : random()) % threads.size();
        const unsigned steps = 1 + random() % (1U << random() % 10);
        Stepper& thread = threads[index];
        thread.done() ? thread.start([&, index] { act(index); }, steps) : thread.resume(steps);
        if (random() % 40 != 0) continue;
        CHECK(other.start([&] { trial.drain_and_fill(), trial.drain(); }, kPlenty));
        if (!other.done()) break;
    }
    for (Stepper& thread : threads) thread.resume(Stepper::kToTheEnd);
    other.resume(Stepper::kToTheEnd);
    trial.judge();
}

TEST_CASE("seeded schedules of six threads lose, double and reorder nothing") {
    std::array<Stepper, 6> threads;
    Stepper other;
    for (unsigned seed = 1; seed <= 100; ++seed) {
        CAPTURE(seed);
        run_schedule(seed, threads, other);
    }
}

TEST_CASE("a cursor counts every change while its bias comes and goes under a stopped thread") {
    Stepper stopped;
    Stepper holder;
    for (const bool holder_is_stopped : {false, true}) {
        bool done = false;
        for (unsigned steps = 0; !done; ++steps) {
            INFO("stopped at ", steps, ", with the bias: ", holder_is_stopped);
            SteppedCursor cursor(Cursor(0, 0));
            std::uint64_t changes = 0;
            const auto advance = [&](std::uint64_t count) {
                for (changes += count; count > 0;) {
                    const SteppedCursor::Snapshot seen = cursor.snapshot();
                    if (cursor.try_replace(seen, seen.cursor.next())) --count;
                }
            };
            finish(holder_is_stopped ? stopped : holder,
                   [&] { advance(SteppedCursor::kShortestRun + 2); });
            done = stopped.start([&] { advance(1); }, steps);
            // Long enough to get the bias again.
            CHECK(holder.start([&] { advance(5 * SteppedCursor::kShortestRun); }, kPlenty));
            stopped.resume(Stepper::kToTheEnd);
            holder.resume(Stepper::kToTheEnd);
            CHECK(cursor.load().number() == changes);
        }
    }
}

TEST_CASE("a look at a cursor never sees a change that came too late to count") {
    Stepper reader;
    Stepper other;
    bool done = false;
    for (unsigned steps = 0; !done; ++steps) {
        CAPTURE(steps);
        SteppedCursor cursor(Cursor(0, 0));
        SteppedCursor::Snapshot seen = cursor.snapshot();
        for (; seen.cursor.number() < 2 * SteppedCursor::kShortestRun; seen = cursor.snapshot()) {
            cursor.try_replace(seen, seen.cursor.next());
        }
        std::uint64_t loaded = 0;
        done = reader.start([&] { loaded = cursor.load().word; }, steps);
        finish(other, [&] { cursor.snapshot(); });
        const bool changed = cursor.try_replace(seen, seen.cursor.next());
        CHECK(changed == !can_fence_other_threads());
        reader.resume(Stepper::kToTheEnd);
        CHECK((changed || loaded == seen.cursor.word));
    }
}

}  // namespace
}  // namespace dapple::ring_buffer
