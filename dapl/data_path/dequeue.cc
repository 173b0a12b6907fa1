#include <sched.h>

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/data_path/install.h"
#include "dapl/events/evd.h"
#include "dapl/objects/datagram_route.h"
#include "dapl/objects/ep.h"

// Posting, dequeuing and waiting. Nothing here locks, allocates or enters the kernel unless someone
// sleeps or a CNO listens. The relaxed loads are hints: what they lead to is settled under the
// mutex.
namespace dapple {
namespace {

using adapter::Operation;

// A spinning waiter reads the clock once in this many polls.
constexpr unsigned kPollsPerClockReading = 32;
// After this long it starts to yield, in case whoever it waits for needs its core.
constexpr std::chrono::microseconds kSpinBeforeYielding{10};

bool is_software(const Event& event) noexcept { return event.number == DAT_SOFTWARE_EVENT; }

void describe_extension(const adapter::Completion& completion, DAT_IB_DTOS operation,
                        DAT_IB_EXT_TYPE type, DAT_EVENT& out) noexcept {
    out.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT);
    out.event_data.dto_completion_event_data.operation = static_cast<DAT_DTOS>(operation);
    const bool succeeded = completion.status == DAT_DTO_SUCCESS;
    store_extension(out, {.type = type,
                          .status = succeeded ? DAT_OP_SUCCESS : DAT_IB_OP_ERR,
                          .val = {.immed = {completion.detail}}});
}

[[gnu::always_inline]] inline void count_arrival(const adapter::Completion& completion,
                                                 DAT_EP_COUNTERS counter) noexcept {
    Ep* ep = Ep::find(completion.owner);
    if (ep != nullptr && completion.status == DAT_DTO_SUCCESS) {
        ep->counters.add_transfer(counter, completion.length);
    }
}

[[gnu::noinline]] void describe_uncommon(Ia& ia, const adapter::Completion& completion,
                                         DAT_EVENT& out) noexcept {
    DAT_DTO_COMPLETION_EVENT_DATA& dto = out.event_data.dto_completion_event_data;
    switch (completion.operation) {
        case Operation::bind:
            out.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
            out.event_data.rmr_completion_event_data = {
                completion.owner, {.as_64 = completion.cookie}, completion.status};
            break;
        case Operation::receive_invalidate: {
            dto.operation = DAT_DTO_RECEIVE_WITH_INVALIDATE;
            dto.rmr_context = completion.detail;
            count_arrival(completion, DCNT_EP_RECV);
            ia.windows.note_invalidated(adapter::RemoteKey{completion.detail});
            break;
        }
        case Operation::write_immediate:
            describe_extension(completion, DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED,
                               out);
            break;
        case Operation::receive_write_immediate:
            describe_extension(completion, DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA,
                               out);
            count_arrival(completion, DCNT_EP_RECV_RDMA_IMM);
            break;
        case Operation::fetch_add:
            describe_extension(completion, DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, out);
            break;
        case Operation::compare_swap:
            describe_extension(completion, DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, out);
            break;
        case Operation::send_datagram:
            describe_extension(completion, DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND, out);
            break;
        case Operation::receive_datagram:
            describe_extension(completion, DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, out);
            count_arrival(completion, DCNT_EP_RECV_UD);
            break;
        default:
            break;
    }
}

}  // namespace

[[gnu::always_inline]] inline void Evd::expand_software_event(const Event& event,
                                                              DAT_EVENT& out) noexcept {
    out.event_number = DAT_SOFTWARE_EVENT;
    out.evd_handle = handle();
    out.event_data.software_event_data.pointer = event.subject;
}

[[gnu::always_inline]] inline void Evd::expand(const adapter::Completion& completion,
                                               DAT_EVENT& out) noexcept {
    out.event_number = DAT_DTO_COMPLETION_EVENT;
    out.evd_handle = handle();
    DAT_DTO_COMPLETION_EVENT_DATA& dto = out.event_data.dto_completion_event_data;
    dto = {.ep_handle = completion.owner,
           .user_cookie = {.as_64 = completion.cookie},
           .status = completion.status,
           .transfered_length = completion.length,
           .operation = DAT_DTO_SEND};

    const Operation operation = completion.operation;
    if (operation == Operation::send) return;
    if (operation == Operation::receive) {
        dto.operation = DAT_DTO_RECEIVE;
        count_arrival(completion, DCNT_EP_RECV);
    } else if (operation == Operation::write) {
        dto.operation = DAT_DTO_RDMA_WRITE;
    } else if (operation == Operation::read) {
        dto.operation = DAT_DTO_RDMA_READ;
    } else if (operation == Operation::marker) {
        take_marked(out);
    } else {
        describe_uncommon(ia(), completion, out);
    }
}

[[gnu::always_inline]] inline bool Evd::take_from_ring(DAT_EVENT& out) noexcept {
    if (spilled_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
        refill_ring();
    }
    Event event;
    if (!ring_.pop(event)) return false;
    is_software(event) ? expand_software_event(event, out) : expand_provider_event(event, out);
    return true;
}

