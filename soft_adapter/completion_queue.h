#pragma once

#include <list>

#include "adapter/queues.h"
#include "base/fifo.h"
#include "soft_adapter/courtesy.h"
#include "soft_adapter/engine.h"

namespace dapple::soft {

// A work queue's room. Work counts from its post until its completion is taken or suppressed.
struct Quota {
    std::uint32_t used = 0;
    std::uint32_t limit = 0;

    bool is_full() const noexcept { return used >= limit; }
};

class CompletionQueue final : public adapter::CompletionQueue {
    // One reservation's completions. It outlives the reservation, as they do.
    struct Account {
        Quota* quota;
        std::uint32_t queued = 0;
    };

public:
    // Keeps room in a completion queue, or in none, for all that a quota allows.
    class Reservation : dapple::NonMovable {
    public:
        Reservation(adapter::CompletionQueue* queue, Quota& quota);
        ~Reservation();

        void grow_to(std::uint32_t limit);

        void push(const adapter::Completion& completion, bool quiet) noexcept {
            queue_->entries_.push() = {completion, account_};
            ++account_->queued;
            if (queue_->armed_ && !quiet) queue_->notify();
        }

    private:
        CompletionQueue* queue_;
        std::list<Account> node_;  // in a list, so that it can be handed over without failing
        Account* account_;
        std::uint32_t held_ = 0;
    };

    CompletionQueue(Engine& engine, adapter::CompletionObserver& observer) noexcept
        : mutex_(engine.mutex()), progress_(engine.progress()), observer_(observer) {}

    std::size_t poll(adapter::Completion& out) noexcept override;
    std::size_t pending() noexcept override;
    void arm() noexcept override { armed_ = true; }
    void reserve_markers(std::size_t count) override;
    void append_marker() noexcept override;
    void resize(std::size_t /*entries*/) override {}

private:
    struct Entry {
        adapter::Completion completion;
        Account* account;
    };

    std::size_t take(adapter::Completion& out) noexcept;
    std::size_t poll_transports(adapter::Completion& out) noexcept;
    void notify() noexcept;

    BiasedMutex& mutex_;
    Progress& progress_;
    adapter::CompletionObserver& observer_;
    Fifo<Entry> entries_;
    int takes_left_ = Progress::kPollsPerReview;  // until they count as polls
    std::size_t reserved_ = 0;
    std::size_t marker_room_ = 0;
    Quota unclaimed_;  // charged for markers, and for the completions of queues that are gone
    Account markers_{&unclaimed_};
    std::list<Account> orphans_;
    Courtesy courtesy_;
    bool armed_ = false;
};

}  // namespace dapple::soft
