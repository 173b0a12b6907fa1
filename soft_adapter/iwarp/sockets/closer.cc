#include "soft_adapter/iwarp/sockets/closer.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <climits>

#include "base/backoff.h"
#include "base/sanitizer.h"
#include "soft_adapter/iwarp/sockets/socket.h"

namespace dapple::soft::iwarp {

// Waits for as long as the peers keep taking what was sent. The kernel goes on with any rest, but
// drops it if that peer sends one more byte.
Closer::~Closer() {
    closing_.splice(closing_.end(), arrived_);
    std::size_t least_left = SIZE_MAX;
    Deadline give_up = kNever;
    for (Backoff backoff; Clock::now() < give_up; backoff.pause()) {
        std::size_t left = 0;
        closing_.remove_if(advance);
        for (const Closing& closing : closing_) {
            left += closing.unsent.size() + undelivered_bytes(closing.socket);
        }
        // Each socket's FIN counts as a byte, which the peer may be slow to acknowledge.
        if (left <= closing_.size()) return;
        if (left < least_left) {
            least_left = left;
            give_up = Clock::now() + kLongestStall;
        }
    }
}

void Closer::close(Fd socket, std::vector<std::byte> last_words, bool graceful) {
    std::list<Closing> fresh(1);
    const auto entry = fresh.begin();
    entry->socket = std::move(socket);
    entry->unsent = std::move(last_words);
    entry->graceful = graceful;
    if (advance(*entry)) return;
    entry->undelivered = undelivered_bytes(entry->socket);
    entry->give_up = Clock::now() + patience_;

    const std::lock_guard lock(mutex_);
    arrived_.splice(arrived_.end(), fresh);
    adoption_.raise();
}

void Closer::adopt() {
    std::list<Closing> fresh;
    {
        const std::lock_guard lock(mutex_);
        fresh.swap(arrived_);
    }
    for (; !fresh.empty(); closing_.splice(closing_.end(), fresh, fresh.begin())) {
        watch(fresh.begin());
    }
}

void Closer::watch(std::list<Closing>::iterator entry) {
    entry->watch.emplace(reactor_, entry->socket.get(), [this, entry] {
        if (advance(*entry)) closing_.erase(entry);
    });
    if (!entry->said_all) entry->watch->set_interest(EPOLLIN | EPOLLOUT);
    entry->timer.emplace(reactor_, [this, entry] {
        if (is_past_hope(*entry)) {
            closing_.erase(entry);
        } else {
            entry->timer->start(kLongestStall);
        }
    });
    entry->timer->start(kLongestStall);
}

bool Closer::is_past_hope(Closing& closing) noexcept {
    const int undelivered = undelivered_bytes(closing.socket);
    const bool stalled =
        undelivered != 0 && std::exchange(closing.undelivered, undelivered) == undelivered;
    if (!stalled || closing.graceful) return Clock::now() >= closing.give_up;
    const linger reset{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(closing.socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    return true;
}

bool Closer::advance(Closing& closing) noexcept {
    const int socket = closing.socket.get();
    std::vector<std::byte>& unsent = closing.unsent;
    sanitizer::released_to_peer();
    if (!unsent.empty()) {
        const ssize_t sent = ::send(socket, unsent.data(), unsent.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN) return true;
        if (sent > 0) unsent.erase(unsent.begin(), unsent.begin() + sent);
    }
    if (unsent.empty() && !std::exchange(closing.said_all, true)) {
        ::shutdown(socket, SHUT_WR);
        if (closing.watch) closing.watch->set_interest(EPOLLIN);
    }
    // With MSG_TRUNC, TCP discards the bytes and needs no buffer.
    const ssize_t discarded = ::syscall(SYS_recvfrom, socket, nullptr, INT_MAX, MSG_TRUNC, 0, 0);
    return discarded == 0 || (discarded < 0 && errno != EAGAIN);
}

}  // namespace dapple::soft::iwarp
