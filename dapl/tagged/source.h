#pragma once

#include <algorithm>
#include <cstdint>

#include "adapter/queues/completion_queue.h"
#include "dapl/core/copy_fence.h"
#include "dapl/core/segments.h"
#include "dapl/tagged/matcher.h"

namespace dapple::tagged {

// Every adapter's completion queue is the core's.
inline queues::CompletionQueue& core_of(adapter::CompletionQueue& queue) noexcept {
    return static_cast<queues::CompletionQueue&>(queue);
}

// What a receive is posted to: an EP, or a group of them. It has the records of those receives from
// the post to the completion, under its domain's lock.
class Source : NonMovable {
public:
    struct Settings {
        DAT_HANDLE handle;
        bool is_group;
        const Pz* zone;
        adapter::CompletionQueue* completions;
        adapter::QueueShape shape;
    };

    Source(Ia& ia, const Settings& settings);
    ~Source();

    const Settings& settings() const noexcept { return settings_; }
    queues::CompletionQueue& completions() const noexcept { return completions_.queue(); }
    queues::DomainMember& domain() const noexcept { return completions().domain(); }
    const SegmentCheck& segments() const noexcept { return segments_; }  // needs no lock
    Matcher& matcher() noexcept { return matcher_; }

    // The receives of an EP and those of its group are in one order.
    void share_order_with(Source& group) noexcept { last_number_ = group.last_number_; }
    std::uint64_t next_number() noexcept { return ++*last_number_; }

    bool is_full() const noexcept { return completions_.credits().are_spent(); }
    bool is_idle() const noexcept { return unfinished_ == 0; }
    bool is_closed() const noexcept { return is_closed_; }

    // Whether record() is sure to call nothing.
    bool has_spare_record() const noexcept { return records_.has_spare(); }

    // Records a receive. It is not full.
    [[gnu::always_inline]] Receive& record(const adapter::Receive& posted) noexcept {
        Receive& receive = records_.take();
        ++completions_.credits().used;
        ++unfinished_;
        receive.fence_passes = copier_.fence().passes();
        receive.order = next_number();
        receive.cookie = posted.cookie;
        receive.posted_to = this;
        receive.length = posted.length;
        receive.segment_count = posted.segments.size();
        if (posted.segments.size() == 1) [[likely]] {
            *receive.segments = posted.segments.front();
        } else {
            std::ranges::copy(posted.segments, receive.segments);
        }
        return receive;
    }

    // The first is for a receive whose LMRs cannot have been freed since its post.
    bool is_surely_registered(const Receive& receive) const noexcept {
        return receive.fence_passes == copier_.fence().passes();
    }
    bool is_registered(const Receive& receive) const noexcept;

    // Ends one that is in no list. `ep` is where its message came from.
    void finish(Receive& receive, DAT_EP_HANDLE ep, const Header& message,
                DAT_DTO_COMPLETION_STATUS status) noexcept {
        const bool has_arrived = status == DAT_DTO_SUCCESS;
        if (has_arrived && message.length > receive.length) status = DAT_DTO_ERR_LOCAL_LENGTH;
        report(receive, ep, message, has_arrived ? message.length : 0, status);
    }
    // The same, with the length and the status that the program is to see.
    [[gnu::always_inline]] void report(Receive& receive, DAT_EP_HANDLE ep, const Header& message,
                                       std::uint32_t length,
                                       DAT_DTO_COMPLETION_STATUS status) noexcept {
        const std::uint64_t cookie = receive.cookie;
        records_.give_back(receive);
        --unfinished_;
        completions_.push({ep, cookie, length, message.has_data ? 1U : 0U, status,
                           adapter::Operation::tagged_receive},
                          {message.tag, message.data, settings_.handle});
    }

    // False if no receive with that cookie is waiting.
    bool cancel(std::uint64_t cookie) noexcept;
    // No more messages will come. Flushes the receives that wait.
    void close() noexcept;

private:
    void flush(Receive& receive) noexcept;

    queues::CompletionQueue::TaggedReservation completions_;
    SegmentCheck segments_;
    RecordPool<Receive> records_;
    Matcher matcher_;
    std::uint64_t own_last_number_ = 0;
    std::uint64_t* last_number_ = &own_last_number_;
    std::uint32_t unfinished_ = 0;
    bool is_closed_ = false;
    const Settings settings_;
    CopyFence::Member copier_;
};

}  // namespace dapple::tagged
