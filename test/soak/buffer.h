#pragma once

#include <optional>
#include <vector>

#include "test/soak/site.h"

namespace dapple::soak {

struct Extent {
    std::uint32_t offset;
    std::uint32_t length;
};

// Where one message lies.
struct Extents {
    std::array<Extent, kMostSegments> each{};
    unsigned count = 0;

    const Extent* begin() const { return each.data(); }
    const Extent* end() const { return each.data() + count; }
};

// Bytes, and the one place in a buffer that is theirs.
struct Message {
    // One that starts after `offset`, of up to about 512 KiB.
    static Message choose(Dice& dice, std::uint32_t offset, std::uint32_t longest);

    // With a byte to spare, so that a buffer of this size is never empty.
    std::uint32_t end() const { return extent.offset + extent.length + 1; }

    Extent extent;
    const std::byte* content;
};

inline DAT_RMR_TRIPLET part_of(DAT_RMR_TRIPLET memory, Extent extent) {
    return {memory.virtual_address + extent.offset, extent.length, memory.rmr_context};
}

// Registered memory that starts as zeros. What is checked is then wiped, so at the end any other
// byte is a stray.
class Buffer {
public:
    Buffer(const Site& site, std::size_t size, int access);
    Buffer(const Buffer&) = delete;
    ~Buffer() { deregister(); }

    void deregister();

    DAT_LMR_HANDLE lmr() const { return lmr_; }
    DAT_RMR_CONTEXT remote_key() const { return remote_key_; }
    Extent whole() const { return {0, static_cast<std::uint32_t>(bytes_.size())}; }
    DAT_LMR_TRIPLET segment(Extent extent) const;
    DAT_RMR_TRIPLET remote() const {
        return {segment({}).virtual_address, whole().length, remote_key_};
    }

    // These take the first `length` bytes of the extents.
    void put(const Extents& extents, const void* data, std::uint32_t length);
    void get(const Extents& extents, void* data, std::uint32_t length) const;
    void wipe(const Extents& extents, std::uint32_t length = UINT32_MAX);
    std::optional<std::uint32_t> first_difference(const Extents& extents, const void* data,
                                                  std::uint32_t length) const;

    void put(const Message& message) {
        put({{message.extent}, 1}, message.content, message.extent.length);
    }
    std::optional<std::uint32_t> first_difference(const Message& message) const {
        return first_difference({{message.extent}, 1}, message.content, message.extent.length);
    }

    std::optional<std::uint32_t> first_stray() const;

private:
    std::vector<unsigned char> bytes_;
    DAT_LMR_HANDLE lmr_ = DAT_HANDLE_NULL;
    DAT_LMR_CONTEXT local_key_ = 0;
    DAT_RMR_CONTEXT remote_key_ = 0;
};

// Frees an LMR or an RMR. While a peer's copy is starved of the processor, the call may refuse.
void free_patiently(DAT_RETURN (*call)(DAT_HANDLE), DAT_HANDLE handle);

}  // namespace dapple::soak
