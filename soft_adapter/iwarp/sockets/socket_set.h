#pragma once

#include <atomic>
#include <cstdint>

#include "base/fd.h"
#include "base/reactor.h"
#include "soft_adapter/progress/scheduler.h"

namespace dapple::soft::iwarp {

// Tells an IA's poll groups that their sockets need attention. It is an epoll set with one entry
// for each group, which the service thread watches only while the IA is unattended. Any thread may
// use it.
class SocketSet final : public ReadySource, NonMovable {
public:
    // A system call is worth this many polls that make none.
    static constexpr std::uint32_t kPollsPerEpoll = 16;

    // A descriptor's place in the set. Its task must last as long as the set is polled.
    class Entry : dapple::NonMovable {
    public:
        Entry(SocketSet& set, int descriptor, std::uint32_t events, PollGroup::Task& task);
        ~Entry();

        // A muted entry is reported only if it fails. Marking one ready is part of each message's
        // way, and a group that is polled anyway does not need it.
        void set(std::uint32_t events, bool muted) noexcept;

    private:
        SocketSet& set_;
        int descriptor_;
        PollGroup::Task& task_;
        bool muted_ = false;
    };

    explicit SocketSet(Reactor& reactor);

    bool find_ready(std::uint32_t polls) noexcept override {
        // Relaxed: the next look will see a change to either.
        return polls % kPollsPerEpoll == 0 && attended_.load(std::memory_order_relaxed) &&
               unmuted_.load(std::memory_order_relaxed) != 0 && raise_ready();
    }
    void set_attended(bool attended) noexcept override;

private:
    bool raise_ready() noexcept;

    std::atomic<bool> attended_ = false;
    std::atomic<std::size_t> unmuted_ = 0;
    Fd epoll_;
    Watch watch_;
};

}  // namespace dapple::soft::iwarp
