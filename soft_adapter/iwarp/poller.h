#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <cstdint>

#include "base/reactor.h"

namespace dapple::soft::iwarp {

// An open stream, as the poller sees it. Any of these calls may take it out of the poller.
class Polled : public boost::intrusive::list_base_hook<
                   boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    // `events` are epoll's, or EPOLLIN on the off chance. False if nothing came of it.
    virtual bool on_ready(std::uint32_t events) noexcept = 0;
    // Writes what it has held back.
    virtual void flush() noexcept = 0;

    virtual ~Polled() = default;

private:
    friend class Poller;
    int descriptor_ = -1;
    std::uint32_t events_ = 0;
};

// Knows which of an IA's sockets need attention, and batches their small writes.
//
// The sockets are in an epoll set of their own, which the service thread watches only while the IA
// is unattended. A poll reads the socket that was last busy directly, which saves a system call on
// each message, and asks epoll about the rest every few polls. If it stays busy it is muted
// in the set, since marking it ready there is part of each message's way.
class Poller : NonMovable {
public:
    // With `shares_polls`, another transport is quicker, and idle sockets must not slow it.
    Poller(Reactor& reactor, bool shares_polls);

    void add(Polled& stream, int socket, std::uint32_t events);
    void change(Polled& stream, std::uint32_t events) noexcept;
    void remove(Polled& stream) noexcept;

    // A system call for each small message is most of its cost. So the first few posts after a poll
    // go at once, and the rest of a burst waits for the next poll, or at most kLongestHold.
    bool should_hold() noexcept { return ++posts_since_poll_ > kPostsSentAtOnce; }
    void hold(Polled& stream) noexcept;

    void poll() noexcept;
    void set_attended(bool attended) noexcept;

private:
    static constexpr std::uint32_t kPostsSentAtOnce = 3;
    static constexpr std::chrono::microseconds kLongestHold{250};
    static constexpr std::uint32_t kPollsPerEpoll = 16;
    static constexpr std::uint32_t kStreakToMute = 8;
    static constexpr std::uint32_t kPollsUntilCold = 4096;

    void serve_ready() noexcept;
    bool poll_hot() noexcept;
    bool is_hot_muted() const noexcept { return hot_streak_ == kStreakToMute; }
    void set_hot(Polled* stream) noexcept;
    void watch(const Polled& stream, std::uint32_t events) const noexcept;
    void flush_held() noexcept;
    void on_hold_alarm() noexcept;

    Reactor& reactor_;
    bool shares_polls_;
    std::size_t streams_ = 0;
    bool attended_ = false;
    std::uint32_t polls_ = 0;
    std::uint32_t epolled_at_ = 0;
    Polled* hot_ = nullptr;
    std::uint32_t hot_streak_ = 0;  // direct reads of it that found something
    std::uint32_t hot_at_ = 0;      // the poll at which it was last busy

    std::uint32_t posts_since_poll_ = 0;
    boost::intrusive::list<Polled, boost::intrusive::constant_time_size<false>> held_;
    // The alarm reads these without the mutex, which would cost the poster its bias.
    std::atomic<bool> has_held_ = false;
    std::atomic<bool> alarm_is_set_ = false;

    Fd epoll_;
    Alarm hold_alarm_;
    Watch epoll_watch_;
    Watch alarm_watch_;
};

}  // namespace dapple::soft::iwarp
