#include "soft_adapter/iwarp/handshake.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/sanitizer.h"
#include "soft_adapter/iwarp/terms.h"

namespace dapple::soft::iwarp {
namespace {

// Linux's siw mishandles an empty read that comes while it is sending: it answers from the buffer
// of its last request, or ends the connection. So it must be told from other peers. It calls in
// revision 2 with no ready signal, and does not answer our kUnnegotiated in kind.
bool may_be_siw(const MpaMessage& from_peer) noexcept {
    if (!from_peer.enhanced) return false;
    if (from_peer.kind == MpaMessage::Kind::request) return !from_peer.ready.any();
    return from_peer.ready.write && from_peer.reads_out != kUnnegotiated;
}

}  // namespace

Heard read_message(const Fd& socket, MpaReader& reader) noexcept {
    for (;;) {
        const std::span<std::byte> space = reader.space();
        const ssize_t size = ::recv(socket.get(), space.data(), space.size(), 0);
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) return Heard::part;
        if (size <= 0) return reader.has_begun() ? Heard::nonsense : Heard::silence;
        sanitizer::acquired_from_peer();
        const MpaReader::Status status = reader.advance(size);
        if (status == MpaReader::Status::complete) return Heard::whole;
        if (status == MpaReader::Status::malformed) return Heard::nonsense;
    }
}

std::uint16_t reads_wanted(std::uint32_t asked) noexcept {
    return static_cast<std::uint16_t>(std::clamp<std::uint32_t>(asked, 1, kReadsIn));
}

bool takes_empty_reads(const MpaMessage& from_peer, std::uint32_t reads_asked) noexcept {
    const bool negotiated = from_peer.enhanced && from_peer.reads_in != kUnnegotiated;
    return (negotiated ? from_peer.reads_in : reads_asked) != 0 && !may_be_siw(from_peer);
}

ReadySignals choose_one(ReadySignals offered) noexcept {
    return {.send = offered.send && !offered.write && !offered.read,
            .write = offered.write,
            .read = offered.read && !offered.write};
}

bool has_hung_up(const Fd& socket) noexcept {
    pollfd state{.fd = socket.get(), .events = POLLRDHUP};
    return ::poll(&state, 1, 0) > 0;
}

}  // namespace dapple::soft::iwarp
