#pragma once

#include <memory>

#include "adapter/queues.h"
#include "soft_adapter/completion_queue.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/shared_receive_queue.h"
#include "soft_adapter/work_queue.h"

namespace dapple::soft {

// A request that is waiting or under way.
struct Work : adapter::Request {
    DAT_HANDLE owner;
    // The link's own notes: frame or message numbers, a datagram's route, an atomic's ID.
    std::uint64_t begin_mark;
    std::uint64_t end_mark;
};

// Whether a request on a connection uses up one of the peer's receives.
constexpr bool needs_receive(adapter::Operation operation) noexcept {
    using enum adapter::Operation;
    return operation == send || operation == send_invalidate || operation == write_immediate;
}

// How a message ends its receive.
struct Arrival {
    adapter::Operation operation;
    std::uint32_t length;
    std::uint32_t detail;
    bool solicited;
};

// The send and receive queues, and their completions: what connected and datagram queue pairs
// share.
class QueuePair : public adapter::QueuePair, public ReceiveWaiter {
public:
    QueuePair(Engine& engine, const adapter::QueuePairConfig& config);

    void adopt_receives(adapter::QueuePair& other) override;
    Load load() noexcept override;

    // The rest is for links.
    Engine& engine() const noexcept { return engine_; }
    const adapter::QueuePairConfig& config() const noexcept { return config_; }
    Origin origin() const noexcept { return origin_; }

    WorkQueue<Work>& requests() noexcept { return requests_; }
    void finish_request(DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS) noexcept {
        const Work& work = requests_.front();
        complete(work, work.owner, status);
        requests_.pop();
        ++requests_finished_;
    }
    // Of those that had to be queued.
    std::uint64_t requests_finished() const noexcept { return requests_finished_; }

    // How many receives have ever been posted here. It wraps, and a shared queue's do not count.
    std::uint32_t receives_posted() const noexcept { return receives_posted_; }

    // How many have ever been ready for this queue pair: posted here, or drawn from the shared
    // queue.
    std::uint32_t receives_granted() const noexcept {
        return receives_finished_ + receives_.size();
    }

    WorkQueue<adapter::Receive>& receives() noexcept { return receives_; }
    bool has_receives() const noexcept { return !receives_.empty(); }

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

    [[gnu::always_inline]] void finish_receive(const Arrival& arrival) noexcept {
        const adapter::Receive& receive = receives_.front();
        const bool quiet = receive.unsignalled || (config_.notifies_only_if_solicited && !arrival.solicited);
        const adapter::Completion completion{config_.owner,  receive.cookie,  arrival.length,
                                             arrival.detail, DAT_DTO_SUCCESS, arrival.operation};
        receives_.pop();
        ++receives_finished_;
        receive_room_->push(completion, quiet);
    }
    void fail_receive(DAT_DTO_COMPLETION_STATUS status) noexcept;

protected:
    static constexpr DAT_RETURN kQueueFull = failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);

    // Counts a request against the queue's depth, if there is room.
    bool admit_request() noexcept {
        if (!has_room_for_request() && !make_room_for_request()) [[unlikely]] {
            return false;
        }
        ++request_quota_.used;
        return true;
    }

    Work& enqueue(const adapter::Request& request) noexcept {
        Work& work = requests_.push(request);
        work.owner = config_.owner;
        return work;
    }

    bool enqueue(const adapter::Receive& receive) noexcept {
        if (receive_quota_.is_full()) return false;
        ++receive_quota_.used;
        ++receives_posted_;
        receives_.push(receive);
        return true;
    }

    void complete(const adapter::Request& request, DAT_HANDLE owner,
                  DAT_DTO_COMPLETION_STATUS status) noexcept {
        const bool succeeded = status == DAT_DTO_SUCCESS;
        if (succeeded && (request.flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0) {
            --request_quota_.used;
            return;
        }
        request_room_.push(
            {owner, request.cookie, succeeded ? request.length : 0, 0, status, request.operation},
            succeeded && (request.flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0);
    }

    bool has_room_for_request() const noexcept { return !request_quota_.is_full(); }
    bool make_room_for_request() noexcept;
    void flush() noexcept;

    BiasedMutex& mutex_;  // the engine's, three loads nearer

private:
    Engine& engine_;
    const KeyView keys_;
    adapter::QueuePairConfig config_;
    Origin origin_;
    SharedReceiveQueue* shared_;

    Quota request_quota_;
    Quota receive_quota_;
    WorkQueue<Work> requests_;
    WorkQueue<adapter::Receive> receives_;  // with a shared queue, the one drawn from it
    CompletionQueue::Reservation request_room_;
    std::shared_ptr<CompletionQueue::Reservation> receive_room_;
    std::uint32_t receives_posted_ = 0;
    std::uint64_t receives_finished_ = 0;
    std::uint64_t requests_finished_ = 0;
};

}  // namespace dapple::soft
