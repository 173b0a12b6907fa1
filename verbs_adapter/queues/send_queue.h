#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "adapter/queues.h"
#include "base/biased_mutex.h"
#include "verbs_adapter/device/memory.h"
#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/gather_list.h"
#include "verbs_adapter/queues/health.h"

namespace dapple::verbs {

// A queue pair's requests, from the post to the completion.
//
// A suppressed request is posted unsignalled, and is known to have finished when a later one has.
// To learn the fate of the last few, the queue posts a probe: a signalled RDMA write of no bytes,
// which needs no key and which the peer's program never sees.
//
// The queue may be deeper than the device's. Requests beyond that window are held in software.
// So are reads that a fence applies to, on a device that would mishandle them.
class SendQueue final : Source, NonMovable {
    static constexpr std::uint32_t kMostUnsignalled = 15;
    static constexpr std::uint32_t kMostProbes = 2;

public:
    // How much deeper than its window the hardware queue may have to be.
    static constexpr std::uint32_t kMostExtraEntries = kMostUnsignalled + kMostProbes;

    SendQueue(CompletionQueue& completions, const adapter::QueuePairConfig& config,
              std::uint32_t widest_window, Health& health);

    DAT_RETURN post(const adapter::Request& request) noexcept;

    // The rest need the reactor's mutex.
    adapter::RemoteKey bind(const adapter::Bind& bind);

    std::uint32_t hardware_depth() const noexcept { return window_ + extra_entries(); }
    const std::shared_ptr<ibv_cq>& lane() {
        return attachment_.lane(Wakes::always, hardware_depth());
    }

    // Requests are held in software until start(), which sends them.
    void connect_to(ibv_qp& hardware, std::uint32_t inline_bytes,
                    bool mixes_fences_and_reads) noexcept;
    void start() noexcept;
    void probe() noexcept;
    // Gives the device what has been waiting for room in it.
    void refill() noexcept;

    // How many requests are not known to have finished. Asking makes sure that this will fall to 0.
    std::uint32_t unfinished() noexcept;
    // From now on, every completion is reported to the Health.
    void report_progress() noexcept;

    // Closing. After stop(), nothing more goes to the device. Once that has been told to flush,
    // is_settled() says whether any request may still succeed. flush() then ends the rest.
    void stop() noexcept;
    bool is_settled() noexcept;
    void flush() noexcept;

    // The device will not destroy a queue pair that a type 2 window is bound through.
    void destroy_tied_windows() noexcept;

private:
    enum class Phase : std::uint8_t { holding, running, stopped, flushed };

    // What the device owes for a request.
    enum class Debt : std::uint8_t {
        not_posted,
        only_failure,  // it is unsignalled
        completion,
        paid,
    };

    struct Slot : Ticket {
        std::uint64_t cookie;
        std::uint32_t length;
        adapter::Operation operation;  // `marker` for a probe
        std::uint8_t flags;
        Debt debt;
        std::uint8_t status;  // a DAT_DTO_COMPLETION_STATUS, once paid
    };

    struct HeldRequest {
        Slot* slot;
        adapter::Request request;
        std::vector<adapter::Segment> segments;
    };

    struct QueuedBind {
        DAT_HANDLE owner;
        SharedWindow window;
    };

    std::uint32_t extra_entries() const noexcept { return most_unsignalled_ + kMostProbes; }
    bool outgrows_device() const noexcept { return window_ < depth_; }
    Slot& slot_at(std::uint32_t position) const noexcept { return slots_[position & mask_]; }
    std::uint32_t occupied() const noexcept { return posted_ - attachment_.vacancies().total(); }

    // Posting, under `mutex_`.
    Slot& record(adapter::Operation operation, std::uint8_t flags, std::uint32_t length,
                 std::uint64_t cookie) noexcept;
    void submit(Slot& slot, const adapter::Request& request) noexcept;
    void submit_nothing(Slot& slot) noexcept;
    DAT_RETURN post_any(const adapter::Request& posted) noexcept;
    DAT_RETURN hold(const adapter::Request& request) noexcept;
    bool make_room() noexcept;
    bool next_to_finish_is_suppressed() noexcept;
    void send_held(bool heed_fences = true) noexcept;
    void track_fences(adapter::Operation operation, std::uint8_t flags,
                      std::uint32_t position) noexcept;
    void forget_finished_reads() noexcept;
    bool pass_fences(adapter::Request& request) noexcept;
    std::size_t room_in_device() noexcept;
    void post_probe() noexcept;
    void on_refused(Slot& slot) noexcept;
    void flush_recorded() noexcept;

    // Completing, under the completion queue's mutex.
    void complete(const ibv_wc& done) noexcept override;
    void complete_slowly(Slot& slot, ibv_wc_status status) noexcept;
    void retire_next(DAT_DTO_COMPLETION_STATUS status) noexcept;
    void succeed(const Slot& slot, DAT_HANDLE owner) noexcept;

    // Constant.
    const std::uint32_t depth_;
    const std::uint32_t window_;
    const std::uint32_t most_unsignalled_;
    const std::uint32_t mask_;
    // A slot passes from the posting side to the completing side through the device, and the
    // driver's barriers order that.
    const std::unique_ptr<Slot[]> slots_;
    CompletionQueue::Attachment attachment_;
    DAT_HANDLE owner_;
    Health& health_;

    // The posting side.
    BiasedMutex mutex_;
    std::uint32_t posted_ = 0;
    std::uint32_t fast_limit_ =
        0;  // 0 unless running with none held: one test guards the fast path
    std::uint32_t unsignalled_ = 0;   // in a row, up to the last
    std::uint32_t inline_bytes_ = 0;  // 0 while there is a `fenced_read_`
    bool holds_reads_ = false;        // until the fences before them are passed
    bool suppresses_ = false;
    Phase phase_ = Phase::holding;
    ibv_qp* hardware_ = nullptr;
    ibv_send_wr work_{};
    GatherList gather_list_;
    std::list<HeldRequest> held_;
    std::uint32_t device_inline_bytes_ = 0;
    // The positions of the last read or atomic, and of the last that a fence waits for.
    std::optional<std::uint32_t> last_read_;
    std::optional<std::uint32_t> fenced_read_;
    std::optional<std::uint32_t> stalled_at_;  // the vacancies when a wait for room last failed
    std::vector<std::weak_ptr<Owned<ibv_mw>>> windows_tied_here_;  // under the reactor's mutex

    // The completing side.
    std::uint32_t finished_ = 0;
    std::uint32_t overtaken_ = 0;  // slots from `finished_` up to the last that is paid
    std::uint32_t probes_ = 0;
    bool routine_ = true;  // none of the cases that complete_slowly() handles is pending
    bool failed_ = false;
    bool reports_progress_ = false;
    bool reports_room_ = false;  // once, for requests that are held
    std::list<QueuedBind> binds_;
};

}  // namespace dapple::verbs
