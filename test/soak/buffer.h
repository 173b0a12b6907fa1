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

    // These take the first `length` bytes of the extents.
    void put(const Extents& extents, const void* data, std::uint32_t length);
    void get(const Extents& extents, void* data, std::uint32_t length) const;
    void wipe(const Extents& extents, std::uint32_t length = UINT32_MAX);
    std::optional<std::uint32_t> first_difference(const Extents& extents, const void* data,
                                                  std::uint32_t length) const;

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
