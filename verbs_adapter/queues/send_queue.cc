// The posting side of a SendQueue, beyond the fast path in its header.
#include "verbs_adapter/queues/send_queue.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

namespace dapple::verbs {
namespace {

using adapter::Operation;

// No key is checked for a write of no bytes, but some iWARP devices refuse a key of 0.
constexpr std::uint32_t kProbeKey = 1;

}  // namespace

// A datagram queue pair cannot probe, so it signals everything.
SendQueue::SendQueue(const Device& device, CompletionQueue& completions,
                     const adapter::QueuePairConfig& config, Health& health)
    : depth_(config.requests.depth),
      hardware_depth_(std::min(
          {depth_, device.most_hardware_depth(), kMostSendEntries - Device::kSpareEntries})),
      most_unsignalled_(config.datagram ? 0 : std::min(depth_ / 2, kMostUnsignalled)),
      wqes_(queues::destination_for(completions, config),
            {depth_ + spare_entries(), config.requests.segments}),
      owner_(config.owner),
      routine_(config.lane_completions == nullptr),
      gather_list_(config.requests.segments),
      holds_reads_(device.driver().mishandles_reads_near_fences),
      signals_reads_(holds_reads_ || device.driver().finishes_reads_out_of_order),
      health_(health),
      lane_(queues::lane_queue_of(config)),
      hardware_room_(completions, Notifies::always) {
    wqes_.credits().limit = depth_;
}

unsigned SendQueue::send_flags(std::uint8_t flags) noexcept {
    unsigned result = 0;
    if ((flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0) result |= IBV_SEND_SOLICITED;
    if (is_fenced(flags)) result |= IBV_SEND_FENCE;
    return result;
}

void SendQueue::submit(Wqe& wqe, const adapter::Request& request) noexcept {
    gather_list_.fill(work_, request.segments);
    submit_gathered(wqe, request, send_flags(request.flags));
    work_.num_sge = 1;
}

DAT_RETURN SendQueue::post(const adapter::Request& request) noexcept {
    const std::lock_guard lock(wqes_.domain());
    return find_credit() ? submit_or_hold(request) : queues::kQueueFull;
}

void SendQueue::enqueue(const adapter::Request& request) noexcept {
    if (submit_or_hold(request) == DAT_SUCCESS) return;
    record(request, owner_);
    phase_ = Phase::stopped;
    fast_limit_ = 0;
    health_.report_failure();
}

DAT_RETURN SendQueue::submit_or_hold(adapter::Request request) noexcept {
    if (phase_ == Phase::holding) return hold(request);
    if (phase_ == Phase::running) {
        if (fast_limit_ == 0) send_held();  // which opens the fast path again once it can
        const bool finds_room =
            held_.empty() && (!outgrows_device() || wqes_.credits().used < fast_limit_);
        if (!finds_room || !pass_fences(request)) return hold(request);
    }
    Wqe& wqe = record(request, owner_);
    if (phase_ == Phase::running) {
        track_fences(request.operation, request.flags);
        submit(wqe, request);
    }
    if (phase_ == Phase::flushed) flush();
    return DAT_SUCCESS;
}

DAT_RETURN SendQueue::hold(const adapter::Request& request) noexcept {
    try {
        held_.push_back({nullptr, request});
    } catch (const std::bad_alloc&) {
        return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    }
    HeldRequest& held = held_.back();
    held.wqe = &record(request, owner_);
    held.request.segments = wqes_.keep(*held.wqe, request.segments);
    if (phase_ == Phase::holding) health_.report_progress();
    send_held();
    return DAT_SUCCESS;
}

// It may give up the domain's lock for a while.
void SendQueue::await_credit() noexcept {
    const std::lock_guard lock(wqes_.domain());
    find_credit();
}

bool SendQueue::find_credit() noexcept {
    if (!wqes_.credits().are_spent()) return true;
    const auto poll = [this] {
        catch_up();
        send_held();
    };
    return wqes_.wait_for_credit(
        poll, [this] { return phase_ == Phase::running; }, [] {});
}

// The request stays accepted, to be flushed in its turn when the queue pair closes.
void SendQueue::on_refused(std::uint64_t wr_id) noexcept {
    phase_ = Phase::stopped;
    fast_limit_ = 0;
    static_cast<Wqe&>(WrContext::of(wr_id)).stage = Stage::not_posted;
    health_.report_halt();
}

// Gives a WQE that needs nothing of the device its place in the order.
void SendQueue::submit_nothing(Wqe& wqe) noexcept {
    ibv_send_wr work{
        .wr_id = wqe.id(),
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_SIGNALED | send_flags(wqe.flags),
        .wr = {.rdma = {.rkey = kProbeKey}},
    };
    wqe.stage = Stage::signalled;
    unsignalled_ = 0;
    if (::ibv_post_send(hardware_, &work, &refused_) != 0) on_refused(work.wr_id);
}

// A probe takes none of the program's credits.
void SendQueue::probe() noexcept {
    if (phase_ != Phase::running || !held_.empty() || probes_ == kMostProbes) return;
    ++probes_;
    Wqe& wqe = wqes_.push();
    wqe.handler = this;
    wqe.operation = Operation::marker;
    wqe.flags = DAT_COMPLETION_SUPPRESS_FLAG;
    submit_nothing(wqe);
}

adapter::RemoteKey SendQueue::bind(const adapter::Bind& bind) {
    const std::lock_guard lock(wqes_.domain());
    catch_up();  // lets go of the windows of binds that have finished
    // A bind cannot be held, since its key comes from the device. So nothing before it can be.
    if (phase_ == Phase::holding) phase_ = Phase::running;
    send_held(/*heed_fences=*/false);
    if (wqes_.credits().are_spent() ||
        (phase_ == Phase::running && (!held_.empty() || room_in_device() == 0))) {
        throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
    }

    // All that can fail comes before the window changes.
    auto& window = static_cast<Window&>(bind.window);
    std::list<SharedWindow> queued(1);
    std::erase_if(windows_tied_here_, [](const auto& tied) { return tied.expired(); });
    windows_tied_here_.reserve(windows_tied_here_.size() + 1);
    const SharedWindow hardware = phase_ == Phase::running ? window.prepare(bind) : nullptr;

    queued.front() = hardware;
    binds_.splice(binds_.end(), queued);
    Wqe& wqe = record({.operation = Operation::bind, .flags = bind.flags, .cookie = bind.cookie},
                      bind.owner);
    if (hardware) {
        if ((*hardware)->type == IBV_MW_TYPE_2) windows_tied_here_.push_back(hardware);
        wqe.stage = Stage::signalled;
        unsignalled_ = 0;
        // DAT has a bind wait for all earlier requests.
        track_fences(Operation::bind, DAT_COMPLETION_BARRIER_FENCE_FLAG);
        const ibv_send_wr work{.wr_id = wqe.id(), .send_flags = IBV_SEND_SIGNALED | IBV_SEND_FENCE};
        if (window.post(*hardware_, work, bind) != 0) on_refused(work.wr_id);
    } else if (phase_ == Phase::running) {
        track_fences(Operation::bind, bind.flags);
        submit_nothing(wqe);
    } else if (phase_ == Phase::flushed) {
        flush();
    }
    return window.key();
}

// Starting.

void SendQueue::connect_to(ibv_qp& hardware, std::uint32_t inline_bytes) noexcept {
    hardware_ = &hardware;
    inline_bytes_ = device_inline_bytes_ = inline_bytes;
}

void SendQueue::start() noexcept {
    if (phase_ == Phase::holding) phase_ = Phase::running;
    send_held();
}

// The request that fills the device is always signalled, since no probe can pass those behind it.
void SendQueue::send_held(bool heed_fences) noexcept {
    if (phase_ != Phase::running) return;
    for (std::size_t room = room_in_device(); room != 0 && !held_.empty(); --room) {
        HeldRequest& held = held_.front();
        if (heed_fences && !pass_fences(held.request)) break;
        if (room == 1) unsignalled_ = most_unsignalled_;
        track_fences(held.request.operation, held.request.flags);
        submit(*held.wqe, held.request);
        held_.pop_front();
        if (phase_ != Phase::running) return;
    }
    const std::uint32_t usual_limit = outgrows_device() ? hardware_depth_ - 1 : depth_;
    fast_limit_ = held_.empty() ? usual_limit : 0;
}

// A fence holds back the requests behind it too, so they may be sending what a read will bring.
// None of them can go inline until that read has finished.
void SendQueue::track_fences(Operation operation, std::uint8_t flags) noexcept {
    if (reads_ != 0 && is_fenced(flags)) {
        fenced_reads_ = reads_;
        inline_bytes_ = 0;
    }
    if (has_reply(operation)) ++reads_;
}

// Whether the next request may go to the device. A read that does loses its fence, which it has
// passed. If it may not, the next completion is reported to the Health.
bool SendQueue::pass_fences(adapter::Request& request) noexcept {
    if (!holds_reads_ || !has_reply(request.operation)) return true;
    for (std::uint32_t index = 0; index != wqes_.size() - held_.size(); ++index) {
        const Wqe& earlier = wqes_[index];
        if (has_reply(earlier.operation)
                ? is_fenced(request.flags)
                : is_fenced(earlier.flags) || earlier.operation == Operation::bind) {
            reports_room_ = true;
            routine_.set(false);
            return false;
        }
    }
    request.flags &= ~DAT_COMPLETION_BARRIER_FENCE_FLAG;
    return true;
}

// If that is too little for the held requests, the next completion is reported to the Health.
std::size_t SendQueue::room_in_device() noexcept {
    if (!outgrows_device()) return SIZE_MAX;
    const std::size_t room = hardware_depth_ - (wqes_.size() - probes_ - held_.size());
    reports_room_ = room < held_.size();
    if (reports_room_) routine_.set(false);
    return room;
}

}  // namespace dapple::verbs