[[gnu::always_inline]] inline std::size_t Evd::take_completion(DAT_EVENT& out) noexcept {
    adapter::Completion completion;
    const std::size_t found = completions_->poll(completion);
    if (found != kNothing) expand(completion, out);
    return found;
}

template <Evd::Source kSource>
[[gnu::always_inline]] inline std::size_t Evd::take(DAT_EVENT& out) noexcept {
    std::size_t found = kSource != Source::completions && take_from_ring(out) ? 1 : kNothing;
    if (kSource != Source::ring && found == kNothing) found = take_completion(out);
    if (has_cno_.load(std::memory_order_relaxed)) [[unlikely]] {
        // An event whose stamp is not yet visible may have been posted while the last trigger
        // stood, and then it brings no other.
        if (found != kNothing || triggered_.load(std::memory_order_relaxed) ||
            (kSource != Source::completions && ring_.size() != 0)) {
            match_trigger_to_events();
        }
    }
    return found;
}

void Evd::take_marked(DAT_EVENT& out) noexcept {
    std::unique_lock lock(ia().mutex());
    const Event event = held_.front();
    held_.pop();
    if (held_.empty()) overflow_reported_at_.store(~std::uint64_t{0}, std::memory_order_relaxed);
    lock.unlock();
    expand_provider_event(event, out);
}

void Evd::expand_provider_event(Event event, DAT_EVENT& out) noexcept {
    out = {.event_number = static_cast<DAT_EVENT_NUMBER>(event.number), .evd_handle = handle()};
    DAT_EVENT_DATA& data = out.event_data;
    if (is_request(event)) {
        data.cr_arrival_event_data = {.sp_handle = {.psp_handle = event.subject},
                                      .local_ia_address_ptr = ia().address(),
                                      .conn_qual = event.qualifier,
                                      .cr_handle = event.attachment,
                                      .truncate_flag = DAT_FALSE};
        if (event.number != DAT_CONNECTION_REQUEST_EVENT) {
            store_extension(out, {.type = DAT_IB_UD_CONNECT_REQUEST});
        }
    } else if (is_async(event)) {
        data.asynch_error_event_data = {.dat_handle = event.subject, .reason = event.count};
    } else if (event.number >= DAT_IB_EXTENSION_RANGE_BASE) {
        data.connect_event_data.ep_handle = event.subject;
        DatagramRoute::describe(ia(), event.attachment, out);
    } else {
        data.connect_event_data = {.ep_handle = event.subject,
                                   .private_data_size = event.count,
                                   .private_data = event.attachment};
    }
}

std::size_t Evd::pending() noexcept {
    return ring_.size() +
           (completions_ ? completions_->pending() : spilled_.load(std::memory_order_relaxed));
}

[[gnu::always_inline]] inline DAT_RETURN Evd::post_software_event(const DAT_EVENT& event) noexcept {
    if ((flags_ & DAT_EVD_SOFTWARE_FLAG) == 0) [[unlikely]] {
        return bad_argument(1);
    }
    if (event.event_number != DAT_SOFTWARE_EVENT) [[unlikely]] {
        return bad_argument(2);
    }
    if (!ring_.push({.number = DAT_SOFTWARE_EVENT,
                     .subject = event.event_data.software_event_data.pointer})) {
        return refuse_software_event();
    }
    // Sequentially consistent: pairs with the store in update_listening().
    if (listening_.load()) announce();
    return DAT_SUCCESS;
}

// One function for each source, so that none saves registers for another's code.
template <Evd::Source kSource>
[[gnu::noinline]] DAT_RETURN Evd::dequeue_from(DAT_EVENT& out) noexcept {
    counters.add(DCNT_EVD_DEQUEUE);
    if (take<kSource>(out) == kNothing) {
        counters.add(DCNT_EVD_DEQUEUE_NOT_FOUND);
        return DAT_QUEUE_EMPTY;  // with no class bit: programs compare it with ==
    }
    counters.add(DCNT_EVD_DEQUEUE_FOUND);
    return DAT_SUCCESS;
}

// The usual case of dequeue_from<Source::ring>(), which needs no stack frame.
[[gnu::noinline]] DAT_RETURN Evd::dequeue_software_event(DAT_EVENT& out) noexcept {
    Event event;
    if (spilled_.load(std::memory_order_relaxed) != 0 || !ring_.try_pop(event, is_software))
        [[unlikely]] {
        return dequeue_from<Source::ring>(out);
    }
    expand_software_event(event, out);
    counters.add(DCNT_EVD_DEQUEUE);
    counters.add(DCNT_EVD_DEQUEUE_FOUND);
    if (has_cno_.load(std::memory_order_relaxed)) match_trigger_to_events();
    return DAT_SUCCESS;
}

[[gnu::always_inline]] inline DAT_RETURN Evd::dequeue(DAT_EVENT& out) noexcept {
    if (sleepers_.any()) return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    if (source_ == Source::completions) return dequeue_from<Source::completions>(out);
    return source_ == Source::ring ? dequeue_software_event(out) : dequeue_from<Source::both>(out);
}

std::size_t Evd::take_when(std::size_t threshold, DAT_EVENT& out) noexcept {
    if (threshold > 1 && pending() < threshold) return kNothing;
    return completions_ ? take<Source::both>(out) : take<Source::ring>(out);
}

