#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "adapter/queues/lane_queue.h"
#include "adapter/queues/send_queue.h"
#include "verbs_adapter/device/memory.h"
#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/gather_list.h"
#include "verbs_adapter/queues/health.h"
#include "verbs_adapter/queues/translation.h"
#include "verbs_adapter/queues/wr_context.h"

namespace dapple::verbs {

// Takes the core's send queue to the device and back.
//
// A suppressed request is posted unsignalled, and is known to have finished when a later one has.
// To learn the fate of the last few, the queue posts a probe: a signalled RDMA write of no bytes,
// which needs no key and which the peer's program never sees.
//
// Requests beyond the hardware depth are held in software. So are reads that a fence applies to, on
// a device that would mishandle them.
class SendQueue final : public CqeHandler, NonMovable {
public:
    SendQueue(const Device& device, CompletionQueue& completions,
              const adapter::QueuePairConfig& config, Health& health);

    // These take the domain's lock. A bind also needs the control lock.
    template <typename Accepted>
    bool try_post(const adapter::Request& request, const Accepted& accepted) noexcept;
    DAT_RETURN post(const adapter::Request& request) noexcept;
    void await_credit() noexcept;
    adapter::RemoteKey bind(const adapter::Bind& bind);

    // These need the control lock alone.
    std::uint32_t hardware_entries() const noexcept { return hardware_depth_ + spare_entries(); }
    std::shared_ptr<ibv_cq> hardware_cq() { return hardware_room_.claim(hardware_entries()); }
    // The device will not destroy a queue pair that a type 2 window is bound through.
    void destroy_tied_windows() noexcept;

    // The rest need the domain's lock.
    // For a lane's request, which has a credit. If that fails, so does the connection.
    void enqueue(const adapter::Request& request) noexcept;
    void complete(const ibv_wc& cqe) noexcept override;
    // Whether the CQE of a plain request does no more than end that one, with success.
    bool is_routine(const ibv_wc& cqe, const WrContext& context) const noexcept {
        return routine_.admits(cqe) && &context == &wqes_.front();
    }
    // In place of complete(), for such a CQE.
    [[gnu::always_inline]] adapter::Completion hand_over() noexcept {
        const adapter::Completion completion = wqes_.hand_over_oldest();
        // Whoever translates it then needs no code for the other operations.
        if (!is_send_or_write(completion.operation)) __builtin_unreachable();
        return completion;
    }

    // Requests are held in software until start(), which sends them.
    void connect_to(ibv_qp& hardware, std::uint32_t inline_bytes) noexcept;
    void start() noexcept;
    void probe() noexcept;
    // Gives the device what has been waiting for room in it.
    void send_held(bool heed_fences = true) noexcept;

    // How many requests are not known to have finished. Asking makes sure that this will fall to 0.
    std::uint32_t unfinished() noexcept;
    // From now on, every completion is reported to the Health.
    void report_progress() noexcept;
    DAT_DTO_COMPLETION_STATUS first_failure() const noexcept { return wqes_.first_failure(); }
    // DAT has one status for this and for the device's own faults.
    bool ran_out_of_retries() const noexcept { return ran_out_of_retries_; }

    // Closing. After stop(), nothing more goes to the device. Once that has been told to flush,
    // is_settled() says whether any request may still succeed. flush() then ends the rest.
    void stop() noexcept;
    bool is_settled() const noexcept;
    void flush() noexcept;

private:
    static constexpr std::uint32_t kMostUnsignalled = 15;
    static constexpr std::uint32_t kMostProbes = 2;
    static_assert(kMostUnsignalled + kMostProbes == Device::kSpareEntries);

    enum class Phase : std::uint8_t { holding, running, stopped, flushed };

    enum class Stage : std::uint8_t {
        not_posted,
        unsignalled,  // the device gives a CQE only if it fails
        signalled,
        has_cqe,
    };

    struct Wqe : WrContext {
        DAT_HANDLE owner;
        std::uint64_t cookie;
        std::uint32_t length;
        adapter::Operation operation;  // `marker` for a probe
        std::uint8_t flags;
        Stage stage;
        std::uint8_t status;  // a DAT_DTO_COMPLETION_STATUS, once it has its CQE
    };

