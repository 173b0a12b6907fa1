#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/descriptor_limit.h"
#include "dapl/tagged/channel.h"
#include "dapl/tagged/doorway.h"

namespace dapple::tagged {

// Makes an EP's own queue pair and its two lanes one connection, under the control lock.
//
// The EP connects as any other does, and the lanes follow unseen. It ends when all three have, so
// that its flushes come before its last event.
class Connection final : Doorway::Guest, NonMovable {
public:
    // Takes the place of QueuePairObserver::on_closed().
    using OnEnd = std::function<void(DAT_EVENT_NUMBER, PrivateData, const adapter::Diagnosis&)>;

    // It may give up the control lock, and so may the destructor.
    Connection(Ia& ia, const Channel::Settings& settings, OnEnd on_end);
    ~Connection() { leave(); }

    // These two need no lock. Relaxed: the EP's state publishes a refusal, and the channel flushes
    // whatever races with it.
    Channel& channel() noexcept { return channel_; }
    bool is_refused() const noexcept { return is_refused_.load(std::memory_order_relaxed); }

    // In place of the same calls on the EP's queue pair. `doorway` is null if the caller made no
    // offer.
    void connect(adapter::QueuePair& own, const adapter::Destination& peer, PrivateData data,
                 Deadline deadline);
    void accept(adapter::QueuePair& own, adapter::ConnectionRequest& request,
                const std::shared_ptr<Doorway>& doorway, PrivateData data);
    void disconnect(bool graceful) noexcept;
    void report_close() noexcept;

    // News of the EP's queue pair. The first returns the part of the data that is the program's.
    PrivateData on_established(PrivateData data) noexcept;
    void on_closed(DAT_EVENT_NUMBER event, PrivateData data,
                   const adapter::Diagnosis& why) noexcept;

    // If the EP's queue pair has closed, waits no longer for the lanes.
    void settle() noexcept;
    // The EP is being freed. Nothing more is done or reported.
    void leave() noexcept { has_left_ = true; }

private:
    struct LaneEnd final : adapter::QueuePairObserver {
        enum class State : std::uint8_t { idle, connecting, open, closed };

        LaneEnd(Connection& connection, LaneName which) noexcept : owner(connection), name(which) {}

        adapter::QueuePair& queue_pair() const noexcept { return owner.channel_.queue_pair(name); }

        void on_established(std::uint16_t local_port, PrivateData data) noexcept override;
        void on_closed(DAT_EVENT_NUMBER event, PrivateData data,
                       const adapter::Diagnosis& why) noexcept override;
        void on_fault() noexcept override {}  // its close follows

        // A lane has no datagrams and no watermark.
        void on_peer_found(adapter::DatagramPeer, PrivateData) noexcept override {}
        void on_peer_refused(DAT_EVENT_NUMBER, PrivateData, const adapter::Destination&,
                             const adapter::Diagnosis&) noexcept override {}
        std::uint32_t on_high_watermark(std::uint32_t) noexcept override {
            return adapter::kNoWatermark;
        }

        Connection& owner;
        const LaneName name;
        State state = State::idle;
        std::unique_ptr<adapter::ConnectionRequest> request;  // until it is accepted
        [[no_unique_address]] DescriptorDemand descriptor_demand;
    };

    // In the order of a graceful disconnect. Any other goes straight to the last.
    enum class Phase : std::uint8_t {
        connecting,
        opening_lanes,
        running,
        closing_lanes,
        closing,
    };

    struct End {
        DAT_EVENT_NUMBER event;
        adapter::Diagnosis why;
    };

    void on_lane_request(const Greeting& greeting,
                         std::unique_ptr<adapter::ConnectionRequest> request) noexcept override;
    bool are_both(LaneEnd::State state) const noexcept;
    void review() noexcept;
    void open_lanes() noexcept;
    void open(LaneEnd& lane);
    void refuse() noexcept;
    void break_off() noexcept;
    void close_lanes(bool even_open_ones) noexcept;
    void give_up_idle_lanes() noexcept;
    void finish_if_over(PrivateData data = {}) noexcept;

    std::atomic<bool> is_refused_ = false;
    Phase phase_ = Phase::connecting;
    bool wants_to_close_ = false;
    bool has_left_ = false;
    OnEnd on_end_;
    adapter::QueuePair* own_ = nullptr;

    std::optional<adapter::Destination> dialled_;  // on the active side
    std::optional<Doorway::Invitation> invitation_;
    Token token_{};
    std::optional<Terms> peer_terms_;

    std::optional<End> end_;                     // of the EP's queue pair
    std::optional<adapter::Diagnosis> failure_;  // of a lane
    bool is_broken_ = false;                     // for that

    DeferredWork review_;
    Timer patience_;
    std::array<LaneEnd, 2> lanes_{{{*this, LaneName::messages}, {*this, LaneName::bulk}}};
    Channel channel_;
};

}  // namespace dapple::tagged
