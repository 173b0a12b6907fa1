#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "adapter/work.h"
#include "base/cpu.h"
#include "base/sanitizer.h"

// Moving bytes to and from a program's segments, where no device does it.
namespace dapple {

// Programs spin on the end of a buffer, so a message's last bytes appear together, after the rest.
inline constexpr std::uint32_t kTailBytes = 8;

inline std::byte* bytes_at(std::uint64_t address) noexcept {
    return reinterpret_cast<std::byte*>(address);
}

// How much of what remains of a message goes in a piece of at most `most` bytes, such that the tail
// is never split.
constexpr std::uint32_t next_piece(std::uint32_t remaining, std::uint32_t most) noexcept {
    return remaining <= most ? remaining : std::min(most, remaining - kTailBytes);
}

// How many of the `left` last bytes of a message go in the store at `address`, on a weakly ordered
// processor. There the parts of a store that crosses a 16-byte boundary may be seen in any order,
// and a program may be spinning on the very last byte.
constexpr std::uint32_t next_store(std::uint64_t address, std::uint32_t left) noexcept {
    constexpr std::uint32_t kWhole = 16;
    const std::uint32_t room = std::min<std::uint32_t>(left, kWhole - address % kWhole);
    return room & -room;
}

// Calls `visit(segment)` for each piece of the range, as a segment of its own.
template <typename Visit>
void for_each_piece(adapter::Segments segments, std::uint32_t offset, std::uint32_t size,
                    const Visit& visit) noexcept {
    for (const adapter::Segment& segment : segments) {
        if (size == 0) return;
        if (offset >= segment.segment_length) {
            offset -= segment.segment_length;
            continue;
        }
        const std::uint32_t length = std::min(size, segment.segment_length - offset);
        visit(adapter::Segment{segment.virtual_address + offset, length, segment.lmr_context});
        size -= length;
        offset = 0;
    }
}

// Cuts a request down to its first `length` bytes, with its segments copied to `storage`,
// which may be where they are.
inline void shorten(adapter::Request& request, std::uint32_t length,
                    std::span<adapter::Segment> storage) noexcept {
    std::size_t used = 0;
    for (std::uint32_t rest = length; rest != 0; ++used) {
        adapter::Segment& segment = storage[used] = request.segments[used];
        segment.segment_length = std::min(segment.segment_length, rest);
        rest -= segment.segment_length;
    }
    request.segments = storage.first(used);
    request.length = length;
}

// For a short message, the call to memcpy would cost more than the copy.
constexpr bool is_copied_in_registers(std::uint32_t size) noexcept {
    return size >= 8 && size <= 32;
}

[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from,
                                              std::uint32_t size) noexcept {
    const auto both_ends = [&]<std::size_t kWidth>(std::integral_constant<std::size_t, kWidth>) {
        std::memcpy(to, from, kWidth);
        std::memcpy(to + size - kWidth, from + size - kWidth, kWidth);
    };
    if (!is_copied_in_registers(size)) {
        std::memcpy(to, from, size);
    } else if (size <= 16) {
        both_ends(std::integral_constant<std::size_t, 8>{});
    } else {
        both_ends(std::integral_constant<std::size_t, 16>{});
    }
}

[[gnu::noinline]] inline void gather_pieces(adapter::Segments from, std::uint32_t offset,
                                            std::byte* to, std::uint32_t size) noexcept {
    for_each_piece(from, offset, size, [&](const adapter::Segment& piece) {
        copy_bytes(to, bytes_at(piece.virtual_address), piece.segment_length);
        to += piece.segment_length;
    });
}

// The range lies within the segments, here and in scatter().
[[gnu::always_inline]] inline void gather(adapter::Segments from, std::uint32_t offset,
                                          std::byte* to, std::uint32_t size) noexcept {
    if (from.size() == 1 && size != 0) [[likely]] {
        copy_bytes(to, bytes_at(from[0].virtual_address + offset), size);
    } else {
        gather_pieces(from, offset, to, size);
    }
}

// Copies so that the last 8 bytes, or as many as one store can hold, become visible last. No byte
// of the tail is written twice, as memcpy may do: the program may already have cleared its flag.
template <bool kIsWeak = kIsWeaklyOrdered>
[[gnu::always_inline]] inline void place_last(std::byte* to, const std::byte* from,
                                              std::uint32_t size) noexcept {
    const auto store = [&]<typename Word>(Word word) {
        std::memcpy(&word, from, sizeof word);
        // Release: orders the bytes before for a program that spins on the tail.
        if constexpr (sanitizer::kSeesFences) {
            std::atomic_thread_fence(std::memory_order_release);
            std::memcpy(to, &word, sizeof word);
        } else {
            constexpr std::size_t kLast = sizeof word - 1;
            std::memcpy(to, &word, kLast);
            std::atomic_ref(to[kLast]).store(from[kLast], std::memory_order_release);
        }
        from += sizeof word;
        to += sizeof word;
    };
    if constexpr (kIsWeak) {
        std::uint32_t left = std::min(size, kTailBytes);
        if (const std::uint32_t body = size - left; body != 0) {
            copy_bytes(to, from, body);
            from += body;
            to += body;
        }
        while (left != 0) {
            const std::uint32_t width = next_store(reinterpret_cast<std::uint64_t>(to), left);
            if (width == 8) store(std::uint64_t{});
            if (width == 4) store(std::uint32_t{});
            if (width == 2) store(std::uint16_t{});
            if (width == 1) store(std::uint8_t{});
            left -= width;
        }
        fence_if_weakly_ordered();  // or the next request's bytes could overtake these
        return;
    }
    if (size >= kTailBytes) [[likely]] {
        if (const std::uint32_t body = size - kTailBytes; body != 0) {
            copy_bytes(to, from, body);
            from += body;
            to += body;
        }
        store(std::uint64_t{});
        return;
    }
    if ((size & 1) != 0) store(std::uint8_t{});
    if ((size & 2) != 0) store(std::uint16_t{});
    if ((size & 4) != 0) store(std::uint32_t{});
}

[[gnu::noinline]] inline void scatter_pieces(adapter::Segments to, std::uint32_t offset,
                                             const std::byte* from, std::uint32_t size) noexcept {
    for_each_piece(to, offset, size, [&](const adapter::Segment& piece) {
        place_last(bytes_at(piece.virtual_address), from, piece.segment_length);
        from += piece.segment_length;
    });
}

// The end of each piece is placed last, and so the end of the message is.
[[gnu::always_inline]] inline void scatter(adapter::Segments to, std::uint32_t offset,
                                           const std::byte* from, std::uint32_t size) noexcept {
    if (to.size() == 1) [[likely]] {
        place_last(bytes_at(to[0].virtual_address + offset), from, size);
    } else {
        scatter_pieces(to, offset, from, size);
    }
}

// Both return the value that was there. Sequentially consistent, as a device's atomics are. The
// fences keep them in order with the plain copies of other requests, even if a comparison fails.
inline std::uint64_t fetch_add_at(std::uint64_t address, std::uint64_t addend) noexcept {
    fence_if_weakly_ordered();
    const std::uint64_t old =
        std::atomic_ref(*reinterpret_cast<std::uint64_t*>(address)).fetch_add(addend);
    fence_if_weakly_ordered();
    return old;
}

inline std::uint64_t compare_swap_at(std::uint64_t address, std::uint64_t expected,
                                     std::uint64_t desired) noexcept {
    fence_if_weakly_ordered();
    std::atomic_ref(*reinterpret_cast<std::uint64_t*>(address))
        .compare_exchange_strong(expected, desired);
    fence_if_weakly_ordered();
    return expected;
}

}  // namespace dapple
