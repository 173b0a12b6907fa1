#pragma once

#include <optional>

#include "dapl/tagged/handshake.h"
#include "dapl/tagged/inbox.h"
#include "dapl/tagged/outbox.h"

namespace dapple::tagged {

// The tagged traffic of one EP: its lanes, and what it sends and receives on them. Connection makes
// and ends those lanes.
class alignas(kCacheLinePair) Channel final : adapter::LaneObserver, Lanes::Worker, NonMovable {
public:
    struct Settings {
        DAT_EP_HANDLE ep;
        const Pz* zone;
        adapter::ProtectionDomain* domain;
        adapter::CompletionQueue* request_completions;
        adapter::CompletionQueue* receive_completions;
        adapter::QueueShape requests;
        adapter::QueueShape receives;

        bool operator==(const Settings&) const = default;
    };

    struct Observers {
        adapter::QueuePairObserver& messages;
        adapter::QueuePairObserver& bulk;
        DeferredWork& review;  // raised for a fault(), and for await_drain()
    };

    // These two may give up the control lock.
    Channel(Ia& ia, const Settings& settings, const Observers& observers);
    ~Channel();

    // For the data path.
    Source& source() noexcept { return source_; }
    Outbox& outbox() noexcept { return outbox_; }

    // The rest need the control lock, and take the domain's.
    const Settings& settings() const noexcept { return settings_; }
    const Terms& terms() const noexcept { return flow_.own_terms(); }
    adapter::QueuePair& queue_pair(LaneName lane) const noexcept;

    // A failure leaves it out of the group.
    void join(Source& group);
    // Both lanes are connected.
    void start(const Terms& peer) noexcept;
    std::optional<adapter::Cause> fault() const noexcept;
    // True if the lanes have been given every send. If not, a review follows when they have.
    bool await_drain() noexcept;
    // Both lanes have closed, or will never connect.
    void close() noexcept;

    bool has_receives() const noexcept;
    bool has_sends() const noexcept;

private:
    struct BulkObserver final : adapter::LaneObserver {
        explicit BulkObserver(Channel& owner) noexcept : channel(owner) {}

        void on_message(Bytes /*bytes*/) noexcept override {}  // the lane takes none
        void on_completion(const adapter::Completion& completion) noexcept override;
        void on_turn() noexcept override { channel.on_turn(); }

        Channel& channel;
    };

    void on_message(Bytes bytes) noexcept override;
    void on_any_packet(Bytes bytes) noexcept;
    void count_packet() noexcept;
    void on_completion(const adapter::Completion& completion) noexcept override;
    void on_turn() noexcept override { lanes_.take_turn(); }
    void post_what_is_due() noexcept override;

    void serve_also_by(adapter::CompletionQueue& queue) const;

    const Settings settings_;
    // These outlast all that reports to those queues.
    queues::DomainTie tie_;
    std::optional<queues::DomainTie> group_tie_;

    Flow flow_;
    BulkObserver bulk_observer_{*this};
    Lanes lanes_;
    Source source_;
    Outbox outbox_;
    Inbox inbox_;
};

}  // namespace dapple::tagged
