#include "soft_adapter/shm/channel/pacing.h"

#include <algorithm>

#include "base/log.h"

namespace dapple::soft::shm {

Turnstile::Turn::Turn(Turnstile& turnstile, std::uint64_t peer, std::function<void()> handler)
    : turnstile_(turnstile), peer_(peer), handler_(std::move(handler)) {
    const bool is_newcomer = ++turnstile.peers_[peer].count == 1;
    if (is_newcomer && Clock::now() >= turnstile.free_at_ && turnstile.waiting_.empty()) {
        turnstile.admit(*this);
        return;
    }
    // A newcomer has just shown that it runs, which those in the line may have ceased to do.
    is_newcomer ? turnstile.waiting_.push_front(*this) : turnstile.waiting_.push_back(*this);
    turnstile.schedule();
}

Turnstile::Turn::~Turn() {
    const auto turns = turnstile_.peers_.find(peer_);
    if (has_come()) turns->second.one_has_come = false;
    if (--turns->second.count == 0) turnstile_.peers_.erase(turns);
    unlink();
    if (turnstile_.latest_ == this) {
        turnstile_.latest_ = nullptr;
        turnstile_.free_at_ = {};
    }
    turnstile_.schedule();
}

void Turnstile::admit(Turn& turn) noexcept {
    turn.unlink();
    peers_.find(turn.peer_)->second.one_has_come = true;
    latest_ = &turn;
    free_at_ = Clock::now() + kPatience;
}

void Turnstile::schedule() noexcept {
    if (waiting_.empty()) {
        timer_.cancel();
    } else {
        timer_.start(std::max(free_at_ - Clock::now(), Clock::duration{}));
    }
}

void Turnstile::call_next() noexcept {
    const auto next = std::ranges::find_if(waiting_, [this](const Turn& turn) {
        return !peers_.find(turn.peer_)->second.one_has_come;
    });
    if (next == waiting_.end()) return;
    Turn& turn = *next;
    admit(turn);
    schedule();
    const auto handler = std::move(turn.handler_);  // it outlives the turn
    handler();
}

void RetryLine::add(Place& place) noexcept {
    waiting_.push_back(place);
    if (std::exchange(is_scheduled_, true)) return;
    timer_.start(pause_);
    if (waited_ < kQuietFor && waited_ + pause_ >= kQuietFor) {
        log_problem(
            "connections are waiting because this user has too many descriptors in flight; end "
            "any stopped process that was sent them, or raise the limit on open files (ulimit -n)");
    }
    waited_ += pause_;
    pause_ = std::min<Clock::duration>(2 * pause_, kLongestPause);
}

void RetryLine::retry() noexcept {
    is_scheduled_ = false;
    do {
        if (!waiting_.empty()) {
            Place& first = waiting_.front();
            first.unlink();
            const auto again = first.retry_;  // it outlives the place
            again();
        }
        if (is_scheduled_) return;
        pause_ = kShortestPause;
        waited_ = {};
    } while (!waiting_.empty());
}

}  // namespace dapple::soft::shm
