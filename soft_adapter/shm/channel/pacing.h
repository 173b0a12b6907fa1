#pragma once

#include <boost/intrusive/list.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <unordered_map>

#include "base/reactor.h"

// The kernel counts the descriptors that a user has sent and nobody has yet received, and refuses
// more once they pass the sender's limit on open files. These keep that count low, and wait when
// it is not.
namespace dapple::soft::shm {

using LineHook =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <typename T>
using Line = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;

// Lets handshakes exchange their descriptors one at a time. One whose peer is slow or stopped holds
// up that peer's others for as long as it lasts, and the rest only briefly.
class Turnstile : NonMovable {
public:
    // A place in the line, and then the turn itself, until it is destroyed.
    class Turn : public LineHook, NonMovable {
    public:
        // Unless the turn has come at once, `handler` is called when it does, and may destroy it.
        Turn(Turnstile& turnstile, std::uint64_t peer, std::function<void()> handler);
        ~Turn();

        bool has_come() const noexcept { return !is_linked(); }

    private:
        friend class Turnstile;

        Turnstile& turnstile_;
        std::uint64_t peer_;
        std::function<void()> handler_;
    };

    explicit Turnstile(Reactor& reactor) : timer_(reactor, [this] { call_next(); }) {}

private:
    static constexpr std::chrono::milliseconds kPatience{50};

    struct PeersTurns {
        std::uint32_t count = 0;
        bool one_has_come = false;
    };

    void admit(Turn& turn) noexcept;
    void schedule() noexcept;
    void call_next() noexcept;

    Line<Turn> waiting_;
    std::unordered_map<std::uint64_t, PeersTurns> peers_;
    const Turn* latest_ = nullptr;
    Deadline free_at_;  // when the latest stops holding up the rest
    Timer timer_;
};

// Sends that the kernel has refused for now. Only the first in line is tried, ever less often.
class RetryLine : NonMovable {
public:
    class Place : public LineHook, NonMovable {
    public:
        // `retry` may wait again, or destroy the place.
        Place(RetryLine& line, std::function<void()> retry)
            : line_(line), retry_(std::move(retry)) {}

        void wait() noexcept { line_.add(*this); }

    private:
        friend class RetryLine;

        RetryLine& line_;
        std::function<void()> retry_;
    };

    explicit RetryLine(Reactor& reactor) : timer_(reactor, [this] { retry(); }) {}

private:
    static constexpr std::chrono::milliseconds kShortestPause{1};
    static constexpr std::chrono::milliseconds kLongestPause{64};
    static constexpr std::chrono::seconds kQuietFor{2};

    void add(Place& place) noexcept;
    void retry() noexcept;

    Line<Place> waiting_;
    bool is_scheduled_ = false;
    Clock::duration pause_ = kShortestPause;
    Clock::duration waited_{};  // since a send last went
    Timer timer_;
};

}  // namespace dapple::soft::shm
