#include "verbs_adapter/device/errand.h"

#include <sys/eventfd.h>

#include <utility>

namespace dapple::verbs {

Errand::Errand(ErrandQueue& queue, std::function<void()> handler)
    : queue_(queue), handler_(std::move(handler)) {}

Errand::~Errand() {
    const std::lock_guard lock(queue_.mutex_);
    if (is_linked()) queue_.raised_.erase(queue_.raised_.iterator_to(*this));
}

void Errand::raise() noexcept {
    const std::lock_guard lock(queue_.mutex_);
    if (is_linked()) return;
    if (queue_.raised_.empty()) ::eventfd_write(queue_.doorbell_.get(), 1);
    queue_.raised_.push_back(*this);
}

ErrandQueue::ErrandQueue(Reactor& reactor)
    : doorbell_(checked(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd")),
      watch_(reactor, doorbell_.get(), [this] { run_one(); }) {}

// One a turn, so that the reactor's mutex is let go in between.
void ErrandQueue::run_one() {
    Errand* errand = nullptr;
    {
        const std::lock_guard lock(mutex_);
        if (!raised_.empty()) {
            errand = &raised_.front();
            raised_.pop_front();
        }
        eventfd_t rings = 0;
        if (raised_.empty()) ::eventfd_read(doorbell_.get(), &rings);
    }
    if (errand != nullptr) errand->handler_();
}

}  // namespace dapple::verbs
