#include "verbs_adapter/queues/shared_queue.h"

#include <algorithm>
#include <mutex>

#include "verbs_adapter/diagnosis/locked_memory.h"

namespace dapple::verbs {
namespace {

// The least depth of a hardware queue, which leaves a small SRQ room to grow. An entry pins about
// 200 bytes there and in its completion queue, so this takes up to a tenth of what may be locked.
std::uint32_t least_hardware_depth() {
    constexpr std::uint64_t kUsual = 4096;
    constexpr std::uint64_t kLimitPerEntry = 2048;
    return std::min(kUsual, lock_limit().value_or(UINT64_MAX) / kLimitPerEntry);
}

}  // namespace

SharedQueue::SharedQueue(Device& device, queues::DomainPool& domains, const Domain& protection,
                         adapter::QueueShape shape, adapter::SharedReceiveObserver& observer)
    : queues::SharedReceiveQueue(domains, shape, observer),
      device_(device),
      protection_(protection.hardware()),
      failure_(device.reactor(), [&observer] { observer.on_failure(); }),
      gather_list_(shape.segments) {
    if (shape.segments > static_cast<std::uint32_t>(device.limits().max_srq_sge)) {
        throw Error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
    }
    SharedQueue::resize_storage(shape.depth);
}

SharedQueue::~SharedQueue() {
    if (hardware_) hardware_->srq_context = nullptr;
}

// The data path.

DAT_RETURN SharedQueue::post(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(domain());
    if (!admit()) [[unlikely]] {
        return kFull;
    }
    Wqe& wqe = *free_.back();
    free_.pop_back();
    wqe.cookie = receive.cookie;
    wqe.unsignalled = receive.unsignalled;
    if (!waiting_.empty() || available() > hardware_depth_ || !submit(wqe, receive.segments))
        [[unlikely]] {
        wqe.segment_count = receive.segments.size();
        std::ranges::copy(receive.segments, wqe.segments);
        waiting_.push() = &wqe;
    }
    return DAT_SUCCESS;
}

bool SharedQueue::submit(Wqe& wqe, adapter::Segments segments) noexcept {
    work_.wr_id = wqe.id();
    gather_list_.fill(work_, segments);
    ibv_recv_wr* refused;
    do {
        if (::ibv_post_srq_recv(hardware_.get(), &work_, &refused) == 0) return true;
    } while (GatherList::pad(work_));
    failure_.raise();
    return false;
}

void SharedQueue::submit_waiting() noexcept {
    for (; !waiting_.empty() && available() - waiting_.size() < hardware_depth_; waiting_.pop()) {
        Wqe& wqe = *waiting_.front();
        if (!submit(wqe, {wqe.segments, wqe.segment_count})) return;
    }
}

void SharedQueue::complete(const ibv_wc& cqe) noexcept {
    const auto member = members_.find(cqe.qp_num);
    if (member == members_.end() || !member->second->admits(cqe)) [[unlikely]] {
        return;
    }
    auto& wqe = static_cast<Wqe&>(WrContext::of(cqe.wr_id));
    count_draw();
    member->second->complete_drawn({.cookie = wqe.cookie, .unsignalled = wqe.unsignalled}, cqe);
    free_.push_back(&wqe);
    submit_waiting();
}

// The rest.

void SharedQueue::catch_up() noexcept {
    for (const auto& known : rooms_) {
        if (const auto room = known.lock()) room->queue().catch_up();
    }
}

void SharedQueue::resize_storage(std::uint32_t depth) {
    if (depth <= wqe_count_) return;
    const std::size_t count = depth - wqe_count_;
    free_.reserve(depth);
    waiting_.reserve(depth);
    const Block& block = blocks_.emplace_back(
        Block{std::make_unique<Wqe[]>(count),
              std::make_unique_for_overwrite<adapter::Segment[]>(count * segments())});
    for (std::size_t index = 0; index < count; ++index) {
        Wqe& wqe = block.wqes[index];
        wqe.handler = this;
        wqe.segments = block.segments.get() + index * segments();
        free_.push_back(&wqe);
    }
    wqe_count_ = depth;
}

void SharedQueue::on_async_event(ibv_event_type /*event*/) noexcept { failure_.raise(); }

void SharedQueue::create_hardware() {
    // All of it may complete into one hardware CQ.
    const ibv_device_attr& limits = device_.limits();
    const std::uint32_t entries = std::min<std::uint32_t>(
        std::max(2 * depth(), least_hardware_depth()), std::min(limits.max_srq_wr, limits.max_cqe));
    ibv_srq_init_attr attributes{
        .srq_context = static_cast<AsyncTarget*>(this),
        .attr = {.max_wr = entries, .max_sge = std::max(segments(), 1U)},
    };
    std::shared_ptr<ibv_srq> hardware = owned(
        loaded::ibv_create_srq(protection_.get(), &attributes), "ibv_create_srq", DAT_RESOURCE_SRQ);

    const queues::ReentrantLock lock(domain());
    hardware_ = std::move(hardware);
    hardware_depth_ = entries;
    submit_waiting();
}

std::shared_ptr<SharedQueue::HardwareRoom> SharedQueue::room_in(CompletionQueue& completions,
                                                                Notifies notifies) {
    std::erase_if(rooms_, [](const auto& known) { return known.expired(); });
    for (const auto& known : rooms_) {
        auto room = known.lock();
        if (&room->queue() == &completions && room->notifies() == notifies) return room;
    }
    auto room = std::make_shared<HardwareRoom>(completions, notifies);
    rooms_.push_back(room);
    return room;
}

SharedQueue::Member::Member(SharedQueue& queue, ReceiveQueue& receives,
                            CompletionQueue& completions, Notifies notifies)
    : queue_(queue), receives_(receives), room_(queue.room_in(completions, notifies)) {}

const std::shared_ptr<ibv_srq>& SharedQueue::Member::hardware() {
    if (!queue_.hardware_) queue_.create_hardware();
    return queue_.hardware_;
}

std::shared_ptr<ibv_cq> SharedQueue::Member::hardware_cq() {
    hardware();
    return room_->claim(queue_.hardware_depth_);
}

void SharedQueue::Member::claim(const ibv_qp& queue_pair) {
    const queues::ReentrantLock lock(queue_.domain());
    queue_.members_.emplace(queue_pair.qp_num, &receives_);
    number_ = queue_pair.qp_num;
}

void SharedQueue::Member::forget() noexcept {
    if (!number_) return;
    const queues::ReentrantLock lock(queue_.domain());
    queue_.members_.erase(*number_);
    number_.reset();
}

}  // namespace dapple::verbs
