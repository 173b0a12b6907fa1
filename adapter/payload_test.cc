#include "adapter/payload.h"

#include <doctest/doctest.h>

#include <array>
#include <bit>

namespace dapple {
namespace {

TEST_CASE("no store of a tail crosses a 16-byte boundary, or splits an aligned flag at its end") {
    for (std::uint64_t end = 16; end < 32; ++end) {
        for (std::uint32_t size = 1; size <= kTailBytes; ++size) {
            CAPTURE(end);
            CAPTURE(size);
            std::uint32_t width = 0;
            for (std::uint32_t left = size; left != 0; left -= width) {
                width = next_store(end - left, left);
                REQUIRE(std::has_single_bit(width));
                REQUIRE(width <= left);
                CHECK((end - left) / 16 == (end - left + width - 1) / 16);
            }
            for (std::uint32_t flag = 1; flag <= size; flag *= 2) {
                if (end % flag == 0) CHECK(width >= flag);
            }
        }
    }
}

TEST_CASE("a tail within 16 aligned bytes is one store") {
    for (std::uint64_t address = 0; address <= 8; ++address) {
        CHECK(next_store(address, kTailBytes) == kTailBytes);
    }
}

TEST_CASE("either way of placing a message writes just its bytes, at any alignment") {
    using Bytes = std::array<std::byte, 80>;
    Bytes from{};
    for (std::size_t i = 0; i < from.size(); ++i) from[i] = static_cast<std::byte>(i + 1);
    for (std::uint32_t offset = 0; offset < 16; ++offset) {
        for (std::uint32_t size = 0; size <= 48; ++size) {
            Bytes wanted{};
            alignas(16) Bytes strong{};
            alignas(16) Bytes weak{};
            std::copy_n(from.begin(), size, wanted.begin() + offset);
            place_last<false>(&strong[offset], from.data(), size);
            place_last<true>(&weak[offset], from.data(), size);
            CHECK((strong == wanted));
            CHECK((weak == wanted));
        }
    }
}

}  // namespace
}  // namespace dapple
