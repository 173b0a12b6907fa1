#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "adapter/queues.h"
#include "base/biased_mutex.h"
#include "base/fifo.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/device/errand.h"

namespace dapple::verbs {

// A work queue, as its completion queue sees it.
class Source {
public:
    // Called under the completion queue's mutex.
    virtual void complete(const ibv_wc& done) noexcept = 0;

protected:
    ~Source() = default;
};

// Every wr_id is the address of one of these, at the start of its work queue's record.
struct Ticket {
    Source* source;

    std::uint64_t id() noexcept { return reinterpret_cast<std::uintptr_t>(this); }
    static Ticket& of(const ibv_wc& done) noexcept {
        return *reinterpret_cast<Ticket*>(done.wr_id);
    }
};

// Counts the places in a work queue that have become free. Written under the completion queue's
// mutex, so with no locked instruction, and read by posting threads without it.
class Vacancies {
public:
    // Release pairs with the acquire in total(): the old record is read before it is overwritten.
    void add() noexcept {
        total_.store(total_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }
    std::uint32_t total() const noexcept { return total_.load(std::memory_order_acquire); }

    bool is_orphan = false;  // its work queue is gone

private:
    std::atomic<std::uint32_t> total_ = 0;
};

// Which completions make a hardware queue notify. A completion does not say whether its message was
// solicited, so receives that are quiet unless solicited need a hardware queue of their own.
enum class Wakes : bool { always, if_solicited };

// Any number of hardware queues, the lanes, in front of one backlog in software. The backlog also
// takes the completions that software makes, and has room for all that the attached queues can
// hold.
//
// Lock order: the reactor's mutex, a send or receive queue's, this one's, a shared queue's.
class CompletionQueue final : public adapter::CompletionQueue, NotificationTarget {
public:
    class Attachment;

    CompletionQueue(Device& device, std::size_t entries, adapter::CompletionObserver* observer);
    ~CompletionQueue() override;

    std::size_t poll(adapter::Completion& out) noexcept override;
    std::size_t pending() noexcept override;
    void arm() noexcept override;
    void reserve_markers(std::size_t count) override;
    void append_marker() noexcept override;
    void resize(std::size_t entries) override;

private:
    struct Entry {
        adapter::Completion completion;
        Vacancies* vacancies;  // gains one when this is taken
    };

    struct Lane {
        std::shared_ptr<ibv_cq> hardware;
        Wakes wakes;
        std::size_t committed = 0;  // entries that attached queues may fill
        bool will_notify = false;   // guarded by the reactor's mutex
    };

    void reap() noexcept;
    std::size_t take(adapter::Completion& out) noexcept;
    std::size_t poll_lanes(adapter::Completion& out) noexcept;

    void on_notification(const ibv_cq& queue) noexcept override;
    void request_notifications() noexcept;
    void announce() noexcept;
    void patrol() noexcept;
    void look_in() noexcept;

    void release_orphans() noexcept;
    void reserve_backlog(std::size_t more);
    std::size_t lane_with_room(Wakes wakes, std::size_t entries);
    std::size_t lane_size(std::size_t entries) const noexcept;

    // What the data path touches. Changed under `mutex_`; `lanes_` and `armed_` also need the
    // reactor's, so either is enough to read them.
    BiasedMutex mutex_;
    Fifo<Entry> backlog_;
    std::vector<Lane> lanes_;
    bool armed_ = false;
    bool loud_ = false;  // whether a completion that is not quiet has come since arm()

    Device& device_;
    adapter::CompletionObserver* observer_;  // null if it is never armed
    std::size_t nominal_entries_;
    std::size_t promised_ = 0;  // backlog room held for the attached queues
    std::size_t marker_room_ = 0;
    Vacancies unclaimed_;  // for markers, and the completions of queues that are gone
    std::list<Vacancies> orphans_;
    Errand announcement_;
    Timer patrol_;
};

// A work queue's claim to room in a completion queue, and its way in.
class CompletionQueue::Attachment : dapple::NonMovable {
public:
    Attachment(CompletionQueue& queue, std::size_t depth);
    ~Attachment();

    // Holds backlog room for at least `depth` completions. A failure changes nothing.
    void deepen(std::size_t depth);

    // The hardware queue to report to, which then has room for `entries` more. Only the first call
    // chooses, so an object that never connects costs the device nothing.
    const std::shared_ptr<ibv_cq>& lane(Wakes wakes, std::size_t entries);

    BiasedMutex& mutex() const noexcept { return queue_.mutex_; }
    std::size_t pending() const noexcept { return queue_.pending(); }
    Vacancies& vacancies() const noexcept { return *vacancies_; }

    // The next two need mutex(). Queues a completion, for the caller to fill.
    adapter::Completion& push(bool quiet) const noexcept {
        queue_.loud_ |= !quiet;
        Entry& entry = queue_.backlog_.push();
        entry.vacancies = vacancies_;
        return entry.completion;
    }

    // Follows completions that software made, since no hardware queue notifies of those.
    void notify() const noexcept {
        if (queue_.armed_ && queue_.loud_) queue_.announcement_.raise();
    }

private:
    CompletionQueue& queue_;
    std::list<Vacancies> node_{1};  // in a list, so that it can be handed over without failing
    Vacancies* vacancies_ = &node_.front();
    std::size_t depth_ = 0;
    std::size_t lane_index_ = 0;
    std::size_t lane_entries_ = 0;
};

}  // namespace dapple::verbs
