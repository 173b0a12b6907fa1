#pragma once

#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace dapple {

inline constexpr std::size_t kCacheLine = 64;

// Processors fetch lines in pairs, so data that different cores write is kept this far apart.
inline constexpr std::size_t kCacheLinePair = 2 * kCacheLine;

// x86 keeps stores in order, and loads too, and each locked instruction is a full fence. Other
// processors promise none of that, even across a system call.
#if defined(__x86_64__) || defined(__i386__)
inline constexpr bool kIsWeaklyOrdered = false;
#else
inline constexpr bool kIsWeaklyOrdered = true;
#endif

// For an order that x86 gives for nothing, where it is not even a barrier to the compiler.
[[gnu::always_inline]] inline void fence_if_weakly_ordered() noexcept {
    if constexpr (kIsWeaklyOrdered) std::atomic_thread_fence(std::memory_order_seq_cst);
}

// Tells the processor that this is one turn of a spin loop.
inline void cpu_relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");  // yield takes no time on a core with one thread
#endif
}

// A count that goes up about 1 to 4 times in a nanosecond, for spans so short that reading the
// clock would be a large part of them. Cores may disagree on it.
using Ticks = std::uint64_t;
inline Ticks ticks() noexcept {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    // This counter runs at anything up to 1 GHz, so it is scaled.
    Ticks count = 0;
    std::uint64_t hertz = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(count));
    asm("mrs %0, cntfrq_el0" : "=r"(hertz));
    return count << std::countl_zero(static_cast<std::uint32_t>(hertz));
#else
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
}

// The compiler can then neither load the word again, nor merge its load with a neighbour's.
template <typename Word>
[[gnu::always_inline]] inline Word in_register(Word word) noexcept {
    asm("" : "+r"(word));
    return word;
}

// Starts to fetch a line in the state that a store needs.
inline void prefetch_for_write(const void* address) noexcept {
#if defined(__x86_64__)
    // The builtin falls back to a read prefetch unless the whole build assumes the instruction.
    asm("prefetchw %0" : : "m"(*static_cast<const char*>(address)));
#else
    __builtin_prefetch(address, 1);
#endif
}

// AMD's processors do not prefetch the right to write a line that they hold already. A writer that
// comes back to a line then waits for it, unless the reader took it away, by writing to it too.
inline bool readers_should_take_lines() noexcept {
#if defined(__x86_64__)
    __builtin_cpu_init();
    return __builtin_cpu_is("amd") != 0;
#else
    return false;
#endif
}

}  // namespace dapple
