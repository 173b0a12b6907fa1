#pragma once

#include <cstdint>

#include "base/byte_order.h"

namespace dapple::adapter {

// Keys in host order, as the DAT API and libibverbs both take them.
enum class LocalKey : std::uint32_t {};
enum class RemoteKey : std::uint32_t {};

constexpr std::uint32_t value_of(LocalKey key) noexcept { return static_cast<std::uint32_t>(key); }
constexpr std::uint32_t value_of(RemoteKey key) noexcept { return static_cast<std::uint32_t>(key); }

// A remote key as it travels between peers.
class WireKey {
public:
    WireKey() = default;
    explicit constexpr WireKey(RemoteKey key) noexcept : bytes_(value_of(key)) {}
    constexpr RemoteKey host() const noexcept { return RemoteKey{bytes_.host()}; }

private:
    BigEndian<std::uint32_t> bytes_;
};

}  // namespace dapple::adapter
