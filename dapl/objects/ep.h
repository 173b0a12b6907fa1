#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "adapter/queues.h"
#include "base/descriptor_limit.h"
#include "base/reactor.h"
#include "dapl/core/counters.h"
#include "dapl/core/object.h"
#include "dapl/core/private_data.h"
#include "dapl/core/segments.h"
#include "dapl/objects/ep_settings.h"
#include "dapl/objects/tag_group.h"
#include "dapl/tagged/connection.h"

namespace dapple {

// An endpoint: DAT's connection states around one queue pair at a time. It has none until it has a
// protection zone, and gets a new one when it is reset or its queues are changed.
class Ep final : public Pooled<Ep, Kind::ep, DAT_INVALID_HANDLE_EP>, adapter::QueuePairObserver {
public:
    Ep(Ia& owner, const EpSettings& settings);
    ~Ep() override;

    // What the data path needs, without the control lock. The rest is in data_path/.
    DAT_EP_STATE state() const noexcept {
        // Acquire pairs with the release in enter(), for the queue pair.
        return state_.load(std::memory_order_acquire);
    }
    bool has_connection() const noexcept { return state() == state_with_connection_; }
    bool takes_requests() const noexcept {
        // On the passive side a message can arrive, and be answered, before the connection's event.
        constexpr unsigned kStates = 1U << DAT_EP_STATE_CONNECTED |
                                     1U << DAT_EP_STATE_COMPLETION_PENDING |
                                     1U << DAT_EP_STATE_DISCONNECTED;
        return (kStates >> state() & 1U) != 0;
    }
    // As in OFA DAPL, an EP that was not set up for unsignalled completions ignores that flag.
    std::uint8_t request_flags(unsigned flags) const noexcept { return flags & request_flag_mask_; }
    bool is_unsignalled_receive(unsigned flags) const noexcept {
        return (flags & settings_.attributes.recv_completion_flags &
                DAT_COMPLETION_UNSIGNALLED_FLAG) != 0;
    }
    bool is_datagram() const noexcept { return settings_.is_datagram(); }
    const Pz* zone() const noexcept { return request_segments_.rules().zone; }
    const SegmentCheck& request_segments() const noexcept { return request_segments_; }
    const SegmentCheck& receive_segments() const noexcept { return receive_segments_; }
    bool takes_receives() const noexcept { return takes_receives_; }
    bool takes_reliable_receives() const noexcept { return takes_reliable_receives_; }
    adapter::QueuePair& queue_pair() const noexcept { return *queue_pair_; }
    bool is_ready_for_tags() const noexcept { return tagged_ != nullptr; }
    // Null too if the peer has not asked for tagged messages.
    tagged::Channel* tagged_channel() const noexcept {
        return tagged_ && !tagged_->is_refused() ? &tagged_->channel() : nullptr;
    }
    DAT_RETURN wrong_state() const noexcept { return failure(DAT_INVALID_STATE, state_subtype()); }

    [[noreturn]] void refuse_in_this_state() const;
    bool is_free_to_connect() const noexcept {
        return state() == DAT_EP_STATE_UNCONNECTED ||
               (is_datagram() && state() == DAT_EP_STATE_CONNECTED);
    }
    const EpSettings& settings() const noexcept { return settings_; }
    DAT_EP_PARAM parameters() noexcept;
    adapter::QueuePair::Load load() const noexcept;

    void modify(const EpSettings& settings);
    void connect(const SocketAddress& peer, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                 adapter::PrivateData data);
    void connect_like(const Ep& model, DAT_TIMEOUT timeout, adapter::PrivateData data);
    // `offered_at` is null unless the caller has asked for tagged messages.
    void accept(adapter::ConnectionRequest& request, DAT_CONN_QUAL qualifier,
                const std::shared_ptr<tagged::Doorway>& offered_at, adapter::PrivateData data);
    void disconnect(bool graceful);
    void reset();
    void join(TagGroup& group);

    // Held by a call that is in the queue pair, and may give up the control lock there.
    class Call : dapple::NonMovable {
    public:
        explicit Call(Ep& ep) noexcept : ep_(ep) { ++ep_.calls_; }
        ~Call() { --ep_.calls_; }

