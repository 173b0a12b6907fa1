// An input is a series of steps. Each is a byte that picks what happens, and its operands. Packets
// come whole from the input, or are changed copies of ones that were sent, which get further.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "verbs_adapter/ud_cm/simulation.h"

namespace dapple::verbs::ud_cm::simulation {
namespace {

void require(bool condition) {
    if (!condition) std::abort();
}

// Past its end it reads as zeros.
struct Input {
    std::span<const std::byte> take(std::size_t count) {
        const auto taken = rest.first(std::min(count, rest.size()));
        rest = rest.subspan(taken.size());
        return taken;
    }
    std::uint8_t byte() { return rest.empty() ? 0 : std::to_integer<std::uint8_t>(take(1)[0]); }
    bool flag() { return byte() % 2 != 0; }

    std::span<const std::byte> rest;
};

std::vector<std::byte> bytes_of(const Packet& packet) {
    std::array<std::byte, kMostPacketBytes> bytes{};
    return {bytes.begin(), bytes.begin() + encode(packet.envelope, packet.message, bytes)};
}

void deliver(std::span<const std::byte> bytes, Host& host) {
    auto packet = decode(bytes);
    if (!packet) return;
    require(packet->message.data.size() <= handshake::kMostPrivateBytes);
    host.protocol.receive(*packet);
    // We write version 9, which must name an MTU.
    if (packet->message.sender.mtu == 0) packet->message.sender.mtu = 1;
    require(decode(bytes_of(*packet)) == packet);
}

void step(Input& input, Fabric& fabric, Host& host, const Host& peer) {
    switch (input.byte() % 8) {
        case 0:
            return deliver(input.take(input.byte()), host);
        case 1: {
            if (fabric.sent.empty()) return;
            auto bytes = bytes_of(fabric.sent[input.byte() % fabric.sent.size()].packet);
            const std::size_t position = input.byte() % bytes.size();
            bytes[position] ^= std::byte{input.byte()};
            return deliver(bytes, host);
        }
        case 2:
            host.call(peer.station, {}, input.flag());
            return;
        case 3:
            if (!host.requests.empty()) host.accept(*host.take());
            return;
        case 4:
            if (host.requests.empty()) return;
            if (const auto request = host.take(); input.flag()) request->reject({});
            return;
        case 5:
            if (host.sides.empty()) return;
            return std::next(host.sides.begin(), input.byte() % host.sides.size())
                ->dialogue.reset();
        case 6:
            fabric.conditions.loss = input.flag() ? 1 : 0;
            return;
        default:
            return fabric.run_for(1us * (1 << input.byte() % 28));
    }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    Input input{std::as_bytes(std::span(bytes, size))};
    Fabric fabric;
    const std::array hosts{&fabric.add_host(), &fabric.add_host()};
    for (Host* host : hosts) host->listen();
    while (!input.rest.empty()) {
        const bool first = input.flag();
        step(input, fabric, *hosts[first ? 0 : 1], *hosts[first ? 1 : 0]);
    }

    // Each party has heard of at most a start and an end, and nothing is left once all let go.
    for (Host* host : hosts) {
        host->listener.reset();
        host->requests.clear();
        for (Side& side : host->sides) {
            const auto starts = std::ranges::count(side.events, DAT_CONNECTION_EVENT_ESTABLISHED);
            require(starts <= 1 && std::ssize(side.events) <= starts + 1);
            require(starts == 0 || side.events.front() == DAT_CONNECTION_EVENT_ESTABLISHED);
            side.dialogue.reset();
        }
    }
    fabric.run_until_idle();
    for (const Host* host : hosts) require(host->protocol.link_count() == 0);
    return 0;
}

}  // namespace dapple::verbs::ud_cm::simulation
