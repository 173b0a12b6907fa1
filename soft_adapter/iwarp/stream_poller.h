#pragma once

#include <sys/epoll.h>

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <memory>
#include <optional>

#include "soft_adapter/iwarp/context.h"
#include "soft_adapter/progress/group_timer.h"

namespace dapple::soft::iwarp {

// An open stream, as the poller sees it. Any of these calls may take it out of the poller.
class Polled : public boost::intrusive::list_base_hook<
                   boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    // `events` are epoll's, or EPOLLIN on the off chance. False if nothing came of it.
    virtual bool on_ready(std::uint32_t events) noexcept = 0;
    // Writes what it has held back, and so is released.
    virtual void flush() noexcept = 0;

    virtual ~Polled() = default;

private:
    friend class StreamPoller;
    int descriptor_ = -1;
    std::uint32_t events_ = 0;
    std::optional<SocketSet::Entry> answer_;  // from its first hold
};

// Knows which of a poll group's sockets need attention, and batches their small writes.
//
// A lone socket is in the IA's SocketSet itself, so a connection with EVDs of its own costs one
// descriptor. Several share an epoll set, and that set is in the SocketSet. A poll reads the socket
// that was last busy directly, which saves a system call on each message, and asks epoll about the
// rest every few polls. A group that stays busy is muted in the IA's set, and its busy socket in
// its own.
class StreamPoller final : public Poller {
public:
    StreamPoller(PollGroup& group, Context& context);

    void add(Polled& stream, int socket, std::uint32_t events);
    void change(Polled& stream, std::uint32_t events) noexcept;
    void remove(Polled& stream) noexcept;

    std::uint32_t polls() const noexcept { return polls_; }

    // Has the stream flushed by the next poll, or by the service thread as soon as it has input,
    // which its peer must owe it. Where that takes longer than kLongestHold, a timer is sooner.
    // False if the kernel has no room to watch for it.
    bool hold(Polled& stream, std::chrono::microseconds round_trip) noexcept;
    // It is about to write what it held.
    static void release(Polled& stream) noexcept;

    void poll() noexcept override;
    void review(Deadline now) noexcept override;
    bool is_active() const noexcept override { return is_muted_; }

private:
    static constexpr std::uint32_t kAnswer = EPOLLIN | EPOLLONESHOT;
    static constexpr std::chrono::microseconds kLongestHold{250};
    static constexpr std::uint32_t kPollsPerEpoll = SocketSet::kPollsPerEpoll;
    // A poll of the busy socket is a system call too, so the others are not kept waiting as long.
    static constexpr std::uint32_t kHotPollsPerEpoll = 4;
    static constexpr std::uint32_t kStreakToMute = 8;
    static constexpr std::uint32_t kPollsUntilCold = 4096;
    static constexpr std::chrono::milliseconds kIdleUntilUnmuted{1};

    void serve_ready() noexcept;
    void serve_lone() noexcept;
    bool poll_hot() noexcept;
    void note_traffic() noexcept;
    void set_muted(bool muted) noexcept;
    bool is_hot_muted() const noexcept { return hot_streak_ == kStreakToMute; }
    void set_hot(Polled* stream) noexcept;
    void watch(const Polled& stream, std::uint32_t events) const noexcept;
    void flush_held() noexcept;

    PollGroup& group_;
    Context& context_;
    std::size_t streams_ = 0;
    Polled* lone_ = nullptr;  // until there is a second, and so `epoll_`
    std::uint32_t polls_ = 0;
    std::uint32_t epolled_at_ = 0;
    std::uint32_t looks_ = 0;  // calls to epoll that found something
    Polled* hot_ = nullptr;
    std::uint32_t hot_streak_ = 0;  // direct reads of it that found something
    std::uint32_t hot_at_ = 0;      // the poll at which it was last busy

    std::uint32_t streak_ = 0;  // looks that found something while the IA was attended
    bool is_muted_ = false;
    bool had_traffic_ = false;  // since the last review
    Deadline busy_at_;

    boost::intrusive::list<Polled, boost::intrusive::constant_time_size<false>> held_;
    GroupTimer hold_timer_;
    PollGroup::Task answered_;

    PollGroup::Task ready_;
    Fd epoll_;
    std::unique_ptr<SocketSet::Entry> entry_;
};

}  // namespace dapple::soft::iwarp