    private:
        Ep& ep_;
    };
    // For a call that destroys the queue pair. Waits for other threads' calls, and then hears of
    // any close that has flushed. Throws if the EP is freed meanwhile.
    void settle();

    // Service points and requests move an EP among the states that come before a connection.
    void enter(DAT_EP_STATE state) noexcept { state_.store(state, std::memory_order_release); }

    void set_watermarks(DAT_COUNT soft, DAT_COUNT hard);

    EpCounters counters;

private:
    DAT_RETURN_SUBTYPE state_subtype() const noexcept;
    void require_ready_to_connect() const;
    std::optional<adapter::QueuePairConfig> queue_config(const EpSettings& settings) noexcept;
    void apply(const EpSettings& settings) noexcept;
    template <typename Start>
    void begin_connection(DAT_EP_STATE pending, const Start& start);
    std::optional<tagged::Channel::Settings> tagged_settings(
        const EpSettings& settings) const noexcept;
    // Null if the settings have none. It may give up the control lock.
    std::unique_ptr<tagged::Connection> make_tagged(const EpSettings& settings);
    void report_close() const noexcept;
    void close(bool graceful) noexcept;
    void on_end(DAT_EVENT_NUMBER event, adapter::PrivateData data,
                const adapter::Diagnosis& why) noexcept;
    void end_as(DAT_EVENT_NUMBER event) noexcept;
    void on_deadline() noexcept;
    void on_hard_break() noexcept;
    std::uint32_t lowest_watermark() const noexcept;
    void watch_receives() noexcept;
    void announce(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept;
    void announce_route(DAT_IB_EVENT_NUMBER event, DAT_IB_EXT_TYPE outcome,
                        adapter::DatagramPeer peer, adapter::PrivateData data) noexcept;

    void on_established(std::uint16_t local_port, adapter::PrivateData data) noexcept override;
    void on_closed(DAT_EVENT_NUMBER event, adapter::PrivateData data,
                   const adapter::Diagnosis& why) noexcept override;
    void on_peer_found(adapter::DatagramPeer peer, adapter::PrivateData data) noexcept override;
    void on_peer_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data,
                         const adapter::Destination& peer,
                         const adapter::Diagnosis& why) noexcept override;
    void on_fault() noexcept override;
    std::uint32_t on_high_watermark(std::uint32_t receives) noexcept override;

    std::atomic<DAT_EP_STATE> state_ = DAT_EP_STATE_UNCONNECTED;
    DAT_EP_STATE state_with_connection_ = DAT_EP_STATE_CONNECTED;
    std::uint8_t request_flag_mask_ = 0;
    bool takes_receives_ = false;
    bool takes_reliable_receives_ = false;
    SegmentCheck request_segments_{ia(), {}};
    SegmentCheck receive_segments_{ia(), {}};
    EpSettings settings_{};

    SocketAddress peer_;
    DAT_PORT_QUAL local_qualifier_ = 0;
    DAT_PORT_QUAL peer_qualifier_ = 0;
    bool active_side_ = false;
    bool started_ = false;  // the queue pair has begun to connect
    std::uint32_t calls_ = 0;
    PrivateDataCopy peer_data_;
    [[no_unique_address]] DescriptorDemand descriptor_demand_;

    // Each trips once, on the data path. Relaxed: they guard nothing else.
    std::atomic<std::uint32_t> soft_watermark_ = adapter::kNoWatermark;
    std::atomic<std::uint32_t> hard_watermark_ = adapter::kNoWatermark;

    std::optional<DAT_EVENT_NUMBER> ending_;  // why we are closing it, if not at the program's wish
    Timer deadline_;                          // of the attempt to connect
    DeferredWork hard_break_;
    std::unique_ptr<adapter::QueuePair> queue_pair_;
    Use<TagGroup> group_;
    std::unique_ptr<tagged::Connection> tagged_;
};

// Only 16 bits cross a network. These are OFA DAPL's two mappings, except that 0 is no wildcard.
inline std::uint16_t port_of(DAT_CONN_QUAL qualifier, const adapter::Capabilities& can) noexcept {
    const auto low = static_cast<std::uint16_t>(qualifier);
    const bool serves = low != 0 && (low == qualifier || can.qualifiers_wrap);
    return serves ? low : static_cast<std::uint16_t>(qualifier % 32001 + 33534);
}

}  // namespace dapple
