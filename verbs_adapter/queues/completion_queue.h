#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "adapter/queues/completion_queue.h"
#include "verbs_adapter/device/device.h"

namespace dapple::verbs {

// Which completions make a hardware CQ notify. A CQE does not say whether its message was
// solicited, so receives that notify only if solicited need a hardware CQ of their own.
enum class Notifies : bool { always, if_solicited };

// Any number of hardware CQs in front of the core's backlog. They are read a batch at a time, and
// each CQE goes to its work queue, which knows what completions follow from it.
class CompletionQueue final : public queues::CompletionQueue, NotificationTarget {
public:
    class HardwareRoom;
    class Following;

    CompletionQueue(Device& device, queues::DomainPool& domains, std::size_t entries,
                    adapter::CompletionObserver* observer);
    ~CompletionQueue() override;

    std::size_t poll(adapter::PolledCompletion& out) noexcept override;
    std::size_t pending() noexcept override;
    void resize(std::size_t entries) override;

    // A poll that is inlined, and calls `take` under the domain's lock. It is in poll.h.
    template <typename Take>
    adapter::Polled try_poll(const Take& take) noexcept;

    // Gives every CQE that has come to its work queue, here and in the queues that this follows. It
    // needs the domain's lock.
    void catch_up() noexcept override;

private:
    static constexpr int kBatch = 16;

    using Counts = std::map<CompletionQueue*, std::uint32_t>;

    struct HardwareCq {
        std::shared_ptr<ibv_cq> cq;
        Notifies notifies;
        std::size_t committed = 0;  // entries that work queues may fill
        bool has_notified = false;  // and look_in() has yet to act on that
        bool is_armed = false;      // unlike the rest, guarded by the domain's lock
    };

    // False if there was no CQE. None of the last batch is unread.
    [[gnu::always_inline]] bool read_batch(ibv_cq& cq) noexcept {
        const int count = ::ibv_poll_cq(&cq, kBatch, batch_.data());
        if (count <= 0) return false;
        unread_ = batch_.data();
        batch_end_ = unread_ + count;
        return true;
    }
    void finish_batch() noexcept;
    void read_hardware() noexcept;
    void choose_only_cq() noexcept;

    void on_armed() noexcept override;
    void on_notification(const ibv_cq& cq) noexcept override;
    bool is_awaited() const noexcept;
    void prepare_for_sleeper() noexcept;
    void arm_hardware() noexcept;
    void patrol() noexcept;
    void look_in() noexcept;
    bool try_to_enter() noexcept;

    std::size_t hardware_cq_with_room(Notifies notifies, std::size_t entries);
    std::size_t hardware_size(std::size_t entries) const noexcept;
    void try_to_resize(ibv_cq& cq, std::size_t entries) noexcept;

    // Under the domain's lock.
    ibv_cq* only_cq_ = nullptr;  // null unless a poll reads exactly one
    const ibv_wc* unread_ = nullptr;
    const ibv_wc* batch_end_ = nullptr;
    std::array<ibv_wc, kBatch> batch_;

    // Changed under both the control lock and the domain's, so either is enough to read it.
    std::vector<HardwareCq> hardware_;
    Counts followed_;
    Counts followers_;

    // Relaxed: it only decides whether the service thread waits for the domain.
    std::atomic<bool> may_be_armed_ = false;

    // Under the control lock.
    Device& device_;
    std::size_t nominal_entries_;
    bool is_patrol_due_ = false;
    unsigned failed_tries_ = 0;
    Timer patrol_;
    Timer retry_;
};

// A work queue's claim to entries of a hardware CQ. It needs the control lock, and no domain's.
class CompletionQueue::HardwareRoom : dapple::NonMovable {
public:
    HardwareRoom(CompletionQueue& queue, Notifies notifies) noexcept
        : queue_(queue), notifies_(notifies) {}
    ~HardwareRoom();

    CompletionQueue& queue() const noexcept { return queue_; }
    Notifies notifies() const noexcept { return notifies_; }

    // The hardware CQ to report to, which then has room for `entries` more. Only the first call
    // chooses, so an object that never connects costs the device nothing.
    std::shared_ptr<ibv_cq> claim(std::size_t entries);

private:
    CompletionQueue& queue_;
    const Notifies notifies_;
    std::size_t index_ = 0;
    std::size_t entries_ = 0;
};

// A lane's CQEs come to one queue, and may lead to completions in others. Each of those follows the
// first: it reads that queue's hardware CQs when it is polled, and arms them when it is armed. This
// needs the control lock, and no domain's.
class CompletionQueue::Following : dapple::NonMovable {
public:
    Following(CompletionQueue& follower, CompletionQueue& followed);
    ~Following();

private:
    void forget_if_unused() noexcept;

    CompletionQueue& follower_;
    CompletionQueue& followed_;
    queues::DomainTie tie_;
};

}  // namespace dapple::verbs
