#include "soft_adapter/shm/greeting.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "base/sanitizer.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/shm/channel/layout.h"

namespace dapple::soft::shm {
namespace {

class PortName {
public:
    explicit PortName(std::uint16_t port) noexcept {
        const int length = std::snprintf(&address_.sun_path[1], sizeof address_.sun_path - 1,
                                         "%s%u/%u", kListenerNames, ::geteuid(), port);
        size_ = offsetof(sockaddr_un, sun_path) + 1 + length;
    }

    const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&address_); }
    socklen_t size() const noexcept { return size_; }

private:
    sockaddr_un address_{.sun_family = AF_UNIX};
    socklen_t size_;
};

struct alignas(cmsghdr) Control {
    std::array<char, CMSG_SPACE(attachment_count * sizeof(int))> bytes{};
};

}  // namespace

Greeting::Greeting(Kind purpose, adapter::PrivateData given) noexcept
    : version(kLayoutVersion), kind(purpose), data_size(given.size()) {
    std::copy(given.begin(), given.end(), data.begin());
}

bool Greeting::has_our_layout() const noexcept {
    return version == kLayoutVersion && pointer_size == sizeof(void*);
}

Fd new_socket() {
    return Fd::uninherited(
        checked(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
}

Fd listen_on(std::uint16_t port) {
    Fd socket = new_socket();
    const PortName name(port);
    if (::bind(socket.get(), name.get(), name.size()) != 0) {
        if (errno == EADDRINUSE) return {};
        throw_errno("bind");
    }
    checked(::listen(socket.get(), INT_MAX), "listen");
    return socket;
}

Dialled dial(const Fd& socket, std::uint16_t port) {
    const PortName name(port);
    if (::connect(socket.get(), name.get(), name.size()) == 0) return Dialled::connected;
    if (errno == ECONNREFUSED || errno == EPROTOTYPE) return Dialled::nobody_there;
    if (errno == EAGAIN) return Dialled::busy;
    throw_errno("connect");
}

std::optional<pid_t> own_users_peer(const Fd& socket) noexcept {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        peer.uid != ::geteuid()) {
        return std::nullopt;
    }
    return peer.pid;
}

Sent send_greeting(const Fd& socket, const Greeting& greeting, std::span<const int> files) {
    iovec body{const_cast<Greeting*>(&greeting), sizeof greeting};
    Control control;
    msghdr message{.msg_iov = &body, .msg_iovlen = 1};
    if (!files.empty()) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(files.size_bytes());
        auto* header = reinterpret_cast<cmsghdr*>(&control);
        header->cmsg_len = CMSG_LEN(files.size_bytes());
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), files.data(), files.size_bytes());
    }
    sanitizer::released_to_peer();
    if (::sendmsg(socket.get(), &message, MSG_NOSIGNAL) >= 0) return Sent::done;
    if (errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN) return Sent::peer_gone;
    if (errno == ETOOMANYREFS) return Sent::too_many_in_flight;
    throw_errno("sendmsg");
}

Sent send_attachments(const Fd& socket, std::initializer_list<int> files, const Fd* regions) {
    Greeting greeting(Greeting::Kind::files);
    std::array<int, attachment_count> all{};
    std::size_t count = std::copy(files.begin(), files.end(), all.begin()) - all.begin();
    if (regions != nullptr) {
        greeting.region_file_index = count;
        all[count++] = regions->get();
    }
    return send_greeting(socket, greeting, {all.data(), count});
}

std::optional<Received> receive_greeting(const Fd& socket) {
    Received received;
    const Greeting& greeting = received.greeting;
    iovec body{&received.greeting, sizeof greeting};
    Control control;
    msghdr message{.msg_iov = &body,
                   .msg_iovlen = 1,
                   .msg_control = &control,
                   .msg_controllen = sizeof control};
    const ssize_t size = ::recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC);
    if (size <= 0) return std::nullopt;
    sanitizer::acquired_from_peer();

    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header != nullptr && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        for (std::size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); ++i) {
            int fd = -1;
            std::memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
            Fd file(fd);
            if (i < attachment_count) received.files[i] = std::move(file);
        }
    }
    const std::uint32_t last = greeting.region_file_index;
    const bool has_region_file = last != 0 && last < attachment_count;
    if (has_region_file) received.region_file = std::move(received.files[last]);
    const bool has_the_rest = has_region_file && received.files[last - 1];
    if ((message.msg_flags & MSG_CTRUNC) != 0 && !has_the_rest) {
        throw std::system_error(EMFILE, std::generic_category(), "recvmsg");
    }
    if (!greeting.has_our_layout()) return received;
    if (size != sizeof greeting || greeting.data_size > kMaxPrivateData ||
        greeting.channel >= ReadyBitmap::kChannels) {
        return std::nullopt;
    }
    return received;
}

}  // namespace dapple::soft::shm
