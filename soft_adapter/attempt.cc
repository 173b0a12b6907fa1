#include "soft_adapter/attempt.h"

#include <sys/socket.h>
#include <unistd.h>

#include <charconv>
#include <optional>
#include <string>

#include "adapter/network/tcp_sockets.h"
#include "base/kernel.h"
#include "base/small_files.h"

namespace dapple::soft {
namespace {

using adapter::Cause;
using adapter::TransportKind;

// A user who listens on that port of shared memory: this one if it does.
std::optional<uid_t> user_listening_on(std::uint16_t port) {
    const std::string start = std::string(" @") + kListenerNames;
    const std::string end = '/' + std::to_string(port);
    std::optional<uid_t> found;
    for (const std::string& line : lines_of(kernel::in_own_thread("net/unix"))) {
        const std::size_t name = line.find(start);
        if (name == line.npos || !line.ends_with(end) || found == ::geteuid()) continue;
        std::from_chars(&line[name + start.size()], &line.back(), found.emplace());
    }
    return found;
}

// Only a listener keeps this from binding, and the bind keeps nobody from listening.
bool is_listening_on_tcp(std::uint16_t port) {
    const SocketAddress address = SocketAddress::loopback().with_port(port);
    return ::bind(network::new_tcp_socket(AF_INET).get(), address.get(), address.size()) != 0 &&
           errno == EADDRINUSE;
}

}  // namespace

Attempt::Attempt(Engine& engine, const adapter::Destination& peer, adapter::PrivateData data)
    : engine_(engine),
      peer_(peer),
      data_(data.begin(), data.end()),
      transport_(engine.transport_to(peer.address)),
      diagnosis_{engine.transports().back()->kind(),
                 transport_ != nullptr ? Cause::unknown : Cause::not_on_this_host} {}

// That nobody listens says less than anything that an earlier transport has found.
void Attempt::note(const adapter::Diagnosis& why) noexcept {
    const Cause earlier = diagnosis_.cause;
    if (why.cause != Cause::not_listening || earlier == Cause::unknown ||
        earlier == Cause::not_listening) {
        diagnosis_ = why;
    }
}

// On this host, a listener that the IA cannot reach may still be seen.
void Attempt::look_for_listener() {
    if (diagnosis_.cause != Cause::not_listening || !engine_.may_investigate() ||
        !peer_.address.is_local()) {
        return;
    }
    const bool has_shared_memory =
        engine_.transports().front()->kind() == TransportKind::shared_memory;
    const auto user = user_listening_on(peer_.port);
    if (user && user != ::geteuid()) {
        diagnosis_.cause = Cause::other_user;
        diagnosis_.detail = static_cast<int>(*user);
    } else if (user && !has_shared_memory) {
        diagnosis_.cause = Cause::listens_on_shared_memory;
    } else if (!user && diagnosis_.transport == TransportKind::shared_memory &&
               is_listening_on_tcp(peer_.port)) {
        diagnosis_.cause = Cause::listens_on_tcp;
    }
}

}  // namespace dapple::soft
