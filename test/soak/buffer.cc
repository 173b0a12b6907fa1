#include "test/soak/buffer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

// Calls `visit(offset in the buffer, offset in the message, length)`.
template <typename Visit>
void for_each_piece(const Extents& extents, std::uint32_t length, const Visit& visit) {
    std::uint32_t done = 0;
    for (const Extent& extent : extents) {
        const std::uint32_t piece = std::min(extent.length, length - done);
        if (piece != 0) visit(extent.offset, done, piece);
        done += piece;
    }
}

}  // namespace

Message Message::choose(Dice& dice, std::uint32_t offset, std::uint32_t longest) {
    // From 256 KiB, shared memory copies directly.
    const std::uint32_t length = dice.magnitude(18) + (dice.one_in(8) ? 256 << 10 : 0);
    return {{offset + dice.below(16), length % (longest + 1)}, Script::choose_content(dice)};
}

void free_patiently(DAT_RETURN (*call)(DAT_HANDLE), DAT_HANDLE handle) {
    constexpr unsigned kMostTries = 30;  // each of which waits for a second
    DAT_RETURN status = call(handle);
    for (unsigned tries = 1; tries < kMostTries && DAT_GET_TYPE(status) == DAT_INVALID_STATE;
         ++tries) {
        status = call(handle);
    }
    require(status, "freeing an LMR or RMR");
}

Buffer::Buffer(const Site& site, std::size_t size, int access) : bytes_(size) {
    require(dat_lmr_create(site.ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = bytes_.data()}, size, site.pz,
                           static_cast<DAT_MEM_PRIV_FLAGS>(access), DAT_VA_TYPE_VA, &lmr_,
                           &local_key_, &remote_key_, nullptr, nullptr),
            "dat_lmr_create");
    site.ledger.totals.regions.add();
}

void Buffer::deregister() {
    if (lmr_ != DAT_HANDLE_NULL) free_patiently(dat_lmr_free, std::exchange(lmr_, nullptr));
}

DAT_LMR_TRIPLET Buffer::segment(Extent extent) const {
    return {reinterpret_cast<DAT_VADDR>(bytes_.data()) + extent.offset, extent.length, local_key_};
}

void Buffer::put(const Extents& extents, const void* data, std::uint32_t length) {
    for_each_piece(extents, length, [&](auto offset, auto done, auto piece) {
        std::memcpy(&bytes_[offset], static_cast<const char*>(data) + done, piece);
    });
}

void Buffer::get(const Extents& extents, void* data, std::uint32_t length) const {
    for_each_piece(extents, length, [&](auto offset, auto done, auto piece) {
        std::memcpy(static_cast<char*>(data) + done, &bytes_[offset], piece);
    });
}

void Buffer::wipe(const Extents& extents, std::uint32_t length) {
    for_each_piece(extents, length,
                   [&](auto offset, auto, auto piece) { std::memset(&bytes_[offset], 0, piece); });
}

std::optional<std::uint32_t> Buffer::first_difference(const Extents& extents, const void* data,
                                                      std::uint32_t length) const {
    std::optional<std::uint32_t> first;
    for_each_piece(extents, length, [&](auto offset, auto done, auto piece) {
        const auto* wanted = static_cast<const unsigned char*>(data) + done;
        if (first || std::memcmp(&bytes_[offset], wanted, piece) == 0) return;
        first = done + (std::mismatch(wanted, wanted + piece, &bytes_[offset]).first - wanted);
    });
    return first;
}

std::optional<std::uint32_t> Buffer::first_stray() const {
    const unsigned char* first = bytes_.data();
    if (*first == 0 && std::memcmp(first, first + 1, bytes_.size() - 1) == 0) return std::nullopt;
    return std::ranges::find_if(bytes_, [](auto byte) { return byte != 0; }) - bytes_.begin();
}

}  // namespace dapple::soak
