#pragma once

#include <boost/intrusive/list.hpp>
#include <chrono>

#include "soft_adapter/progress/group_timer.h"
#include "soft_adapter/shm/channel/layout.h"
#include "soft_adapter/shm/channel/rings.h"

namespace dapple::soft::shm {

// What a channel's frames mean.
class Protocol {
public:
    // Does all that can be done now. False if that was nothing. It may destroy the channel.
    virtual bool poll() noexcept = 0;
    // The peer has closed the socket. It destroys or withdraws the channel.
    virtual void on_hang_up() noexcept = 0;
    // Whether anything under way still needs the frames that it has sent, and so awaits a notice.
    virtual bool has_frames_in_use() noexcept = 0;

protected:
    ~Protocol() = default;
};

// Polls the busy channels of a poll group.
//
// A busy channel of an attended IA is watched: every poll looks at its ring, and the peer does
// nothing more than write to it. For any other, the peer also sets a bit in the ready bitmap, and
// rings the doorbell if nobody is polling. A peer that has just seen "watching" may not yet have
// made its frame visible, so a channel cools off before it is left: it is polled for kCoolingTime
// more.
//
// A channel that is not active gives back its ring's pages once it has sent nothing through them
// for kRestTime. A busy channel is not looked at for that, and nor is one that has none to give.
class RingPoller final : public Poller {
    using Hook = boost::intrusive::list_member_hook<
        boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

public:
    // Far longer than a store can stay in a core's buffer.
    static constexpr std::chrono::microseconds kCoolingTime{100};

    // A channel, as the poller sees it.
    class Rings : dapple::NonMovable {
    public:
        Protocol& protocol() const noexcept { return protocol_; }
        Side& own() const noexcept { return own_; }
        Side& other() const noexcept { return other_; }
        // Whether it is watched, or cooling off.
        bool is_active() const noexcept { return active_hook_.is_linked(); }

        // Whether this poll is for a doorbell or a task. Its peer may be counting on that alone.
        bool is_summoned() const noexcept { return is_summoned_; }

        void note_traffic() noexcept { busy_ = true; }

        // Has it polled in the group's next turn.
        virtual void resume_later() noexcept = 0;
        // Gives back the pages of the outgoing ring. If some are in use, a notice will come.
        virtual void rest() noexcept = 0;

        RingReader in;
        RingWriter out;

    protected:
        Rings(Segment& segment, unsigned side, Protocol& protocol) noexcept
            : in(segment, side),
              out(segment, side),
              protocol_(protocol),
              own_(segment.sides[side]),
              other_(segment.sides[1 - side]) {}
        virtual ~Rings() = default;

    private:
        friend class RingPoller;

        Protocol& protocol_;
        Side& own_;
        Side& other_;
        Hook active_hook_;
        Hook resting_hook_;
        bool watched_ = false;
        bool is_summoned_ = false;
        bool busy_ = false;            // since the last review
        Deadline since_;               // when it was last found busy, or began to cool
        std::uint32_t rest_tail_ = 0;  // its ring's, when it was last looked at for that
    };

    RingPoller(PollGroup& group, GroupTimers& timers)
        : group_(group), rest_timer_(timers, group, [this] { review_rests(); }) {}

    // For a channel that has news.
    void serve(Rings& channel) noexcept;
    void remove(Rings& channel) noexcept;

    void poll() noexcept override;
    void review(Deadline now) noexcept override;
    bool is_active() const noexcept override { return !active_.empty(); }
    void catch_up() noexcept override;

private:
    template <Hook Rings::*kHook>
    using List = boost::intrusive::list<Rings, boost::intrusive::member_hook<Rings, Hook, kHook>,
                                        boost::intrusive::constant_time_size<false>>;

    static constexpr std::chrono::milliseconds kRestTime{400};

    // False if that closed it.
    bool poll_one(Rings& channel) noexcept;
    static void set_watched(Rings& channel, bool watched, Deadline now) noexcept;
    void start_rest(Rings& channel) noexcept;
    void review_rests() noexcept;

    PollGroup& group_;
    List<&Rings::active_hook_> active_;
    const Rings* polled_ = nullptr;  // null once it is removed
    List<&Rings::resting_hook_> resting_;
    GroupTimer rest_timer_;
};

}  // namespace dapple::soft::shm
