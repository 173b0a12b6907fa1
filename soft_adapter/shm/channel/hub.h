#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/shared_file.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/shm/channel/copy_guard.h"
#include "soft_adapter/shm/channel/exit_mark.h"
#include "soft_adapter/shm/channel/exports.h"
#include "soft_adapter/shm/channel/identity_page.h"
#include "soft_adapter/shm/channel/layout.h"
#include "soft_adapter/shm/channel/pacing.h"
#include "soft_adapter/shm/channel/peer.h"

namespace dapple::soft::shm {

class Hub;

// Owns a channel's bit in the ready bitmap, from before the handshake until the channel goes.
class ChannelNumber {
public:
    ChannelNumber(Hub& hub, std::uint32_t value) noexcept : hub_(&hub), value_(value) {}
    ChannelNumber(ChannelNumber&& other) noexcept
        : hub_(std::exchange(other.hub_, nullptr)), value_(other.value_) {}
    ChannelNumber& operator=(ChannelNumber&&) = delete;
    ~ChannelNumber();

    std::uint32_t value() const noexcept { return value_; }

private:
    Hub* hub_;
    std::uint32_t value_;
};

// What an IA's channels share: its page for peers, the peers, and the ready bitmap, whose bits it
// turns into the channels' tasks. Handshakes use it under the control lock. The channels' part is
// under a leaf lock.
class Hub final : public ReadySource, Copiers, NonMovable {
public:
    // What the hub knows of a channel.
    struct Attachment {
        PollGroup::Task* task;
        CopyGuard* guard;  // the peer's
        const Peer* peer;
        const Fd* socket;
    };

    explicit Hub(Engine& engine);

    Engine& engine() const noexcept { return engine_; }
    const Fd& page_descriptor() const noexcept { return page_file_.file; }

    // Both are null unless the IA maps its regions.
    const Fd* region_file() const noexcept { return exports_ ? &exports_->descriptor() : nullptr; }
    Exports* exports() noexcept { return exports_ ? &*exports_ : nullptr; }

    std::uint64_t identity() const noexcept { return identity_; }

    // Two, since a listener's turn waits for its caller's.
    Turnstile& calls_in() noexcept { return calls_in_; }
    Turnstile& calls_out() noexcept { return calls_out_; }
    RetryLine& retries() noexcept { return retries_; }

    std::shared_ptr<Peer> peer_for(pid_t pid, const Fd& page, const Fd& keys, Fd regions = {});

    ChannelNumber reserve_number();
    void attach(const ChannelNumber& number, const Attachment& channel) noexcept;
    void detach(const ChannelNumber& number) noexcept;
    // Takes what it needs to go on watching the peer's copy, which has not been seen to end.
    void detach_with_copy(const ChannelNumber& number, Fd& socket, Mapping& segment,
                          const std::shared_ptr<Peer>& peer) noexcept;

    bool find_ready(std::uint32_t /*polls*/) noexcept override {
        // Relaxed: only a hint that the exchanges are worth making.
        if (page_.ready.summary.load(std::memory_order_relaxed) == 0) [[likely]] {
            return false;
        }
        return find_delivered();
    }
    bool find_delivered() noexcept override;
    void set_attended(bool attended) noexcept override;
    void on_doorbell() noexcept;
    // See Transport.
    bool have_copies_ended(RemoteKey key, Clock::duration awaited) noexcept;
    // The same for any copy over a channel that is no longer attached, and whose accesses are
    // barred.
    bool has_copy_ended(const Copier& copier, Clock::duration awaited) noexcept;

private:
    friend class ChannelNumber;

    struct Slot : Attachment {
        bool was_ready;  // while there was no channel
    };

    struct LooseCopy {
        Fd socket;
        Mapping segment;
        CopyGuard* guard;
        std::shared_ptr<Peer> peer;
    };

    void visit_each(const std::function<void(const Copier&)>& visit) noexcept override;
    bool have_direct_copies_ended(RemoteKey key) noexcept;
    void forget_ended_copies() noexcept;
    void on_peer_exit(const Peer& peer) noexcept;
    void take_ready_bits() noexcept;
    void want_doorbell() noexcept;
    bool is_attended() const noexcept { return spells_ % 2 != 0; }

    Engine& engine_;
    SharedFile page_file_;
    IaPage& page_;
    ExitMark exit_mark_{page_.has_exited};
    std::uint64_t identity_;
    IdentityPage identity_page_;
    bool try_direct_copy_;
    std::map<ino_t, std::weak_ptr<Peer>> peers_;  // by the inode of the page
    Turnstile calls_in_{engine_.reactor()};
    Turnstile calls_out_{engine_.reactor()};
    RetryLine retries_{engine_.reactor()};

    // It guards the rest. No Peer is destroyed under it, since that waits for on_peer_exit().
    alignas(kCacheLinePair) std::mutex mutex_;
    std::uint32_t spells_ = 0;  // odd while the IA is attended
    std::vector<Slot> slots_;
    std::vector<std::uint32_t> free_numbers_;
    std::list<LooseCopy> loose_copies_;

    std::optional<Exports> exports_;      // last, since other IAs reach all the above through it
    std::shared_ptr<Lifeline> lifeline_;  // the one in the page, which it does not own
};

}  // namespace dapple::soft::shm
