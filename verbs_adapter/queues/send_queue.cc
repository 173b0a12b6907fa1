// The posting side of a SendQueue.
#include "verbs_adapter/queues/send_queue.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <new>
#include <utility>

#include "base/backoff.h"
#include "verbs_adapter/device/datagram_key.h"
#include "verbs_adapter/queues/translation.h"

namespace dapple::verbs {
namespace {

using adapter::Operation;

constexpr DAT_RETURN kQueueFull = failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);

// mlx5 counts its limit of 32,768 in blocks of 64 bytes, and a request can take up to 16 of them.
constexpr std::uint32_t kMostEntries = 2048;

// No key is checked for a write of no bytes, but some iWARP devices refuse a key of 0.
constexpr std::uint32_t kProbeKey = 1;

bool is_fenced(std::uint8_t flags) noexcept {
    return (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0;
}

bool is_plain(const adapter::Request& request) noexcept {
    constexpr unsigned kSpecial =
        DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    return (request.operation == Operation::send || request.operation == Operation::write) &&
           (request.flags & kSpecial) == 0 && GatherList::takes_as_is(request.segments);
}

unsigned send_flags(std::uint8_t flags) noexcept {
    unsigned result = 0;
    if ((flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0) result |= IBV_SEND_SOLICITED;
    if (is_fenced(flags)) result |= IBV_SEND_FENCE;
    return result;
}

// Fills in the fields that depend on the operation. Returns whether it sends the segments' data.
[[gnu::always_inline]] inline bool describe(const adapter::Request& request,
                                            ibv_send_wr& work) noexcept {
    if (request.operation == Operation::send) [[likely]] {
        work.opcode = IBV_WR_SEND;
        return true;
    }
    const std::uint32_t key = value_of(request.remote_key);
    switch (request.operation) {
        case Operation::send_invalidate:
            work.opcode = IBV_WR_SEND_WITH_INV;
            work.invalidate_rkey = key;
            return true;
        case Operation::send_datagram:
            work.opcode = IBV_WR_SEND;
            work.wr.ud = {static_cast<const AddressHandle*>(request.destination)->hardware(),
                          request.destination_queue, kDatagramKey};
            return true;
        case Operation::write:
            work.opcode = IBV_WR_RDMA_WRITE;
            work.wr.rdma = {request.remote_address, key};
            return true;
        case Operation::write_immediate:
            work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
            work.imm_data = immediate_to_device(request.immediate);
            work.wr.rdma = {request.remote_address, key};
            return true;
        case Operation::read:
            work.opcode = IBV_WR_RDMA_READ;
            work.wr.rdma = {request.remote_address, key};
            return false;
        case Operation::fetch_add:
            work.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
            work.wr.atomic = {request.remote_address, request.add_or_compare, 0, key};
            return false;
        default:
            work.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
            work.wr.atomic = {request.remote_address, request.add_or_compare, request.swap, key};
            return false;
    }
}

}  // namespace

// A datagram queue pair cannot probe, so it signals everything.
SendQueue::SendQueue(CompletionQueue& completions, const adapter::QueuePairConfig& config,
                     std::uint32_t widest_window, Health& health)
    : depth_(config.requests.depth),
      window_(std::min({depth_, widest_window, kMostEntries - kMostExtraEntries})),
      most_unsignalled_(config.datagram ? 0 : std::min(depth_ / 2, kMostUnsignalled)),
      mask_(std::bit_ceil(depth_ + extra_entries()) - 1),
      slots_(std::make_unique_for_overwrite<Slot[]>(mask_ + 1)),
      attachment_(completions, depth_ + extra_entries()),
      owner_(config.owner),
      health_(health),
      gather_list_(config.requests.segments) {}

[[gnu::always_inline]] inline SendQueue::Slot& SendQueue::record(Operation operation,
                                                                 std::uint8_t flags,
                                                                 std::uint32_t length,
                                                                 std::uint64_t cookie) noexcept {
    Slot& slot = slot_at(posted_++);
    slot.source = this;
    slot.cookie = cookie;
    slot.length = length;
    slot.operation = operation;
    slot.flags = flags;
    slot.debt = Debt::not_posted;
    return slot;
}

[[gnu::always_inline]] inline void SendQueue::submit(Slot& slot,
                                                     const adapter::Request& request) noexcept {
    const bool sends_data = describe(request, work_);
    unsigned flags = send_flags(request.flags);
    // Inline data is copied now, and a fenced request may be waiting for a read to bring it.
    const bool is_simple = sends_data && !is_fenced(request.flags);
    if (is_simple && request.length <= inline_bytes_) flags |= IBV_SEND_INLINE;

    // siw lets later requests finish ahead of a read, and a held read waits to hear of a fence.
    if ((request.flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0 && is_simple &&
        unsignalled_ < most_unsignalled_) {
        ++unsignalled_;
        suppresses_ = true;
        slot.debt = Debt::only_failure;
    } else {
        unsignalled_ = 0;
        flags |= IBV_SEND_SIGNALED;
        slot.debt = Debt::completion;
    }

    work_.wr_id = slot.id();
    gather_list_.fill(work_, request.segments);
    work_.send_flags = flags;
    ibv_send_wr* refused;
    if (::ibv_post_send(hardware_, &work_, &refused) != 0) [[unlikely]] {
        on_refused(slot);
    }
}

// The conditions let the compiler drop most of submit()'s branches.
DAT_RETURN SendQueue::post(const adapter::Request& request) noexcept {
    if (const BiasedMutex::Shortcut lock(mutex_);
        lock && occupied() < fast_limit_ && is_plain(request)) [[likely]] {
        const adapter::Request plain = request;  // where no store can change it
        submit(record(plain.operation, plain.flags, plain.length, plain.cookie), plain);
        return DAT_SUCCESS;
    }
    return post_any(request);
}

[[gnu::noinline]] DAT_RETURN SendQueue::post_any(const adapter::Request& posted) noexcept {
    adapter::Request request = posted;
    const std::lock_guard lock(mutex_);
    if (!make_room()) return kQueueFull;
    if (phase_ == Phase::holding) return hold(request);
    if (phase_ == Phase::running) {
        if (fast_limit_ == 0) send_held();  // which opens the fast path again once it can
        const bool finds_room = held_.empty() && (!outgrows_device() || occupied() < fast_limit_);
        if (!finds_room || !pass_fences(request)) return hold(request);
    }
    Slot& slot = record(request.operation, request.flags, request.length, request.cookie);
    if (phase_ == Phase::running) {
        track_fences(request.operation, request.flags, posted_ - 1);
        submit(slot, request);
    }
    if (phase_ == Phase::flushed) flush_recorded();
    return DAT_SUCCESS;
}

DAT_RETURN SendQueue::hold(const adapter::Request& request) noexcept {
    try {
        held_.push_back({nullptr, request, {request.segments.begin(), request.segments.end()}});
    } catch (const std::bad_alloc&) {
        return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    }
    held_.back().slot = &record(request.operation, request.flags, request.length, request.cookie);
    if (phase_ == Phase::holding) health_.report_progress();
    send_held();
    return DAT_SUCCESS;
}

bool SendQueue::make_room() noexcept {
    // Requests that finished unsignalled, unknown to us, must not cost the program any of its
    // depth.
    const std::uint32_t limit = depth_ + (suppresses_ ? most_unsignalled_ : 0);
    if (occupied() < limit) return true;

    // Once is enough while nothing moves, as when the peer has no receive posted.
    const std::uint32_t vacated = attachment_.vacancies().total();
    const Deadline deadline =
        stalled_at_ == vacated ? Deadline{} : Clock::now() + adapter::kWaitForRoom;
    for (Backoff backoff;; backoff.pause()) {
        const bool worth_waiting = phase_ == Phase::running && next_to_finish_is_suppressed();
        attachment_.pending();
        send_held();
        if (occupied() < limit) return true;
        if (!worth_waiting) return false;
        if (Clock::now() >= deadline) {
            stalled_at_ = vacated;
            return false;
        }
    }
}

bool SendQueue::next_to_finish_is_suppressed() noexcept {
    const std::lock_guard lock(attachment_.mutex());
    return finished_ != posted_ && (slot_at(finished_).flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0;
}

// The request stays accepted, to be flushed in its turn when the queue pair closes.
[[gnu::cold, gnu::noinline]] void SendQueue::on_refused(Slot& slot) noexcept {
    phase_ = Phase::stopped;
    fast_limit_ = 0;
    const std::lock_guard lock(attachment_.mutex());
    if (slot.debt != Debt::paid) slot.debt = Debt::not_posted;
    health_.report_halt();
}

// Gives a slot that needs nothing of the device its place in the order.
void SendQueue::submit_nothing(Slot& slot) noexcept {
    ibv_send_wr work{
        .wr_id = slot.id(),
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_SIGNALED | send_flags(slot.flags),
        .wr = {.rdma = {.rkey = kProbeKey}},
    };
    slot.debt = Debt::completion;
    unsignalled_ = 0;
    ibv_send_wr* refused = nullptr;
    if (::ibv_post_send(hardware_, &work, &refused) != 0) on_refused(slot);
}

void SendQueue::post_probe() noexcept {
    if (phase_ != Phase::running || !held_.empty()) return;
    {
        const std::lock_guard lock(attachment_.mutex());
        if (probes_ == kMostProbes) return;
        ++probes_;
        routine_ = false;
        attachment_.vacancies().add();  // in advance: a probe takes none of the program's room
    }
    submit_nothing(record(Operation::marker, DAT_COMPLETION_SUPPRESS_FLAG, 0, 0));
}

adapter::RemoteKey SendQueue::bind(const adapter::Bind& bind) {
    const std::lock_guard lock(mutex_);
    attachment_.pending();  // lets go of the windows of binds that have finished
    // A bind cannot be held, since its key comes from the device. So nothing before it can be.
    if (phase_ == Phase::holding) phase_ = Phase::running;
    send_held(/*heed_fences=*/false);
    if (!make_room() || (phase_ == Phase::running && (!held_.empty() || room_in_device() == 0))) {
        throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
    }

    // All that can fail comes before the window changes.
    auto& window = static_cast<Window&>(bind.window);
    std::list<QueuedBind> queued{{bind.owner, nullptr}};
    std::erase_if(windows_tied_here_, [](const auto& tied) { return tied.expired(); });
    windows_tied_here_.reserve(windows_tied_here_.size() + 1);
    const SharedWindow hardware = phase_ == Phase::running ? window.prepare(bind) : nullptr;

    queued.front().window = hardware;
    {
        const std::lock_guard completions_lock(attachment_.mutex());
        binds_.splice(binds_.end(), queued);
        routine_ = false;
    }
    Slot& slot = record(Operation::bind, bind.flags, 0, bind.cookie);
    if (hardware) {
        if ((*hardware)->type == IBV_MW_TYPE_2) windows_tied_here_.push_back(hardware);
        slot.debt = Debt::completion;
        unsignalled_ = 0;
        // DAT has a bind wait for all earlier requests.
        track_fences(Operation::bind, DAT_COMPLETION_BARRIER_FENCE_FLAG, posted_ - 1);
        const ibv_send_wr work{.wr_id = slot.id(),
                               .send_flags = IBV_SEND_SIGNALED | IBV_SEND_FENCE};
        if (window.post(*hardware_, work, bind) != 0) on_refused(slot);
    } else if (phase_ == Phase::running) {
        track_fences(Operation::bind, bind.flags, posted_ - 1);
        submit_nothing(slot);
    } else if (phase_ == Phase::flushed) {
        flush_recorded();
    }
    return window.key();
}

// Starting.

void SendQueue::connect_to(ibv_qp& hardware, std::uint32_t inline_bytes,
                           bool mixes_fences_and_reads) noexcept {
    const std::lock_guard lock(mutex_);
    hardware_ = &hardware;
    inline_bytes_ = device_inline_bytes_ = inline_bytes;
    holds_reads_ = !mixes_fences_and_reads;
}

void SendQueue::start() noexcept {
    const std::lock_guard lock(mutex_);
    if (phase_ == Phase::holding) phase_ = Phase::running;
    send_held();
}

void SendQueue::refill() noexcept {
    if (!outgrows_device() && !holds_reads_) return;
    const std::lock_guard lock(mutex_);
    send_held();
}

// The request that fills the window is always signalled, since no probe can pass those behind it.
void SendQueue::send_held(bool heed_fences) noexcept {
    if (phase_ != Phase::running) return;
    if (fenced_read_) forget_finished_reads();
    for (std::size_t room = room_in_device(); room != 0 && !held_.empty(); --room) {
        HeldRequest& held = held_.front();
        if (heed_fences && !pass_fences(held.request)) break;
        held.request.segments = held.segments;
        if (room == 1) unsignalled_ = most_unsignalled_;
        track_fences(held.request.operation, held.request.flags, posted_ - held_.size());
        submit(*held.slot, held.request);
        held_.pop_front();
        if (phase_ != Phase::running) return;
    }
    const std::uint32_t usual_limit = outgrows_device() ? window_ - 1 : depth_;
    fast_limit_ = held_.empty() && !fenced_read_ ? usual_limit : 0;
}

// A fence holds back the requests behind it too, so they may be sending what a read will bring.
// None of them can go inline until that read has finished.
void SendQueue::track_fences(Operation operation, std::uint8_t flags,
                             std::uint32_t position) noexcept {
    if (last_read_ && is_fenced(flags)) {
        fenced_read_ = last_read_;
        forget_finished_reads();
        if (fenced_read_) fast_limit_ = 0;
    }
    if (has_reply(operation)) last_read_ = position;
}

void SendQueue::forget_finished_reads() noexcept {
    const std::lock_guard lock(attachment_.mutex());
    for (auto* read : {&last_read_, &fenced_read_}) {
        if (*read && **read - finished_ >= posted_ - finished_) read->reset();
    }
    inline_bytes_ = fenced_read_ ? 0 : device_inline_bytes_;
}

// Whether the next request may go to the device. A read that does loses its fence, which it has
// passed. If it may not, the next completion is reported to the Health.
bool SendQueue::pass_fences(adapter::Request& request) noexcept {
    if (!holds_reads_ || !has_reply(request.operation)) return true;
    const std::lock_guard lock(attachment_.mutex());
    const std::uint32_t first_held = posted_ - held_.size();
    for (std::uint32_t position = finished_; position != first_held; ++position) {
        const Slot& earlier = slot_at(position);
        if (has_reply(earlier.operation)
                ? is_fenced(request.flags)
                : is_fenced(earlier.flags) || earlier.operation == Operation::bind) {
            reports_room_ = true;
            routine_ = false;
            return false;
        }
    }
    request.flags &= ~DAT_COMPLETION_BARRIER_FENCE_FLAG;
    return true;
}

// If that is too little for the held requests, the next completion is reported to the Health.
std::size_t SendQueue::room_in_device() noexcept {
    if (!outgrows_device()) return SIZE_MAX;
    const std::lock_guard lock(attachment_.mutex());
    const std::size_t room = window_ - (posted_ - finished_ - probes_ - held_.size());
    reports_room_ = room < held_.size();
    if (reports_room_) routine_ = false;
    return room;
}

void SendQueue::probe() noexcept {
    const std::lock_guard lock(mutex_);
    post_probe();
}

}  // namespace dapple::verbs
