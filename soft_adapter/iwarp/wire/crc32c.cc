#include "soft_adapter/iwarp/wire/crc32c.h"

#include <array>
#include <cstring>

#if defined(__aarch64__)
#include <arm_acle.h>
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace dapple::soft::iwarp {
namespace {

constexpr std::array<std::uint32_t, 256> kTable = [] {
    constexpr std::uint32_t kReflectedPolynomial = 0x82F63B78;
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
        std::uint32_t state = byte;
        for (int bit = 0; bit < 8; ++bit) state = state >> 1 ^ (state & 1) * kReflectedPolynomial;
        table[byte] = state;
    }
    return table;
}();

#if defined(__x86_64__)
// Adds the whole words, and leaves the rest in `bytes`.
[[gnu::target("sse4.2")]] std::uint32_t add_words(std::uint32_t start,
                                                  std::span<const std::byte>& bytes) noexcept {
    std::uint64_t state = start;
    for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
        std::memcpy(&word, bytes.data(), sizeof word);
        state = __builtin_ia32_crc32di(state, word);
    }
    return static_cast<std::uint32_t>(state);
}
#elif defined(__aarch64__)
[[gnu::target("+crc")]] std::uint32_t add_words(std::uint32_t state,
                                                std::span<const std::byte>& bytes) noexcept {
    for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
        std::memcpy(&word, bytes.data(), sizeof word);
        state = __crc32cd(state, word);
    }
    return state;
}
#endif

}  // namespace

void Crc32c::add(std::span<const std::byte> bytes) noexcept {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("sse4.2")) state_ = add_words(state_, bytes);
#elif defined(__aarch64__)
    if ((::getauxval(AT_HWCAP) & HWCAP_CRC32) != 0) state_ = add_words(state_, bytes);
#endif
    add_by_table(bytes);
}

void Crc32c::add_by_table(std::span<const std::byte> bytes) noexcept {
    for (const std::byte byte : bytes) {
        state_ = state_ >> 8 ^ kTable[(state_ ^ std::to_integer<std::uint32_t>(byte)) & 0xFF];
    }
}

}  // namespace dapple::soft::iwarp
