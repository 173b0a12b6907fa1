#pragma once

#include <dat2/dat_ib_extensions.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>

#include "tool/bench/buffer.h"
#include "tool/bench/connector.h"
#include "tool/bench/control.h"
#include "tool/bench/ia.h"
#include "tool/bench/job.h"
#include "tool/bench/tagged_calls.h"

namespace dapple::bench {

// One side of a connection that carries a job's messages. Its receives are posted ahead, and one
// EVD takes all completions, each of which is checked for status, order and length.
//
// Messages are numbered. Each has a slot in the outbox and in the inbox; unless payloads are
// checked or a ball has several messages, all share one, as in other libraries' benchmarks.
class Link : NonMovable {
public:
    Link(std::shared_ptr<const Ia> ia, const Job& job, Side side);
    ~Link();

    // Returns once both sides are ready to receive.
    void connect(const Control& control);

    const Ia& ia() const noexcept { return *ia_; }
    std::uint32_t window() const noexcept { return window_; }
    std::uint32_t receive_depth() const noexcept { return receive_depth_; }
    std::uint32_t peer_receive_depth() const noexcept { return remote_.receive_depth; }
    std::uint32_t slots() const noexcept { return slots_; }

    std::span<std::byte> inbox(std::uint64_t message) const noexcept {
        return {buffer_.data() + in_offset(message), size_};
    }
    std::span<std::byte> outbox(std::uint64_t message) const noexcept {
        return {buffer_.data() + out_offset(message), size_};
    }

    // Sends and writes go from outbox to inbox, and so do reads, the other way. An atomic adds one
    // to the first word of the other side's inbox, and leaves the old value in this side's.
    // The last request before a wait for all of them is never suppressed.
    [[gnu::always_inline]] void post(Operation operation, std::uint64_t message,
                                     bool is_last = false) {
        if (operation == Operation::inject) return inject(outbox(message), tag_of(message));
        if (++suppressed_ == signal_every_ || is_last) suppressed_ = 0;
        const DAT_COMPLETION_FLAGS flags = suppressed_ == 0 ? kFlags : DAT_COMPLETION_SUPPRESS_FLAG;
        const DAT_DTO_COOKIE cookie = next_request();
        if (operation == Operation::send) {
            DAT_LMR_TRIPLET from = local(out_offset(message));
            check(dat_ep_post_send(endpoint_, 1, &from, cookie, flags), "dat_ep_post_send");
        } else if (operation == Operation::tagged) {
            DAT_LMR_TRIPLET from = local(out_offset(message));
            check(tags_.send(endpoint_, 1, &from, cookie, tag_of(message), nullptr, flags),
                  "dapple_tag_send");
        } else if (operation == Operation::write) {
            DAT_LMR_TRIPLET from = local(out_offset(message));
            const DAT_RMR_TRIPLET to = remote(in_offset(message));
            check(dat_ep_post_rdma_write(endpoint_, 1, &from, cookie, &to, flags),
                  "dat_ep_post_rdma_write");
        } else {
            post_fetch(operation, message, cookie, flags);
        }
    }

    // An empty send, to a side that expects no data by send.
    void signal() {
        await_requests(window_ - 1);
        check(dat_ep_post_send(endpoint_, 0, nullptr, next_request(), kFlags), "dat_ep_post_send");
    }

    void post_receive() {
        const std::uint64_t message = receives_posted_++;
        DAT_LMR_TRIPLET to = local(in_offset(message));
        const DAT_DTO_COOKIE cookie{.as_64 = kReceive | message};
        if (receives_tags_) {
            return check(tags_.recv(endpoint_, 1, &to, cookie, tag_of(message), 0),
                         "dapple_tag_recv");
        }
        check(dat_ep_post_recv(endpoint_, receive_size_ != 0 ? 1 : 0, &to, cookie, kFlags),
              "dat_ep_post_recv");
    }

    // Takes one completion, if there is one.
    [[gnu::always_inline]] void poll() {
        DAT_EVENT event;
        if (const DAT_RETURN status = dat_evd_dequeue(completions_, &event)) {
            if (DAT_GET_TYPE(status) != DAT_QUEUE_EMPTY) check(status, "dat_evd_dequeue");
            return idle();
        }
        const DAT_DTO_COMPLETION_EVENT_DATA& done = event.event_data.dto_completion_event_data;
        if (done.status != DAT_DTO_SUCCESS) reject(done);
        if (done.user_cookie.as_64 - requests_done_ < signal_every_) {
            requests_done_ = done.user_cookie.as_64 + 1;  // with those suppressed before it
        } else if (done.user_cookie.as_64 == (kReceive | received_) &&
                   done.transfered_length == receive_size_) {
            ++received_;
        } else {
            reject(done);
        }
    }