    struct HeldRequest {
        Wqe* wqe;
        adapter::Request request;
    };

    static bool is_fenced(std::uint8_t flags) noexcept {
        return (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0;
    }
    static bool is_send_or_write(adapter::Operation operation) noexcept {
        return operation == adapter::Operation::send || operation == adapter::Operation::write;
    }
    static unsigned send_flags(std::uint8_t flags) noexcept;

    std::uint32_t spare_entries() const noexcept { return most_unsignalled_ + kMostProbes; }
    bool outgrows_device() const noexcept { return hardware_depth_ < depth_; }
    void catch_up() const noexcept { hardware_room_.queue().catch_up(); }

    // Posting.
    Wqe& record(const adapter::Request& request, DAT_HANDLE owner) noexcept;
    void describe(const adapter::Request& request) noexcept;
    void submit(Wqe& wqe, const adapter::Request& request) noexcept;
    void submit_gathered(Wqe& wqe, const adapter::Request& request, unsigned flags) noexcept;
    void post_work(Wqe& wqe, const adapter::Request& request, WrContext::Kind kind,
                   unsigned flags) noexcept;
    void submit_nothing(Wqe& wqe) noexcept;
    DAT_RETURN submit_or_hold(adapter::Request request) noexcept;
    DAT_RETURN hold(const adapter::Request& request) noexcept;
    bool find_credit() noexcept;
    void track_fences(adapter::Operation operation, std::uint8_t flags) noexcept;
    bool pass_fences(adapter::Request& request) noexcept;
    std::size_t room_in_device() noexcept;
    [[gnu::cold, gnu::noinline]] void on_refused(std::uint64_t wr_id) noexcept;

    // Completing.
    void retire_through(Wqe& wqe, ibv_wc_status status) noexcept;
    void retire_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept;

    const std::uint32_t depth_;
    const std::uint32_t hardware_depth_;
    const std::uint32_t most_unsignalled_;
    queues::SendQueue<Wqe> wqes_;
    DAT_HANDLE owner_;

    // The fast path is for fewer credits in use than this. It is 0 unless running with none held.
    std::uint32_t fast_limit_ = 0;
    std::uint32_t unsignalled_ = 0;   // in a row, up to the last
    std::uint32_t inline_bytes_ = 0;  // 0 while there are `fenced_reads_`
    Routine routine_;                 // the oldest request's success needs no more than its end
    Phase phase_ = Phase::holding;
    ibv_qp* hardware_ = nullptr;
    ibv_send_wr work_{.num_sge = 1};  // which it has again after each post
    ibv_send_wr* refused_ = nullptr;
    GatherList gather_list_;

    std::list<HeldRequest> held_;
    const bool holds_reads_;    // until the fences before them are passed
    const bool signals_reads_;  // and fenced requests, even suppressed ones
    std::uint32_t device_inline_bytes_ = 0;
    std::uint32_t reads_ = 0;         // and atomics, that the device has
    std::uint32_t fenced_reads_ = 0;  // the oldest of those, which a fence waits for
    std::uint32_t overtaken_ = 0;     // WQEs from the oldest up to the last that has its CQE
    std::uint32_t probes_ = 0;
    bool reports_progress_ = false;
    bool reports_room_ = false;      // once, for requests that are held
    std::list<SharedWindow> binds_;  // one for each that is queued
    Health& health_;
    queues::LaneQueue* const lane_;  // if it is a lane's, whose CQEs are never routine
    bool ran_out_of_retries_ = false;

    // Under the control lock.
    CompletionQueue::HardwareRoom hardware_room_;
    std::vector<std::weak_ptr<Owned<ibv_mw>>> windows_tied_here_;
};

// For a send or a write of one segment that is not empty, with no flag but SUPPRESS. That lets the
// compiler drop most of the branches below.
template <typename Accepted>
bool SendQueue::try_post(const adapter::Request& request, const Accepted& accepted) noexcept {
    queues::DomainMember::Shortcut lock(wqes_.domain());
    if (!lock || wqes_.credits().used >= fast_limit_) [[unlikely]] {
        return false;
    }
    accepted();
    GatherList::point_at_one(work_, request.segments.front());
    submit_gathered(record(request, owner_), request, 0);
    return true;
}

[[gnu::always_inline]] inline SendQueue::Wqe& SendQueue::record(const adapter::Request& request,
                                                                DAT_HANDLE owner) noexcept {
    Wqe& wqe = wqes_.post(request, owner);
    wqe.handler = this;
    wqe.stage = Stage::not_posted;
    wqe.status = DAT_DTO_SUCCESS;  // so that the four small fields are one store
    return wqe;
}

// `work_` has its segments already, and `flags` are the send_flags() of the request.
[[gnu::always_inline]] inline void SendQueue::submit_gathered(Wqe& wqe,
                                                              const adapter::Request& request,
                                                              unsigned flags) noexcept {
    // Inline data is copied now, and a fenced request may be waiting for a read to bring it.
    const bool is_simple = !has_reply(request.operation) && (flags & IBV_SEND_FENCE) == 0;
    if (is_simple && request.length <= inline_bytes_) flags |= IBV_SEND_INLINE;

    if (!wqes_.is_suppressed(request) && is_send_or_write(request.operation)) [[likely]] {
        post_work(wqe, request, WrContext::Kind::plain_request, flags | IBV_SEND_SIGNALED);
        return;
    }
    // A held read waits to hear of a fence, and a read that is overtaken must be heard of itself.
    if (!wqes_.is_suppressed(request) || (!is_simple && signals_reads_) ||
        unsignalled_ >= most_unsignalled_) {
        post_work(wqe, request, WrContext::Kind::other, flags | IBV_SEND_SIGNALED);
        return;
    }
    // Requests that have finished unknown to us must not cost the program any of its depth.
    wqes_.credits().limit = depth_ + most_unsignalled_;
    post_work(wqe, request, WrContext::Kind::other, flags);
}

[[gnu::always_inline]] inline void SendQueue::post_work(Wqe& wqe, const adapter::Request& request,
                                                        WrContext::Kind kind,
                                                        unsigned flags) noexcept {
    const bool is_signalled = (flags & IBV_SEND_SIGNALED) != 0;
    wqe.stage = is_signalled ? Stage::signalled : Stage::unsignalled;
    unsignalled_ = is_signalled ? 0 : unsignalled_ + 1;
    describe(request);
    work_.wr_id = wqe.id(kind);
    work_.send_flags = flags;
    if (::ibv_post_send(hardware_, &work_, &refused_) != 0) [[unlikely]] {
        on_refused(work_.wr_id);
    }
}

// Fills in the fields that depend on the operation.
[[gnu::always_inline]] inline void SendQueue::describe(const adapter::Request& request) noexcept {
    using adapter::Operation;
    if (request.operation == Operation::send) [[likely]] {
        work_.opcode = IBV_WR_SEND;
        return;
    }
    const auto key = [&] { return value_of(request.remote_key); };
    switch (request.operation) {
        case Operation::send_invalidate:
            work_.opcode = IBV_WR_SEND_WITH_INV;
            work_.invalidate_rkey = key();
            return;
        case Operation::send_datagram: {
            const auto& peer = *static_cast<const AddressHandle*>(request.destination);
            work_.opcode = IBV_WR_SEND;
            work_.wr.ud = {peer.hardware(), request.destination_queue, peer.key()};
            return;
        }
        case Operation::write:
            work_.opcode = IBV_WR_RDMA_WRITE;
            work_.wr.rdma = {request.remote_address, key()};
            return;
        case Operation::write_immediate:
            work_.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
            work_.imm_data = immediate_to_device(request.immediate);
            work_.wr.rdma = {request.remote_address, key()};
            return;
        case Operation::read:
            work_.opcode = IBV_WR_RDMA_READ;
            work_.wr.rdma = {request.remote_address, key()};
            return;
        case Operation::fetch_add:
            work_.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
            work_.wr.atomic = {request.remote_address, request.add_or_compare, 0, key()};
            return;
        default:
            work_.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
            work_.wr.atomic = {request.remote_address, request.add_or_compare, request.swap, key()};
            return;
    }
}

}  // namespace dapple::verbs
