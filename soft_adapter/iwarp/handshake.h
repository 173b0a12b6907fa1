#pragma once

#include <array>
#include <cstdint>

#include "base/fd.h"
#include "soft_adapter/iwarp/wire/mpa.h"

// What both sides of a handshake go by.
namespace dapple::soft::iwarp {

// A refusal by the program starts with OFA DAPL's mark, which tells it from one by the transport.
inline constexpr std::uint32_t kRejectMarkBytes = 4;

// The versions of DAT and of the provider, both 2.0.
inline constexpr std::array<std::byte, kRejectMarkBytes> kRejectMark = {std::byte{2}, std::byte{0},
                                                                        std::byte{2}, std::byte{0}};

enum class Heard : std::uint8_t { part, whole, nonsense, silence };

Heard read_message(const Fd& socket, MpaReader& reader) noexcept;
bool has_hung_up(const Fd& socket) noexcept;

// Even an EP that asks for none gets one, as it does on the other adapters.
std::uint16_t reads_wanted(std::uint32_t asked) noexcept;
// If the peer gives no read depth, the program's own stands for what the two have agreed.
bool takes_empty_reads(const MpaMessage& from_peer, std::uint32_t reads_asked) noexcept;
// An empty write is the cheapest, and needs no answer.
ReadySignals choose_one(ReadySignals offered) noexcept;

}  // namespace dapple::soft::iwarp
