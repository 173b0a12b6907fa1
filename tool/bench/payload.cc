#include "tool/bench/payload.h"

#include <cstring>
#include <stdexcept>
#include <string>

namespace dapple::bench {
namespace {

std::byte expected(std::uint64_t message, std::size_t offset) {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    return static_cast<std::byte>(((message + 1) * kGoldenRatio + offset) * kGoldenRatio >> 56);
}

}  // namespace

void fill_payload(std::span<std::byte> bytes, std::uint64_t message) {
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = expected(message, i);
}

void verify_payload(std::span<const std::byte> bytes, std::uint64_t message) {
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (bytes[i] != expected(message, i)) {
            throw std::runtime_error("wrong payload at byte " + std::to_string(i) + " of message " +
                                     std::to_string(message));
        }
    }
}

void verify_atomic_result(std::span<const std::byte> result, std::uint64_t message) {
    if (std::memcmp(result.data(), &message, sizeof message) != 0) {
        throw std::runtime_error("wrong payload in the result of atomic " +
                                 std::to_string(message));
    }
}

}  // namespace dapple::bench
