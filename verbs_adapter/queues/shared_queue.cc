#include "verbs_adapter/queues/shared_queue.h"

#include <algorithm>

#include "verbs_adapter/diagnosis/locked_memory.h"
#include "verbs_adapter/queues/translation.h"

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

SharedQueue::SharedQueue(Device& device, const Domain& domain, adapter::QueueShape shape,
                         adapter::SharedReceiveObserver& observer)
    : device_(device),
      domain_(domain.hardware()),
      most_segments_(shape.segments),
      low_watermark_(device.errands(), [&observer] { observer.on_low_watermark(); }),
      failure_(device.errands(), [&observer] { observer.on_failure(); }),
      depth_(shape.depth),
      gather_list_(most_segments_) {
    if (shape.segments > static_cast<std::uint32_t>(device.limits().max_srq_sge)) {
        throw Error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
    }
    add_slots(depth_);
}

SharedQueue::~SharedQueue() {
    if (hardware_) hardware_->srq_context = nullptr;
}

// The data path.

DAT_RETURN SharedQueue::post(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(mutex_);
    if (available_ + untaken_bound_ >= depth_) [[unlikely]] {
        untaken_bound_ = outstanding() - available_;
        if (available_ + untaken_bound_ >= depth_) {
            return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_SRQ);
        }
    }
    Slot& slot = *free_.back();
    free_.pop_back();
    slot.cookie = receive.cookie;
    slot.quiet = receive.unsignalled;
    if (!waiting_.empty() || available_ >= hardware_depth_ || !submit(slot, receive.segments))
        [[unlikely]] {
        slot.segment_count = receive.segments.size();
        std::ranges::copy(receive.segments, slot.segments);
        waiting_.push() = &slot;
    }
    ++available_;
    return DAT_SUCCESS;
}

bool SharedQueue::submit(Slot& slot, adapter::Segments segments) noexcept {
    work_.wr_id = slot.id();
    gather_list_.fill(work_, segments);
    ibv_recv_wr* refused;
    do {
        if (::ibv_post_srq_recv(hardware_.get(), &work_, &refused) == 0) return true;
    } while (GatherList::pad(work_));
    failure_.raise();
    return false;
}

void SharedQueue::submit_waiting() noexcept {
    for (; !waiting_.empty() && available_ - waiting_.size() < hardware_depth_; waiting_.pop()) {
        Slot& slot = *waiting_.front();
        if (!submit(slot, {slot.segments, slot.segment_count})) return;
    }
}

// The member stays while the caller holds its completion queue's mutex.
SharedQueue::Member* SharedQueue::member_with(std::uint32_t queue_pair_number) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = members_.find(queue_pair_number);
    return found != members_.end() ? found->second : nullptr;
}

void SharedQueue::complete(const ibv_wc& done) noexcept {
    Member* member = member_with(done.qp_num);
    if (member != nullptr && !member->early_.keeps(done)) [[likely]] {
        deliver(done, *member);
    }
}

void SharedQueue::deliver(const ibv_wc& done, Member& member) noexcept {
    const std::lock_guard lock(mutex_);
    auto& slot = static_cast<Slot&>(Ticket::of(done));
    Outlet& outlet = *member.outlet_;

    if (done.status == IBV_WC_SUCCESS) [[likely]] {
        adapter::Completion& out =
            outlet.attachment.push(slot.quiet || outlet.wakes == Wakes::if_solicited);
        out.owner = member.owner_;
        out.cookie = slot.cookie;
        describe_arrival(done, member.plain_operation_, out);
    } else {
        outlet.attachment.push(false) = {
            member.owner_, slot.cookie, 0, 0, receive_status(done.status), member.plain_operation_};
        if (done.status == IBV_WC_WR_FLUSH_ERR) {
            member.health_.report_halt();
        } else {
            member.health_.report_failure();
        }
    }
    ++member.finished_;
    ++outlet.pushed;
    ++untaken_bound_;
    free_.push_back(&slot);

    if (--available_ < watermark_) [[unlikely]] {
        watermark_ = 0;
        low_watermark_.raise();
    }
    submit_waiting();
}

// The rest.

std::uint32_t SharedQueue::outstanding() const noexcept {
    std::uint32_t count = available_;
    for (const Outlet& outlet : outlets_) {
        count += outlet.pushed - outlet.attachment.vacancies().total();
    }
    return count;
}

SharedQueue::Load SharedQueue::load() noexcept {
    for (const Outlet& outlet : outlets_) outlet.attachment.pending();
    const std::lock_guard lock(mutex_);
    return {available_, outstanding()};
}

