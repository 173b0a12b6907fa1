#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "adapter/queues/shared_receive_queue.h"
#include "base/fifo.h"
#include "verbs_adapter/device/memory.h"
#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/gather_list.h"
#include "verbs_adapter/queues/receive_queue.h"
#include "verbs_adapter/queues/wr_context.h"

namespace dapple::verbs {

// Few devices can resize a shared receive queue, so this never asks them to. The hardware queue is
// made with room to spare when the first queue pair needs it. Receives that it cannot hold wait in
// software, and follow as others finish.
class SharedQueue final : public queues::SharedReceiveQueue, CqeHandler, AsyncTarget {
public:
    class Member;

    SharedQueue(Device& device, queues::DomainPool& domains, const Domain& protection,
                adapter::QueueShape shape, adapter::SharedReceiveObserver& observer);
    ~SharedQueue() override;

    DAT_RETURN post(const adapter::Receive& receive) noexcept override;

private:
    using HardwareRoom = CompletionQueue::HardwareRoom;

    struct Wqe : WrContext {
        std::uint64_t cookie;
        adapter::Segment* segments;  // a copy, while it waits
        std::uint32_t segment_count;
        bool unsignalled;
    };

    // The WQEs that one resize added. They never move, since the device has their addresses.
    struct Block {
        std::unique_ptr<Wqe[]> wqes;
        std::unique_ptr<adapter::Segment[]> segments;
    };

    // Under the domain's lock.
    bool submit(Wqe& wqe, adapter::Segments segments) noexcept;
    void submit_waiting() noexcept;
    void complete(const ibv_wc& cqe) noexcept override;
    void catch_up() noexcept override;
    void resize_storage(std::uint32_t depth) override;

    void on_async_event(ibv_event_type event) noexcept override;
    void create_hardware();
    std::shared_ptr<HardwareRoom> room_in(CompletionQueue& completions, Notifies notifies);

    // Under the control lock.
    Device& device_;
    std::shared_ptr<ibv_pd> protection_;
    std::vector<Block> blocks_;
    std::uint32_t wqe_count_ = 0;
    DeferredWork failure_;
    std::vector<std::weak_ptr<HardwareRoom>> rooms_;  // each for all the members that report there

    // Under the domain's.
    std::shared_ptr<ibv_srq> hardware_;
    std::uint32_t hardware_depth_ = 0;
    ibv_recv_wr work_{};
    GatherList gather_list_;
    std::vector<Wqe*> free_;
    Fifo<Wqe*> waiting_;
    std::unordered_map<std::uint32_t, ReceiveQueue*> members_;  // by hardware queue pair number
};

// A queue pair's share in the queue. Its calls need the control lock, and a tie to the queue.
class SharedQueue::Member : dapple::NonMovable {
public:
    Member(SharedQueue& queue, ReceiveQueue& receives, CompletionQueue& completions,
           Notifies notifies);
    ~Member() { forget(); }

    // What a hardware queue pair is to be made from.
    const std::shared_ptr<ibv_srq>& hardware();
    std::shared_ptr<ibv_cq> hardware_cq();

    // Claims the completions of a hardware queue pair, until it is destroyed and forget() is
    // called.
    void claim(const ibv_qp& queue_pair);
    void forget() noexcept;

private:
    SharedQueue& queue_;
    ReceiveQueue& receives_;
    const std::shared_ptr<HardwareRoom> room_;
    std::optional<std::uint32_t> number_;
};

}  // namespace dapple::verbs
