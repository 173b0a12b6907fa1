#pragma once

#include <memory>

#include "adapter/lanes.h"
#include "adapter/queues.h"
#include "adapter/queues/send_queue.h"
#include "soft_adapter/completion_queue.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/shared_receive_queue.h"

namespace dapple::soft {

using queues::Arrival;

// A lane's messages need no buffers, so any number will do. The length is what shared memory puts
// in one frame.
inline constexpr std::uint32_t kLaneBuffers = 1 << 16;
inline constexpr std::uint32_t kLaneBufferBytes = 8 * 1024;

// The WQE of a request that is waiting or under way.
struct Work : adapter::Request {
    DAT_HANDLE owner;
    // The link's own notes: frame or message numbers, a datagram's route, an atomic's ID.
    std::uint64_t begin_mark;
    std::uint64_t end_mark;
};

using SendQueue = queues::SendQueue<Work>;

// Whether a request on a connection uses up one of the peer's receives.
constexpr bool needs_receive(adapter::Operation operation) noexcept {
    using enum adapter::Operation;
    return operation == send || operation == send_invalidate || operation == write_immediate;
}

// The work queues, and their place in a poll group and a progress domain: what connected and
// datagram queue pairs share.
class alignas(kCacheLinePair) QueuePair : public adapter::QueuePair, public ReceiveWaiter {
public:
    // With no `group`, it joins that of one of its completion queues.
    QueuePair(Engine& engine, const adapter::QueuePairConfig& config, PollGroup* group = nullptr);

    void adopt_receives(adapter::QueuePair& other) override;
    Load load() noexcept override;
    void set_high_watermark(std::uint32_t level) noexcept override;

    // The rest is for links, under the domain's lock.
    Engine& engine() const noexcept { return engine_; }
    PollGroup& group() const noexcept { return group_; }
    queues::DomainMember& domain() const noexcept { return group_.domain(); }
    const adapter::QueuePairConfig& config() const noexcept { return config_; }
    Origin origin() const noexcept { return origin_; }

    SendQueue& requests() noexcept { return requests_; }
    ReceiveQueue& receives() noexcept { return receives_; }
    bool has_receives() const noexcept { return !receives_.empty(); }

    // For a lane that takes messages. Each send goes to the reader, and needs no receive.
    void give_messages_to(adapter::LaneObserver& reader) noexcept { message_reader_ = &reader; }
    adapter::LaneObserver* message_reader() const noexcept { return message_reader_; }

    // How many receives have ever been posted here. It wraps, and a shared queue's do not count.
    std::uint32_t receives_posted() const noexcept { return receives_posted_; }

    // How many have ever been ready for this queue pair: posted here, or drawn from the shared
    // queue.
    std::uint32_t receives_granted() const noexcept {
        return receives_.finished() + receives_.size();
    }

    // The receive for the next message. If there is none, on_receive_posted() comes when there is.
    const adapter::Receive* next_receive() noexcept {
        if (receives_.empty() && (shared_ == nullptr || !shared_->draw(*this, receives_))) {
            return nullptr;
        }
        return &receives_.front();
    }

    // Whether the receive can take a message of that length, or else why not.
    DAT_DTO_COMPLETION_STATUS fitness(const adapter::Receive& receive,
                                      std::uint64_t length) const noexcept {
        if (length > receive.length) return DAT_DTO_ERR_LOCAL_LENGTH;
        return keys_.are_live(receive.segments) ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION;
    }

protected:
    // These two record work for which there is a credit.
    Work& enqueue(const adapter::Request& request, DAT_HANDLE owner) noexcept {
        Work& work = requests_.post(request, owner);
        static_cast<adapter::Request&>(work) = request;
        work.segments = requests_.keep(work, request.segments);
        return work;
    }
    [[gnu::always_inline]] void enqueue(const adapter::Receive& receive) noexcept {
        ++receives_posted_;
        keep_buffer(receives_, receives_.post(receive), receive);
    }

    // For a full send queue. See queues::SendQueue.
    template <typename IsSuccessDue>
    bool wait_for_credit(const IsSuccessDue& is_success_due) noexcept {
        PollGroup* other = nullptr;
        const auto poll = [&] {
            request_completions_.drive();
            if (requests_.credits().are_spent()) other = request_completions_.next_to_help();
        };
        return requests_.wait_for_credit(poll, is_success_due,
                                         [&] { request_completions_.help(other); });
    }

    void flush() noexcept;

    CompletionQueue& request_completions() const noexcept { return request_completions_; }
    CompletionQueue& receive_completions() const noexcept { return receive_completions_; }

private:
    CompletionQueue& stand_in_for(adapter::CompletionQueue* wanted);

    Engine& engine_;
    const KeyView keys_;
    adapter::QueuePairConfig config_;
    Origin origin_;
    SharedReceiveQueue* shared_;

    std::unique_ptr<CompletionQueue> own_completions_;  // if it was given none
    CompletionQueue& request_completions_;
    CompletionQueue& receive_completions_;
    PollGroup& group_;
    queues::DomainTie tie_;
    CompletionQueue::Feed request_feed_;
    CompletionQueue::Feed receive_feed_;

    SendQueue requests_;
    ReceiveQueue receives_;
    std::uint32_t receives_posted_ = 0;
    adapter::LaneObserver* message_reader_ = nullptr;
};

}  // namespace dapple::soft