void SharedQueue::resize(std::uint32_t depth) {
    for (Outlet& outlet : outlets_) outlet.attachment.deepen(depth);
    const std::lock_guard lock(mutex_);
    if (depth > slot_count_) add_slots(depth - slot_count_);
    depth_ = depth;
}

void SharedQueue::add_slots(std::uint32_t count) {
    free_.reserve(slot_count_ + count);
    waiting_.reserve(slot_count_ + count);
    const Block& block = blocks_.emplace_back(Block{
        std::make_unique<Slot[]>(count),
        std::make_unique_for_overwrite<adapter::Segment[]>(std::size_t{count} * most_segments_)});
    for (std::size_t index = 0; index < count; ++index) {
        Slot& slot = block.slots[index];
        slot.source = this;
        slot.segments = block.segments.get() + index * most_segments_;
        free_.push_back(&slot);
    }
    slot_count_ += count;
}

void SharedQueue::set_low_watermark(std::uint32_t level) {
    for (const Outlet& outlet : outlets_) outlet.attachment.pending();  // earlier draws do not count
    const std::lock_guard lock(mutex_);
    watermark_ = level;
}

void SharedQueue::on_async_event(ibv_event_type /*event*/) noexcept { failure_.raise(); }

void SharedQueue::create_hardware() {
    // All of it may complete into one hardware completion queue.
    const ibv_device_attr& limits = device_.limits();
    const std::uint32_t depth = std::min<std::uint32_t>(
        std::max(2 * depth_, least_hardware_depth()), std::min(limits.max_srq_wr, limits.max_cqe));
    ibv_srq_init_attr attributes{
        .srq_context = static_cast<AsyncTarget*>(this),
        .attr = {.max_wr = depth, .max_sge = std::max(most_segments_, 1U)},
    };
    std::shared_ptr<ibv_srq> hardware =
        owned(::ibv_create_srq(domain_.get(), &attributes), "ibv_create_srq", DAT_RESOURCE_SRQ);

    const std::lock_guard lock(mutex_);
    hardware_ = std::move(hardware);
    hardware_depth_ = depth;
    submit_waiting();
}

// An outlet is made and destroyed outside `mutex_`, since that takes the completion queue's.
SharedQueue::Outlets::iterator SharedQueue::join(CompletionQueue& completions, Wakes wakes) {
    auto outlet = std::ranges::find_if(outlets_, [&](const Outlet& known) {
        return known.queue == &completions && known.wakes == wakes;
    });
    if (outlet == outlets_.end()) {
        Outlets made;
        outlet = made.emplace(made.end(), completions, wakes, slot_count_);
        const std::lock_guard lock(mutex_);
        outlets_.splice(outlets_.end(), made);
    }
    ++outlet->members;
    return outlet;
}

void SharedQueue::leave(Outlets::iterator outlet) noexcept {
    if (--outlet->members != 0) return;
    Outlets removed;
    const std::lock_guard lock(mutex_);
    removed.splice(removed.end(), outlets_, outlet);
}

SharedQueue::Member::Member(SharedQueue& queue, const adapter::QueuePairConfig& config,
                            Health& health)
    : queue_(queue),
      outlet_(queue.join(static_cast<CompletionQueue&>(*config.receive_completions),
                         wakes_for_receives(config))),
      owner_(config.owner),
      plain_operation_(plain_receive(config)),
      health_(health) {}

SharedQueue::Member::~Member() {
    forget();
    queue_.leave(outlet_);
}

const std::shared_ptr<ibv_srq>& SharedQueue::Member::hardware() {
    if (!queue_.hardware_) queue_.create_hardware();
    return queue_.hardware_;
}

const std::shared_ptr<ibv_cq>& SharedQueue::Member::lane() {
    hardware();
    return outlet_->attachment.lane(outlet_->wakes, queue_.hardware_depth_);
}

void SharedQueue::Member::claim(const ibv_qp& queue_pair) {
    const std::lock_guard lock(queue_.mutex_);
    queue_.members_.emplace(queue_pair.qp_num, this);
    number_ = queue_pair.qp_num;
}

void SharedQueue::Member::forget() noexcept {
    if (!number_) return;
    const std::lock_guard lock(queue_.mutex_);
    queue_.members_.erase(*number_);
    number_.reset();
}

void SharedQueue::Member::open() noexcept {
    const std::lock_guard lock(outlet_->attachment.mutex());
    early_.release();
    outlet_->attachment.notify();
}

std::uint64_t SharedQueue::Member::finished() noexcept {
    outlet_->attachment.pending();
    const std::lock_guard lock(queue_.mutex_);
    return finished_;
}

}  // namespace dapple::verbs
