#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "adapter/queues.h"
#include "base/biased_mutex.h"
#include "base/fifo.h"
#include "verbs_adapter/device/memory.h"
#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/early_arrivals.h"
#include "verbs_adapter/queues/gather_list.h"
#include "verbs_adapter/queues/health.h"

namespace dapple::verbs {

// Few devices can resize a shared receive queue, so this never asks them to. The hardware queue is
// made with room to spare when the first queue pair needs it. Receives that it cannot hold wait in
// software, and follow as others finish.
class SharedQueue final : public adapter::SharedReceiveQueue, Source, AsyncTarget {
public:
    class Member;

    SharedQueue(Device& device, const Domain& domain, adapter::QueueShape shape,
                adapter::SharedReceiveObserver& observer);
    ~SharedQueue() override;

    DAT_RETURN post(const adapter::Receive& receive) noexcept override;
    Load load() noexcept override;
    void resize(std::uint32_t depth) override;
    void set_low_watermark(std::uint32_t level) override;

private:
    struct Slot : Ticket {
        std::uint64_t cookie;
        adapter::Segment* segments;  // a copy, while it waits
        std::uint32_t segment_count;
        bool quiet;
    };

    // The slots that one resize added. They never move, since the device has their addresses.
    struct Block {
        std::unique_ptr<Slot[]> slots;
        std::unique_ptr<adapter::Segment[]> segments;
    };

    // The way into one completion queue, for all the members that report there.
    struct Outlet {
        Outlet(CompletionQueue& completions, Wakes wakes_for, std::size_t depth)
            : queue(&completions), wakes(wakes_for), attachment(completions, depth) {}

        const CompletionQueue* queue;
        Wakes wakes;
        CompletionQueue::Attachment attachment;
        std::uint32_t pushed = 0;
        std::uint32_t members = 0;
    };
    using Outlets = std::list<Outlet>;

    // Under `mutex_`.
    bool submit(Slot& slot, adapter::Segments segments) noexcept;
    void submit_waiting() noexcept;
    std::uint32_t outstanding() const noexcept;

    void complete(const ibv_wc& done) noexcept override;
    Member* member_with(std::uint32_t queue_pair_number) noexcept;
    void deliver(const ibv_wc& done, Member& member) noexcept;
    void on_async_event(ibv_event_type event) noexcept override;

    void add_slots(std::uint32_t count);
    void create_hardware();
    Outlets::iterator join(CompletionQueue& completions, Wakes wakes);
    void leave(Outlets::iterator outlet) noexcept;

    Device& device_;
    std::shared_ptr<ibv_pd> domain_;
    const std::uint32_t most_segments_;
    std::vector<Block> blocks_;
    std::uint32_t slot_count_ = 0;
    Errand low_watermark_;
    Errand failure_;

    BiasedMutex mutex_;  // guards the rest; taken after any completion queue's
    std::uint32_t depth_;
    std::uint32_t available_ = 0;
    std::uint32_t untaken_bound_ = 0;  // at least as many as the completions not yet taken
    std::uint32_t watermark_ = 0;
    std::shared_ptr<ibv_srq> hardware_;
    std::uint32_t hardware_depth_ = 0;
    ibv_recv_wr work_{};
    GatherList gather_list_;
    std::vector<Slot*> free_;
    Fifo<Slot*> waiting_;
    Outlets outlets_;
    std::unordered_map<std::uint32_t, Member*> members_;  // by hardware queue pair number
};

// A queue pair's share in the queue. All its calls need the reactor's mutex.
class SharedQueue::Member : dapple::NonMovable {
public:
    Member(SharedQueue& queue, const adapter::QueuePairConfig& config, Health& health);
    ~Member();

    // What a hardware queue pair is to be made from.
    const std::shared_ptr<ibv_srq>& hardware();
    const std::shared_ptr<ibv_cq>& lane();

    // Claims the completions of a hardware queue pair, until it is destroyed and forget() is
    // called.
    void claim(const ibv_qp& queue_pair);
    void forget() noexcept;

    // Lets completions through. None comes before this.
    void open() noexcept;

    std::uint64_t finished() noexcept;

private:
    friend class SharedQueue;

    SharedQueue& queue_;
    const Outlets::iterator outlet_;
    DAT_HANDLE owner_;
    const adapter::Operation plain_operation_;
    Health& health_;
    std::optional<std::uint32_t> number_;
    EarlyArrivals early_;
    std::uint64_t finished_ = 0;  // guarded by the queue's mutex
};

}  // namespace dapple::verbs
