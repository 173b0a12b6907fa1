#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "soft_adapter/attempt.h"
#include "soft_adapter/progress/group_timer.h"
#include "soft_adapter/queue_pair.h"
#include "soft_adapter/revocation.h"
#include "soft_adapter/transport.h"

namespace dapple::soft {

// A link that can carry out some requests with no record of them.
class DirectLink {
public:
    // For a request that has none before it. False unless it has succeeded.
    virtual bool try_now(const adapter::Request& request) noexcept = 0;
    // Likewise: see adapter::Lane.
    virtual adapter::Sent try_send(const adapter::MessageHead& head,
                                   std::span<const std::byte> rest) noexcept = 0;

protected:
    ~DirectLink() = default;
};

// A reliable connection's queues and its life, over whichever link reaches the peer.
class ConnectedQueuePair final : public QueuePair {
public:
    ConnectedQueuePair(Engine& engine, const adapter::QueuePairConfig& config);
    ~ConnectedQueuePair() override;

    // The short paths, for work with one segment: see dapl/data_path/transport.h. `Direct` is the
    // class of any DirectLink that it may have.
    template <typename Direct, typename Accepted>
    [[gnu::always_inline]] bool try_post(const adapter::Request& request,
                                         const Accepted& accepted) noexcept {
        queues::DomainMember::Shortcut lock(domain());
        if (!lock || requests().credits().are_spent()) [[unlikely]] {
            return false;
        }
        accepted();
        auto* link = static_cast<Direct*>(direct_link_);
        if (request.operation == adapter::Operation::write && may_try_now() &&
            link->try_short_write(request)) {
            requests().post_finished(request, config().owner);
            return true;
        }
        const bool is_short = request.operation == adapter::Operation::send && may_try_now() &&
                              link->is_short_message(request);
        // The calls get copies, so that the request itself can stay in registers.
        if (!is_short) {
            carry_out(adapter::Request(request));
        } else if (link->put_message(request)) [[likely]] {
            requests().post_finished(request, config().owner);
        } else {
            start(adapter::Request(request), config().owner);
        }
        return true;
    }

    template <typename Accepted>
    [[gnu::always_inline]] bool try_post(const adapter::Receive& receive,
                                         const Accepted& accepted) noexcept {
        queues::DomainMember::Shortcut lock(domain());
        if (!lock || receives().credits().are_spent()) [[unlikely]] {
            return false;
        }
        accepted();
        const bool is_only_counted = receive_count_ != nullptr && has_receives() &&
                                     receive.length >= shortest_counted_ &&
                                     !receives().is_watermarked();
        enqueue(receive);
        if (is_only_counted) [[likely]] {
            // Release, for whatever the link has told its peer about the receives.
            receive_count_->store(receives_posted(), std::memory_order_release);
        } else {
            tell_of_receive();
        }
        return true;
    }

    DAT_RETURN post(const adapter::Request& request) noexcept override;
    DAT_RETURN post(const adapter::Receive& receive) noexcept override;
    void await_credit() noexcept override;
    Load load() noexcept override;
    RemoteKey bind(const adapter::Bind& bind) override;
    void connect(const adapter::Destination& destination, adapter::PrivateData data,
                 Deadline deadline) override;
    void accept(adapter::ConnectionRequest& request, adapter::PrivateData data) override;
    void disconnect(bool graceful) noexcept override;
    void report_close() noexcept override { report_close({}); }
    void on_receive_posted() noexcept override;

    // Under the domain's lock, for work that has a credit.
    void start(const adapter::Request& request, DAT_HANDLE owner) noexcept;
    void start(const adapter::Receive& receive) noexcept;
    // Null unless a request would have none before it.
    DirectLink* idle_link() noexcept { return may_try_now() ? direct_link_ : nullptr; }

    // For a link's handshake, under the control lock. The first needs the domain's too.
    void on_connected(std::uint16_t local_port, adapter::PrivateData data) noexcept;
    void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept;

    // The rest is for the link, under the domain's lock.
    void offer_requests_to(DirectLink& link) noexcept { direct_link_ = &link; }
    void offer_receives_from(DirectSource& source) noexcept {
        if (is_linked_up()) receive_completions().set_latest_source(&source);
    }
    // A receive that is posted behind others may be counted there, in place of telling the link.
    void count_receives_at(std::atomic<std::uint32_t>& count) noexcept { receive_count_ = &count; }
    // The link is still told of one that is shorter than this.
    void count_receives_from(std::uint32_t length) noexcept { shortest_counted_ = length; }

    // For a send with invalidate. While it is pending, on_receive_posted() says when to ask again.
    enum class Invalidation : std::uint8_t { pending, done, refused };
    Invalidation invalidate(RemoteKey key) noexcept;

    // Shuts the link, flushes, and has the observer told. Later calls do nothing.
    void close(DAT_EVENT_NUMBER event) noexcept;
    bool is_closing() const noexcept { return state_ == State::closing; }
    // Whether a graceful disconnect has nothing left to wait for. The link then closes.
    bool is_ready_to_close() noexcept { return state_ == State::closing && requests().empty(); }

private:
    enum class State : std::uint8_t {
        idle,
        connecting,
        open,
        closing,
        letting_go,  // the link is shut, and its peer may still be copying
        closed,
    };

    bool may_try_now() noexcept { return direct_link_ != nullptr && requests().empty(); }
    bool is_linked_up() const noexcept { return state_ == State::open || state_ == State::closing; }
    bool find_credit() noexcept;
    void carry_out(const adapter::Request& request) noexcept;
    void tell_of_receive() noexcept;

    void watch_requests() noexcept;

    void shut(DAT_EVENT_NUMBER event) noexcept;
    adapter::Diagnosis diagnose() noexcept;
    bool try_to_flush() noexcept;
    void await_flush() noexcept;
    void report_close(adapter::PrivateData data) noexcept;
    void on_retry() noexcept;

    State state_ = State::idle;
    DirectLink* direct_link_ = nullptr;  // only while it is open
    std::atomic<std::uint32_t>* receive_count_ = nullptr;
    std::uint32_t shortest_counted_ = 0;
    std::unique_ptr<Link> link_;
    std::optional<Revocation> invalidation_;
    std::optional<DAT_EVENT_NUMBER> unreported_end_;
    GroupTimer retry_;  // of an invalidation, or of letting go
    DeferredWork close_report_;

    adapter::Diagnosis diagnosis_{};    // once it is shut
    std::unique_ptr<Attempt> attempt_;  // while it is connecting
    std::unique_ptr<Link> abandoned_;   // it is still running when it is replaced
};

}  // namespace dapple::soft
