#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "test/api/fixture.h"

// An iWARP peer on a plain socket. It is written from the RFCs, and shares no code with Dapple.
namespace dapple::test {

using Octets = std::string;

// Most significant byte first.
Octets be(std::uint64_t value, int bytes);
std::uint64_t number_at(const Octets& octets, std::size_t offset, int bytes);
Octets contents(const Bytes& memory);

namespace mpa {

enum Flags : std::uint8_t { markers = 0x80, crc = 0x40, reject = 0x20, enhanced = 0x10 };
// RFC 6581's bits A to D, in the word that also holds IRD and ORD.
inline constexpr std::uint32_t kPeerToPeer = 0x8000'0000;
inline constexpr std::uint32_t kBySend = 0x4000'0000;
inline constexpr std::uint32_t kByWrite = 0x8000;
inline constexpr std::uint32_t kByRead = 0x4000;

Octets request(int revision, int flags = 0, const Octets& data = {});
Octets reply(int revision, int flags = 0, const Octets& data = {});
Octets depths(std::uint32_t ird, std::uint32_t ord, std::uint32_t bits = 0);

}  // namespace mpa

// DDP segments, which lack MPA's length, padding and CRC.
namespace rdmap {

Octets tagged(int opcode, std::uint32_t tag, std::uint64_t offset, const Octets& payload,
              bool last = true);
Octets untagged(int opcode, std::uint32_t queue, std::uint32_t sequence, const Octets& payload,
                std::uint32_t offset = 0, bool last = true, std::uint32_t to_invalidate = 0);

Octets write(DAT_RMR_TRIPLET sink, const Octets& payload);
Octets send(std::uint32_t sequence, const Octets& payload);
Octets read_request(std::uint32_t sequence, DAT_RMR_TRIPLET sink, DAT_RMR_TRIPLET source);
Octets read_response(DAT_RMR_TRIPLET sink, const Octets& payload);
Octets fetch_add(std::uint32_t sequence, std::uint32_t id, DAT_RMR_TRIPLET word,
                 std::uint64_t addend, std::uint64_t mask = 0);
Octets compare_swap(std::uint32_t sequence, std::uint32_t id, DAT_RMR_TRIPLET word,
                    std::uint64_t compare, std::uint64_t swap, std::uint64_t compare_mask = ~0ULL,
                    std::uint64_t swap_mask = ~0ULL);
Octets atomic_response(std::uint32_t sequence, std::uint32_t id, std::uint64_t old);
// The reason is the layer, the error type and the error code.
Octets terminate(std::uint16_t reason);

}  // namespace rdmap

// What Dapple tells its own kind in an empty write. It is written from docs/tcp.md.
namespace acks {

enum Flags : std::uint8_t { wants_acks = 1, wants_credit = 2, lacks_receive = 4 };

Octets frame(std::uint32_t messages, std::uint32_t credits, int flags = 0);

}  // namespace acks

// A blocking socket. No call waits longer than kPatience.
class Script {
public:
    explicit Script(int fd);
    explicit Script(const Listener& listener);
    Script(Script&& other) noexcept;
    ~Script();

    Octets framed(const Octets& segment) const;

    void put(const Octets& octets) const;
    void put_frame(const Octets& segment) const { put(framed(segment)); }
    void stop_writing() const;

    Octets get(std::size_t size) const;
    // Checks the padding and the CRC, and returns the segment.
    Octets get_frame() const;
    void expect(const Octets& octets, Where where = Where::current()) const;
    void expect_frame(const Octets& segment, Where where = Where::current()) const;

    bool is_silent_for(DAT_TIMEOUT time) const;
    // Waits for the next byte. Whether the stream ends instead.
    bool ends() const;

    bool crc = false;

private:
    int fd_;
};

// Listens on loopback, for an endpoint to connect to.
class ScriptedListener {
public:
    ScriptedListener();
    ScriptedListener(const ScriptedListener&) = delete;
    ~ScriptedListener();

    Script accept() const;

    Listener where{};

private:
    int fd_;
};

}  // namespace dapple::test
