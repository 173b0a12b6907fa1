#include "test/api/fixture.h"

namespace dapple::test {
namespace {

std::uint8_t pattern_byte(unsigned pattern, std::size_t index) {
    std::uint32_t mixed = (static_cast<std::uint32_t>(index) + pattern * 0x9E3779B9U) * 0x85EBCA6BU;
    mixed ^= mixed << 7;
    return mixed >> 24 | 1;
}

}  // namespace

// Volatile keeps these loops from becoming calls to memset or memcmp, which TSan intercepts.
#define UNSEEN_BY_TSAN __attribute__((no_sanitize("thread")))

UNSEEN_BY_TSAN void Bytes::fill(unsigned pattern, std::size_t skip) const {
    volatile std::uint8_t* bytes = data;
    for (std::size_t i = 0; i < size; ++i) bytes[i] = pattern_byte(pattern, skip + i);
}

UNSEEN_BY_TSAN bool Bytes::holds(unsigned pattern, std::size_t skip) const {
    // Backwards, so as not to trail behind a copy that is still running.
    const volatile std::uint8_t* bytes = data;
    for (std::size_t i = size; i-- > 0;) {
        if (bytes[i] != pattern_byte(pattern, skip + i)) return false;
    }
    return true;
}

UNSEEN_BY_TSAN void Bytes::clear() const {
    volatile std::uint8_t* bytes = data;
    for (std::size_t i = 0; i < size; ++i) bytes[i] = 0;
}

UNSEEN_BY_TSAN bool Bytes::is_clear() const {
    const volatile std::uint8_t* bytes = data;
    for (std::size_t i = 0; i < size; ++i) {
        if (bytes[i] != 0) return false;
    }
    return true;
}

UNSEEN_BY_TSAN bool Bytes::equals(const std::uint8_t* other) const {
    const volatile std::uint8_t* bytes = data;
    for (std::size_t i = 0; i < size; ++i) {
        if (bytes[i] != other[i]) return false;
    }
    return true;
}

UNSEEN_BY_TSAN std::uint64_t Bytes::word() const {
    return *reinterpret_cast<const volatile std::uint64_t*>(data);
}

UNSEEN_BY_TSAN void Bytes::set_word(std::uint64_t value) const {
    *reinterpret_cast<volatile std::uint64_t*>(data) = value;
}

Region Region::part(std::size_t offset, std::size_t length) const {
    return {{data + offset, length}, lmr, local_key, remote_key};
}

DAT_LMR_TRIPLET Region::local() const {
    return {reinterpret_cast<DAT_VADDR>(data), static_cast<DAT_SEG_LENGTH>(size), local_key};
}

DAT_RMR_TRIPLET Region::remote() const {
    return {reinterpret_cast<DAT_VADDR>(data), static_cast<DAT_SEG_LENGTH>(size), remote_key};
}

}  // namespace dapple::test
