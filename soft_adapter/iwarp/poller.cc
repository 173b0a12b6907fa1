#include "soft_adapter/iwarp/poller.h"

#include <sys/epoll.h>

#include <array>

namespace dapple::soft::iwarp {

Poller::Poller(Reactor& reactor, bool shares_polls)
    : reactor_(reactor),
      shares_polls_(shares_polls),
      epoll_(checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      epoll_watch_(reactor, epoll_.get(), [this] { serve_ready(); }),
      alarm_watch_(
          reactor, hold_alarm_.fd(), [this] { on_hold_alarm(); }, Watch::Locking::unlocked) {}

void Poller::add(Polled& stream, int socket, std::uint32_t events) {
    epoll_event interest{.events = events, .data = {.ptr = &stream}};
    checked(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &interest), "epoll_ctl");
    stream.descriptor_ = socket;
    stream.events_ = events;
    ++streams_;
}

void Poller::watch(const Polled& stream, std::uint32_t events) const noexcept {
    epoll_event interest{.events = events, .data = {.ptr = const_cast<Polled*>(&stream)}};
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, stream.descriptor_, &interest);
}

void Poller::change(Polled& stream, std::uint32_t events) noexcept {
    if (std::exchange(stream.events_, events) == events) return;
    if (hot_ == &stream) hot_streak_ = 0;
    watch(stream, events);
}

void Poller::remove(Polled& stream) noexcept {
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, stream.descriptor_, nullptr);
    --streams_;
    stream.unlink();
    if (hot_ == &stream) hot_ = nullptr;
}

void Poller::set_hot(Polled* stream) noexcept {
    hot_at_ = polls_;
    if (stream == hot_) return;
    if (hot_ != nullptr && is_hot_muted()) watch(*hot_, hot_->events_);
    hot_ = stream;
    hot_streak_ = 0;
}

void Poller::poll() noexcept {
    if (streams_ == 0) return;
    posts_since_poll_ = 0;
    if (!held_.empty()) flush_held();

    ++polls_;
    if (hot_ != nullptr && poll_hot()) return;
    const bool hurried = hot_ != nullptr || shares_polls_;
    if (hurried && polls_ - epolled_at_ < kPollsPerEpoll) return;
    if (streams_ > 1 || hot_ == nullptr || !is_hot_muted()) serve_ready();
}

// True if it had something for the program, which should not now wait for a call to epoll.
bool Poller::poll_hot() noexcept {
    if (!hot_->on_ready(EPOLLIN)) {
        if (polls_ - hot_at_ > kPollsUntilCold) set_hot(nullptr);
        return false;
    }
    hot_at_ = polls_;
    if (attended_ && hot_ != nullptr && hot_->events_ == EPOLLIN && !is_hot_muted() &&
        ++hot_streak_ == kStreakToMute) {
        watch(*hot_, 0);
    }
    return polls_ - epolled_at_ < 2 * kPollsPerEpoll;
}

void Poller::serve_ready() noexcept {
    epolled_at_ = polls_;
    std::array<epoll_event, 64> ready;
    const int count = ::epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
    // With several busy at once, epoll is the fair way to find them.
    if (count > 0) set_hot(count == 1 ? static_cast<Polled*>(ready[0].data.ptr) : nullptr);
    // A stream closes only itself, so the others here stay valid.
    for (int i = 0; i < count; ++i)
        static_cast<Polled*>(ready[i].data.ptr)->on_ready(ready[i].events);
}

void Poller::set_attended(bool attended) noexcept {
    attended_ = attended;
    if (!attended) set_hot(nullptr);
    epoll_watch_.set_interest(attended ? 0 : std::uint32_t{EPOLLIN});
}

// Sequentially consistent, here and in on_hold_alarm(): either we see that the alarm has gone off,
// or it sees what we hold.
void Poller::hold(Polled& stream) noexcept {
    if (stream.is_linked()) return;
    held_.push_back(stream);
    has_held_.store(true);
    if (!alarm_is_set_.exchange(true)) hold_alarm_.set(Clock::now() + kLongestHold);
}

void Poller::flush_held() noexcept {
    has_held_.store(false, std::memory_order_relaxed);  // if seen late, the alarm finds nothing
    while (!held_.empty()) {
        Polled& stream = held_.front();
        held_.pop_front();
        stream.flush();
    }
}

void Poller::on_hold_alarm() noexcept {
    hold_alarm_.acknowledge();
    alarm_is_set_.store(false);
    if (!has_held_.load()) return;
    const std::lock_guard lock(reactor_.mutex());
    posts_since_poll_ = 0;
    flush_held();
}

}  // namespace dapple::soft::iwarp
