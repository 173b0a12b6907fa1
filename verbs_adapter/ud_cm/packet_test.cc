#include "verbs_adapter/ud_cm/packet.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>
#include <vector>

namespace dapple::verbs::ud_cm {
namespace {

using Bytes = std::vector<std::byte>;

void put(Bytes& bytes, std::size_t offset, std::initializer_list<std::uint8_t> values) {
    for (const std::uint8_t value : values) bytes.at(offset++) = std::byte{value};
}

// Laid out by the offsets of OFA DAPL's format, and not by our structure.
Bytes reply_by_hand() {
    Bytes bytes(148 + 2);
    put(bytes, 0, {0, 9, 0, 2, 0xb0, 0xc0, 0x56, 0x78});  // version, kind and the ports
    put(bytes, 8, {0, 0, 0, 0x11, 0, 0, 1, 0x12});        // the stations' queues
    put(bytes, 16, {0, 2});
    put(bytes, 20, {0, 0, 0, 5, 0, 0x34, 0x56, 0x78});  // the ids
    put(bytes, 28, {4, 0, 0x34, 3, 5});                 // reads, high bytes of ports, resends, MTU
    put(bytes, 38, {0, 7, 0, 0xab, 0xcd, 0xef, 0xfe, 0x80});
    put(bytes, 63, {2});
    put(bytes, 66, {1, 8});
    put(bytes, 148, {'h', 'i'});
    return bytes;
}

Packet reply_in_fields() {
    return {{.source = {7, 0x11, 45248, 5},
             .destination = {0x108, 0x112, 0x345678, 0x345678},
             .resends = 3},
            {Kind::reply,
             {.queue = 0xabcdef, .lid = 7, .gid = {0xfe, 0x80}, .mtu = 5, .reads_in = 4},
             {std::byte{'h'}, std::byte{'i'}}}};
}

TEST_CASE("packet: each field is where OFA DAPL has it") {
    const Packet packet = reply_in_fields();
    CHECK(decode(reply_by_hand()) == packet);
    std::array<std::byte, kMostPacketBytes> bytes{};
    const std::size_t length = encode(packet.envelope, packet.message, bytes);
    CHECK(Bytes(bytes.begin(), bytes.begin() + length) == reply_by_hand());
}

TEST_CASE("packet: a length that OFA DAPL left from an earlier message means no private data") {
    Bytes bytes = reply_by_hand();
    bytes.resize(148);
    CHECK(decode(bytes).value().message.data.empty());
}

TEST_CASE("packet: version 8 tells no MTU, and a datagram endpoint has OFA DAPL's Q_Key") {
    Bytes bytes = reply_by_hand();
    put(bytes, 1, {8});
    put(bytes, 63, {4});
    const handshake::End sender = decode(bytes).value().message.sender;
    CHECK(sender.mtu == 0);
    CHECK(sender.datagram_key == 0x78654321);
}

TEST_CASE("packet: a field that is out of range, or a wrong length, makes it malformed") {
    const std::pair<std::size_t, std::uint8_t> faults[] = {{1, 7},     {3, 0},  {3, 8},  {8, 1},
                                                           {11, 1},    {17, 3}, {32, 0}, {32, 6},
                                                           {38, 0xc0}, {39, 0}, {40, 1}, {63, 3}};
    for (const auto& fault : faults) {
        INFO("at ", fault.first);
        Bytes bytes = reply_by_hand();
        put(bytes, fault.first, {fault.second});
        CHECK_FALSE(decode(bytes));
    }
    for (const std::size_t length : {0, 147, 149, 217}) {
        Bytes bytes = reply_by_hand();
        bytes.resize(length);
        CHECK_FALSE(decode(bytes));
    }
}

constexpr Station kStation{0x123, 0x4567, {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8}};

TEST_CASE("address: it is OFA DAPL's, over a sockaddr_in6") {
    sockaddr_in6 socket{};
    std::memcpy(&socket, address_of(kStation).get(), sizeof socket);
    CHECK(socket.sin6_family == AF_INET6);
    CHECK(ntohs(socket.sin6_port) == kStation.lid);
    CHECK(ntohl(socket.sin6_flowinfo) == kStation.queue);
    CHECK(std::ranges::equal(socket.sin6_addr.s6_addr, kStation.gid));
    CHECK(ntohl(socket.sin6_scope_id) == 4);
    CHECK(address_of(kStation).host_text() == "LID 291, QP 0x4567");

    Station global = kStation;
    global.wants_grh = true;
    for (const Station& station : {kStation, global}) {
        CHECK(station_at(address_of(station)) == station);
    }
}

TEST_CASE("address: what follows a copy of 16 bytes is not taken for a GID") {
    SocketAddress address = address_of(kStation);
    std::memset(reinterpret_cast<char*>(address.get()) + sizeof(sockaddr), 0x5a, 12);
    CHECK(station_at(address) == Station{kStation.lid, kStation.queue});
}

TEST_CASE("address: it must name one port, and a queue pair that a program can have") {
    for (const Station& station :
         {Station{0, 17}, Station{0xc000, 17}, Station{7, 1}, Station{7, 0xffffff}}) {
        CHECK_FALSE(station_at(address_of(station)));
    }
}

}  // namespace
}  // namespace dapple::verbs::ud_cm
