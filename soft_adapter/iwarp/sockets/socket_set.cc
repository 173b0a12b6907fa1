#include "soft_adapter/iwarp/sockets/socket_set.h"

#include <sys/epoll.h>

#include <array>
#include <utility>

namespace dapple::soft::iwarp {

SocketSet::SocketSet(Reactor& reactor)
    : epoll_(new_epoll_set()),
      watch_(
          reactor, epoll_.get(), [this] { raise_ready(); }, Watch::Locking::unlocked) {}

void SocketSet::set_attended(bool attended) noexcept {
    attended_.store(attended, std::memory_order_relaxed);
    watch_.set_interest(attended ? 0 : std::uint32_t{EPOLLIN});
}

bool SocketSet::raise_ready() noexcept {
    std::array<epoll_event, 64> ready;
    const int count = ::epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
    for (int i = 0; i < count; ++i) {
        static_cast<PollGroup::Task*>(ready[i].data.ptr)->raise_for_poll();
    }
    return count > 0;
}

SocketSet::Entry::Entry(SocketSet& set, int descriptor, std::uint32_t events, PollGroup::Task& task)
    : set_(set), descriptor_(descriptor), task_(task) {
    epoll_event interest{.events = events, .data = {.ptr = &task}};
    checked(::epoll_ctl(set.epoll_.get(), EPOLL_CTL_ADD, descriptor, &interest), "epoll_ctl");
    set.unmuted_.fetch_add(1, std::memory_order_relaxed);
}

SocketSet::Entry::~Entry() {
    ::epoll_ctl(set_.epoll_.get(), EPOLL_CTL_DEL, descriptor_, nullptr);
    if (!muted_) set_.unmuted_.fetch_sub(1, std::memory_order_relaxed);
}

void SocketSet::Entry::set(std::uint32_t events, bool muted) noexcept {
    const bool was_muted = std::exchange(muted_, muted);
    if (muted && was_muted) return;
    if (muted != was_muted) set_.unmuted_.fetch_add(muted ? -1 : 1, std::memory_order_relaxed);
    epoll_event interest{.events = muted ? EPOLLONESHOT : events, .data = {.ptr = &task_}};
    ::epoll_ctl(set_.epoll_.get(), EPOLL_CTL_MOD, descriptor_, &interest);
}

}  // namespace dapple::soft::iwarp
