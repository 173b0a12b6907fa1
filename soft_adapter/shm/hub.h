#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/shared_file.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/shm/identity_page.h"
#include "soft_adapter/shm/layout.h"
#include "soft_adapter/shm/pacing.h"
#include "soft_adapter/shm/peer.h"

namespace dapple::soft::shm {

class Channel;
class Hub;
class Protocol;

// Owns a channel's place on the board, from before the handshake until the channel goes.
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

// Knows which of an IA's channels need polling.
//
// A busy channel of an attended IA is watched: every poll looks at its ring, and the peer does
// nothing more than write to it. For any other, the peer also raises a flag on the board, and rings
// the doorbell if nobody is polling. A peer that has just seen "watching" may not yet have made its
// frame visible, so a channel cools off before it is left: it is polled for kCoolingTime more.
//
// A channel that is not active gives back its ring's pages once it has sent nothing through them
// for kRestTime. A busy channel is not looked at for that, and nor is one that has none to give.
class Hub : NonMovable {
public:
    // Far longer than a store can stay in a core's buffer.
    static constexpr std::chrono::microseconds kCoolingTime{100};

    explicit Hub(Engine& engine);

    Engine& engine() const noexcept { return engine_; }
    const Fd& board_descriptor() const noexcept { return board_file_.file; }

    std::uint64_t identity() const noexcept { return identity_; }

    // Two, since a listener's turn waits for its caller's.
    Turnstile& calls_in() noexcept { return calls_in_; }
    Turnstile& calls_out() noexcept { return calls_out_; }
    RetryLine& retries() noexcept { return retries_; }

    std::shared_ptr<Peer> peer_for(pid_t pid, const Fd& board, const Fd& keys);

    ChannelNumber reserve_number();
    void attach(const ChannelNumber& number, Channel& channel) noexcept;
    void detach(const ChannelNumber& number) noexcept;
    // Whether it is watched, or cooling off.
    bool is_active(const ChannelNumber& number) const noexcept {
        return slots_[number.value()].active_index != kNotActive;
    }

    // A copy that could not be seen to end before its channel went.
    struct LooseCopy {
        Fd socket;
        Mapping segment;
        CopyGuard* guard;
        std::shared_ptr<Peer> peer;
    };
    void remember_copy(LooseCopy copy) noexcept;

    void poll() noexcept;
    void catch_up() noexcept;
    void set_attended(bool attended) noexcept;
    bool is_attended() const noexcept { return attended_; }
    bool sweep(Deadline now) noexcept;
    void on_doorbell() noexcept;
    bool await_copies(RemoteKey key) noexcept;

private:
    friend class ChannelNumber;

    static constexpr std::chrono::milliseconds kRestTime{400};
    static constexpr std::uint32_t kNotActive = UINT32_MAX;

    struct Slot {
        Channel* channel = nullptr;
        std::uint32_t active_index = kNotActive;
        bool is_resting = false;  // its number is in `resting_`
        std::uint32_t tail = 0;   // its ring's, when it was last looked at for that
    };

    struct Active {
        Protocol* protocol;
        std::uint32_t number;
        bool watched;
        bool busy;       // since the last sweep
        Deadline since;  // when it was last found busy, or began to cool
    };

    void on_peer_exit(const Peer& peer) noexcept;
    void serve_flags() noexcept;
    void serve(std::uint32_t number) noexcept;
    void set_watched(Active& active, bool watched, Deadline now) noexcept;
    void deactivate(std::uint32_t number) noexcept;
    void want_doorbell() noexcept;
    void start_rest(std::uint32_t number) noexcept;
    void review_rests() noexcept;

    Engine& engine_;
    SharedFile board_file_;
    Board& board_;
    std::uint64_t identity_;
    IdentityPage identity_page_;
    bool try_direct_copy_;
    bool attended_ = false;
    std::vector<Active> active_;
    std::vector<Slot> slots_;
    std::vector<std::uint32_t> resting_;
    std::vector<LooseCopy> loose_copies_;
    std::vector<std::uint32_t> free_numbers_;
    std::map<ino_t, std::weak_ptr<Peer>> peers_;  // by the inode of the board
    Timer rest_timer_{engine_.reactor(), [this] { review_rests(); }};
    Turnstile calls_in_{engine_.reactor()};
    Turnstile calls_out_{engine_.reactor()};
    RetryLine retries_{engine_.reactor()};
};

}  // namespace dapple::soft::shm