    // Notes a turn of a wait in which nothing happened. Makes no DAT call.
    void idle() {
        if (--turns_until_break_ == 0) [[unlikely]] {
            take_break();
        }
    }

    std::uint64_t outstanding_requests() const noexcept {
        return requests_posted_ - requests_done_;
    }
    std::uint64_t received() const noexcept { return received_; }

    void await_requests(std::uint32_t most_outstanding = 0) {
        while (outstanding_requests() > most_outstanding) poll();
    }

    // Waits for every request that will have a completion.
    void await_signalled() { await_requests(suppressed_); }

    // Waits for the next message or signal that has not been awaited yet.
    void await_receive() {
        while (received_ == awaited_) poll();
        ++awaited_;
    }

private:
    static constexpr DAT_COMPLETION_FLAGS kFlags = DAT_COMPLETION_DEFAULT_FLAG;
    static constexpr std::uint64_t kReceive = std::uint64_t{1} << 63;  // marks a cookie
    static constexpr std::uint64_t kTags = 1024;  // in turn; those of bystanders come after them

    struct Remote {
        DAT_VADDR address;
        DAT_RMR_CONTEXT key;
        std::uint32_t receive_depth;
    };

    std::size_t in_offset(std::uint64_t message) const noexcept {
        return (message & (slots_ - 1)) * size_;
    }
    std::size_t out_offset(std::uint64_t message) const noexcept {
        return box_size_ + in_offset(message);
    }
    DAT_LMR_TRIPLET local(std::size_t offset) const noexcept {
        return {reinterpret_cast<DAT_VADDR>(buffer_.data()) + offset, size_, region_.local_key};
    }
    DAT_RMR_TRIPLET remote(std::size_t offset) const noexcept {
        return {remote_.address + offset, size_, remote_.key};
    }
    static std::uint64_t tag_of(std::uint64_t message) noexcept { return message % kTags; }
    DAT_DTO_COOKIE next_request() noexcept { return {.as_64 = requests_posted_++}; }

    void inject(std::span<const std::byte> bytes, std::uint64_t tag) {
        while (const DAT_RETURN status =
                   tags_.inject(endpoint_, bytes.data(), bytes.size(), tag, nullptr)) {
            if (DAT_GET_TYPE(status) != DAT_INSUFFICIENT_RESOURCES)
                check(status, "dapple_tag_inject");
            idle();
        }
    }
    void place_bystanders();

    void post_fetch(Operation operation, std::uint64_t message, DAT_DTO_COOKIE cookie,
                    DAT_COMPLETION_FLAGS flags);
    // Throws if the other side has left. A target that computes does so here.
    [[gnu::cold]] void take_break();
    [[noreturn, gnu::cold]] void reject(const DAT_DTO_COMPLETION_EVENT_DATA& done) const;

    const Side side_;
    const std::uint32_t size_;
    const bool is_tagged_;
    const bool receives_tags_;
    const Bystanders bystanders_;
    const TaggedCalls tags_;
    const std::uint32_t idle_endpoints_;
    const std::uint32_t slots_;  // a power of two
    const std::uint32_t window_;
    const std::uint32_t signal_every_;
    const std::uint32_t receive_size_;
    const std::uint32_t receive_depth_;
    const std::size_t box_size_;
    const std::chrono::microseconds computing_;
    const std::uint32_t turns_between_breaks_;

    const Buffer buffer_;  // the inbox, then the outbox
    const std::shared_ptr<const Ia> ia_;
    const Region region_;
    DAT_EVD_HANDLE completions_;
    DAT_EP_HANDLE endpoint_ = DAT_HANDLE_NULL;
    const Control* control_ = nullptr;
    Remote remote_{};

    std::uint64_t requests_posted_ = 0;
    std::uint64_t requests_done_ = 0;
    std::uint64_t receives_posted_ = 0;
    std::uint64_t received_ = 0;
    std::uint64_t awaited_ = 0;
    std::uint32_t suppressed_ = 0;  // the latest requests, since one was signalled
    std::uint32_t turns_until_break_ = turns_between_breaks_;
};

}  // namespace dapple::bench