[[gnu::always_inline]] inline void Evd::end_wait() noexcept {
    waiter_takes_arrivals_.store(false, std::memory_order_relaxed);
    if (has_cno_.load(std::memory_order_relaxed)) [[unlikely]] {
        // Either a producer sees that we have left, or we see its event.
        std::atomic_thread_fence(std::memory_order_seq_cst);
        match_trigger_to_events();
    }
}

DAT_RETURN Evd::wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& out,
                     DAT_COUNT& remaining) {
    if (threshold < 1 || static_cast<std::size_t>(threshold) > ring_.capacity()) {
        return bad_argument(3);
    }
    const Sleepers::Visit visit(sleepers_);
    if (!visit.is_first()) return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    counters.add(DCNT_EVD_WAIT);

    std::size_t found = kNothing;
    waiter_takes_arrivals_.store(true, std::memory_order_relaxed);  // at worst a needless trigger
    const DAT_RETURN status = await(visit, timeout, threshold, out, found);
    end_wait();
    // A poll that gave a completion has counted the rest already.
    const bool counted = status == DAT_SUCCESS && completions_ &&
                         out.event_number != DAT_SOFTWARE_EVENT && threshold == 1;
    remaining = static_cast<DAT_COUNT>(counted ? found - 1 + ring_.size() : pending());
    return status;
}

DAT_RETURN Evd::await(const Sleepers::Visit& visit, DAT_TIMEOUT timeout, std::size_t threshold,
                      DAT_EVENT& out, std::size_t& found) {
    constexpr DAT_RETURN kUnwaitable = failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE);
    // Acquire pairs with the release in set_waitable().
    const std::uint32_t interruptions = interruptions_.load(std::memory_order_acquire);
    if (!waitable_.load(std::memory_order_relaxed)) return kUnwaitable;
    const auto arrived = [&] { return (found = take_when(threshold, out)) != kNothing; };
    if (arrived()) return DAT_SUCCESS;

    const Deadline start = Clock::now();
    const Deadline deadline = deadline_after(timeout, start);
    for (Deadline now = start; now < deadline; now = Clock::now()) {
        if (now - start >= ia().spin_time()) {
            // As in OFA DAPL, a signal ends a wait for completions and no other.
            if (!sleep(visit, deadline, threshold, interruptions) && completions_) {
                return failure(DAT_INTERRUPTED_CALL);
            }
        } else if (now - start >= kSpinBeforeYielding) {
            ::sched_yield();
        }
        if (sleepers_.aborted()) return failure(DAT_ABORT);
        if (interruptions_.load(std::memory_order_relaxed) != interruptions) return kUnwaitable;
        for (unsigned poll = 0; poll < kPollsPerClockReading; ++poll) {
            if (arrived()) return DAT_SUCCESS;
        }
    }
    return failure(DAT_TIMEOUT_EXPIRED);
}

// False if a signal cut in.
bool Evd::sleep(const Sleepers::Visit& visit, Deadline deadline, std::size_t threshold,
                std::uint32_t interruptions) {
    std::unique_lock lock(ia().mutex());
    if (sleepers_.aborted() || interruptions_.load(std::memory_order_relaxed) != interruptions) {
        return true;
    }
    const std::uint32_t ticket = sleepers_.ticket();
    asleep_ = true;
    update_listening();
    ia().transport().hand_over();
    lock.unlock();

    const auto get_up = [&] {
        const std::lock_guard relock(ia().mutex());
        if (std::exchange(asleep_, false)) update_listening();
    };
    bool undisturbed = true;
    if (pending() < threshold) {
        counters.add(DCNT_EVD_WAIT_BLOCKED);
        try {
            undisturbed = visit.sleep(ticket, deadline);
        } catch (...) {  // the thread is cancelled
            get_up();
            end_wait();
            throw;
        }
    }
    get_up();
    return undisturbed;
}

namespace {

DAT_RETURN evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT* event) noexcept {
    Evd* evd = Evd::find(handle);
    if (evd == nullptr) return Evd::kInvalidHandle;
    return event != nullptr ? evd->post_software_event(*event) : bad_argument(2);
}

DAT_RETURN evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT* event) noexcept {
    Evd* evd = Evd::find(handle);
    if (evd == nullptr) return Evd::kInvalidHandle;
    return event != nullptr ? evd->dequeue(*event) : bad_argument(2);
}

DAT_RETURN evd_wait(DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                    DAT_EVENT* event, DAT_COUNT* remaining) {
    Evd* evd = Evd::find(handle);
    if (evd == nullptr) return Evd::kInvalidHandle;
    if (event == nullptr) return bad_argument(4);
    if (remaining == nullptr) return bad_argument(5);
    return evd->wait(timeout, threshold, *event, *remaining);
}

}  // namespace

void install_dequeue_calls(DAT_PROVIDER& table) {
    table.evd_post_se_func = evd_post_se;
    table.evd_dequeue_func = evd_dequeue;
    table.evd_wait_func = evd_wait;
}

}  // namespace dapple
