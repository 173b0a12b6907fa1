#pragma once

#include <cstdint>

#include "adapter/payload.h"
#include "adapter/queues/completion_queue.h"
#include "dapl/tagged/flow.h"
#include "dapl/tagged/lanes.h"
#include "dapl/tagged/records.h"

namespace dapple::tagged {

// Which outcomes of a send the program is told of.
enum class Reports : std::uint8_t {
    all,
    failure,
    nothing,  // it is injected, so its one segment has no key, and lasts only for the call
};

constexpr bool are_send_flags(unsigned flags) noexcept {
    return (flags & ~DAT_COMPLETION_SUPPRESS_FLAG) == 0;
}
constexpr Reports reports_for(unsigned flags) noexcept {
    return flags == 0 ? Reports::all : Reports::failure;
}
constexpr bool is_told(Reports reports, DAT_DTO_COMPLETION_STATUS status) noexcept {
    return reports == Reports::all || (reports == Reports::failure && status != DAT_DTO_SUCCESS);
}

struct Outgoing {
    adapter::Segments segments;
    std::uint32_t length;
    std::uint64_t cookie;
    std::uint64_t tag;
    std::uint64_t data;
    bool has_data;
    Reports reports;
};

// An EP's tagged sends, from the post to the completion, under its domain's lock.
//
// They start in order, as the peer's credits allow. A short one goes whole. A long one is
// announced, and crosses the bulk lane once the peer has cleared it.
class Outbox : NonMovable {
public:
    struct Settings {
        DAT_EP_HANDLE ep;
        adapter::ProtectionDomain* domain;
        queues::CompletionQueue* completions;
        adapter::QueueShape shape;
        std::uint32_t device_segments;
    };

    Outbox(const Settings& settings, Lanes& lanes, Flow& flow);

    // What the message lane must hold.
    adapter::QueueShape packet_shape() const noexcept { return packet_shape_; }

    // False if the queue is full.
    bool send(const Outgoing& message) noexcept;
    // Its usual case on shared memory, for one segment. `try_send` is as Lane::try_send(), with the
    // lane first. If this is false, send() may follow.
    template <typename TrySend>
    bool try_at_once(const Outgoing& message, const TrySend& try_send) noexcept;

    // For a clearance or a credit, in a turn. The caller has asked the Flow.
    bool can_send_own() const noexcept { return lanes_.is_running() && own_packets_ < kMostOwn; }
    void send_own(const Header& header, std::uint32_t cost = 0) noexcept;

    // A message goes whole if it fits in that many bytes with any header.
    void start(std::uint32_t packet_bytes) noexcept;
    void post_what_is_due() noexcept;

    // False if no such message was announced.
    bool on_clearance(const Header& clearance) noexcept;
    void on_packet_finished(const adapter::Completion& completion) noexcept;
    void on_bulk_finished(const adapter::Completion& completion) noexcept;

    // Whether the lanes have been given all that there is. If not, the second asks for a review
    // when they have.
    bool is_drained() const noexcept {
        return queued_.empty() && announced_.empty() && cleared_.empty();
    }
    bool await_drain() noexcept { return !(reports_drain_ = !is_drained()); }

    // The lanes have finished or flushed their work. Flushes the rest, and all that follows.
    void close() noexcept;

private:
    // One packet in this many has a completion, which frees the records of those before it.
    static constexpr std::uint32_t kLongestRun = 32;
    static constexpr std::uint32_t kMostOwn = 2 * kLongestRun;
    // A header and an injected message.
    static constexpr std::uint32_t kBufferBytes = 192;
    static_assert(Header::kLongest + DAPPLE_TAG_INJECT_BYTES <= kBufferBytes);

    // Its first segment is for the header, in its buffer.
    struct Send : PooledRecord {
        Header header;
        std::uint64_t cookie;
        std::uint32_t segment_count;  // the program's
        std::uint32_t cleared_length;
        Reports reports;
        bool is_own;
        bool awaits_clearance;
    };

    static Header header_of(const Outgoing& message) noexcept {
        return {.type = Type::eager,
                .has_data = message.has_data,
                .length = message.length,
                .tag = message.tag,
                .data = message.data};
    }

    // False unless the packet has gone.
    [[gnu::always_inline]] bool settle(adapter::Sent sent) noexcept {
        if (sent == adapter::Sent::in_doubt) [[unlikely]] {
            lanes_.stop();
        }
        return sent == adapter::Sent::yes;
    }

    [[gnu::always_inline]] void report(const Header& header, std::uint64_t cookie,
                                       DAT_DTO_COMPLETION_STATUS status) noexcept {
        completions_.push({ep_, cookie, status == DAT_DTO_SUCCESS ? header.length : 0,
                           header.has_data ? 1U : 0U, status, adapter::Operation::tagged_send},
                          {header.tag, header.data, ep_});
    }

    void enqueue(const Outgoing& message) noexcept;
    bool start_next() noexcept;
    void post_packet(Send& send) noexcept;
    void post_bulk(Send& send) noexcept;
    void finish(Send& send, DAT_DTO_COMPLETION_STATUS status) noexcept;

    Lanes& lanes_;
    Flow& flow_;
    const DAT_EP_HANDLE ep_;
    std::uint32_t eager_bytes_ = 0;
    queues::CompletionQueue::TaggedReservation completions_;

    // A send is in one of these.
    List<Send> queued_;
    List<Send> in_packets_;  // on the message lane, and not known to have finished
    List<Send> announced_;
    List<Send> cleared_;
    List<Send> in_bulk_;

    std::uint32_t bulk_sends_ = 0;
    std::uint32_t own_packets_ = 0;
    std::uint32_t unsignalled_ = 0;  // packets in a row, up to the last
    bool reports_drain_ = false;
    bool is_closed_ = false;

    const adapter::QueueShape packet_shape_;
    RecordPool<Send> records_;
    const adapter::LaneBuffers buffers_;  // one for each record
};

template <typename TrySend>
[[gnu::always_inline]] inline bool Outbox::try_at_once(const Outgoing& message,
                                                       const TrySend& try_send) noexcept {
    const std::uint32_t cost = Terms::cost_of(message.length);
    if (completions_.credits().are_spent() || message.length > eager_bytes_ || !queued_.empty() ||
        !lanes_.is_running() || !flow_.allows(cost)) [[unlikely]] {
        return false;
    }
    const Header header = header_of(message);
    const Bytes payload{bytes_at(message.segments.front().virtual_address), message.length};
    const adapter::Sent sent = try_send(*lanes_.messages, encode(header), payload);
    if (sent == adapter::Sent::declined) [[unlikely]] {
        return false;
    }
    // Nothing below returns false, so the caller need not keep its arguments.
    flow_.spend(cost);
    const auto end_as = [&](DAT_DTO_COMPLETION_STATUS status) {
        if (!is_told(message.reports, status)) return;
        ++completions_.credits().used;
        report(header, message.cookie, status);
    };
    if (settle(sent)) [[likely]] {
        end_as(DAT_DTO_SUCCESS);
    } else {
        end_as(DAT_DTO_ERR_FLUSHED);
    }
    return true;
}

}  // namespace dapple::tagged
