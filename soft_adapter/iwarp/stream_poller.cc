#include "soft_adapter/iwarp/stream_poller.h"

#include <poll.h>
#include <sys/epoll.h>

#include <array>
#include <utility>

namespace dapple::soft::iwarp {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLERR == EPOLLERR &&
              POLLHUP == EPOLLHUP && POLLRDHUP == EPOLLRDHUP);

StreamPoller::StreamPoller(PollGroup& group, Context& context)
    : group_(group),
      context_(context),
      hold_timer_(context.engine.scheduler().burst_timers(), group, [this] { flush_held(); }),
      answered_(group, [this] { flush_held(); }),
      ready_(group, [this] { serve_ready(); }) {}

void StreamPoller::add(Polled& stream, int socket, std::uint32_t events) {
    stream.descriptor_ = socket;
    stream.events_ = events;
    const auto add_to = [](const Fd& epoll, Polled& added) {
        epoll_event interest{.events = added.events_, .data = {.ptr = &added}};
        checked(::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, added.descriptor_, &interest), "epoll_ctl");
    };
    if (streams_ == 0) {
        entry_ = std::make_unique<SocketSet::Entry>(context_.sockets, socket, events, ready_);
        lone_ = &stream;
    } else if (lone_ != nullptr) {
        Fd epoll = new_epoll_set();
        add_to(epoll, *lone_);
        add_to(epoll, stream);
        entry_ = std::make_unique<SocketSet::Entry>(context_.sockets, epoll.get(), EPOLLIN, ready_);
        epoll_ = std::move(epoll);
        lone_ = nullptr;
        is_muted_ = false;
    } else {
        add_to(epoll_, stream);
    }
    ++streams_;
}

void StreamPoller::watch(const Polled& stream, std::uint32_t events) const noexcept {
    epoll_event interest{.events = events, .data = {.ptr = const_cast<Polled*>(&stream)}};
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, stream.descriptor_, &interest);
}

void StreamPoller::change(Polled& stream, std::uint32_t events) noexcept {
    if (std::exchange(stream.events_, events) == events) return;
    if (lone_ != nullptr) return entry_->set(events, is_muted_);
    if (hot_ == &stream) hot_streak_ = 0;
    watch(stream, events);
}

void StreamPoller::remove(Polled& stream) noexcept {
    if (epoll_) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, stream.descriptor_, nullptr);
    stream.unlink();
    stream.answer_.reset();
    if (hot_ == &stream) hot_ = nullptr;
    if (--streams_ != 0) return;
    entry_.reset();
    epoll_ = {};
    lone_ = nullptr;
    is_muted_ = false;
}

void StreamPoller::set_hot(Polled* stream) noexcept {
    hot_at_ = polls_;
    if (stream == hot_) return;
    if (hot_ != nullptr && is_hot_muted()) watch(*hot_, hot_->events_);
    hot_ = stream;
    hot_streak_ = 0;
}

void StreamPoller::poll() noexcept {
    if (streams_ == 0) return;
    if (!held_.empty()) flush_held();

    ++polls_;
    if (group_.is_spent() || (hot_ != nullptr && poll_hot())) return;
    if (hot_ != nullptr) {
        // Of a lone socket, the read has told all that there is.
        if (streams_ == 1 && hot_->events_ == EPOLLIN) return;
        if (polls_ - epolled_at_ < kHotPollsPerEpoll) return;
    } else if (context_.shares_polls) {
        if (polls_ - epolled_at_ < kPollsPerEpoll) return;
        // The IA's set is asked as often, and finds the same.
        if (!is_muted_ && group_.will_be_polled()) return;
    }
    serve_ready();
}

// True if it had something for the program, which should not now wait for a call to epoll.
[[gnu::always_inline]] inline bool StreamPoller::poll_hot() noexcept {
    if (!hot_->on_ready(EPOLLIN)) {
        if (polls_ - hot_at_ > kPollsUntilCold) set_hot(nullptr);
        return false;
    }
    hot_at_ = polls_;
    note_traffic();
    if (is_muted_ && epoll_ && hot_ != nullptr && hot_->events_ == EPOLLIN && !is_hot_muted() &&
        ++hot_streak_ == kStreakToMute) {
        watch(*hot_, 0);
    }
    return polls_ - epolled_at_ < 2 * kHotPollsPerEpoll;
}

void StreamPoller::serve_ready() noexcept {
    epolled_at_ = polls_;
    if (lone_ != nullptr) return serve_lone();
    if (streams_ == 0) return;

    std::array<epoll_event, 64> ready;
    const int count = ::epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
    if (count <= 0) return;
    // With several busy at once, epoll is the fair way to find them.
    set_hot(count == 1 ? static_cast<Polled*>(ready[0].data.ptr) : nullptr);
    note_traffic();
    // A stream closes only itself, so the others here stay valid. Those that the turn has no time
    // for stay ready, and the next look starts elsewhere.
    const std::uint32_t first = ++looks_;
    for (int i = 0; i < count && (i == 0 || !group_.is_spent()); ++i) {
        const epoll_event& event = ready[(first + i) % count];
        static_cast<Polled*>(event.data.ptr)->on_ready(event.events);
    }
}

void StreamPoller::serve_lone() noexcept {
    std::uint32_t events = EPOLLIN;
    if (lone_->events_ != EPOLLIN) {
        pollfd state{.fd = lone_->descriptor_,
                     .events = static_cast<short>(lone_->events_ & ~EPOLLONESHOT)};
        if (::poll(&state, 1, 0) <= 0) return;
        events = state.revents;
    }
    if (!lone_->on_ready(events)) return;
    set_hot(lone_);
    note_traffic();
}

void StreamPoller::note_traffic() noexcept {
    had_traffic_ = true;
    if (is_muted_ || streams_ == 0) return;
    streak_ = group_.will_be_polled() ? streak_ + 1 : 0;
    if (streak_ < kStreakToMute) return;
    group_.activate();
    if (group_.will_be_polled()) set_muted(true);
}

void StreamPoller::set_muted(bool muted) noexcept {
    streak_ = 0;
    is_muted_ = muted;
    if (!muted) set_hot(nullptr);
    entry_->set(lone_ != nullptr ? lone_->events_ : std::uint32_t{EPOLLIN}, muted);
}

void StreamPoller::review(Deadline now) noexcept {
    const bool will_be_polled = group_.will_be_polled();
    if (std::exchange(had_traffic_, false)) busy_at_ = now;
    if (is_muted_ && (!will_be_polled || now - busy_at_ >= kIdleUntilUnmuted)) set_muted(false);
}

bool StreamPoller::hold(Polled& stream, std::chrono::microseconds round_trip) noexcept try {
    if (stream.answer_) {
        stream.answer_->set(kAnswer, false);
    } else {
        stream.answer_.emplace(context_.answers, stream.descriptor_, kAnswer, answered_);
    }
    held_.push_back(stream);
    if (round_trip > kLongestHold) hold_timer_.want_within(kLongestHold);
    return true;
} catch (const std::exception&) {
    return false;
}

void StreamPoller::release(Polled& stream) noexcept {
    stream.unlink();
    stream.answer_->set(kAnswer, true);
}

void StreamPoller::flush_held() noexcept {
    hold_timer_.cease_to_want();
    while (!held_.empty()) held_.front().flush();
}

}  // namespace dapple::soft::iwarp
