#include "tool/bench/buffer.h"

#include <cstring>
#include <new>

namespace dapple::bench {

Buffer::Buffer(std::size_t size) : data_(nullptr, std::free), size_(size) {
    void* memory = nullptr;
    if (::posix_memalign(&memory, alignment(), size) != 0) throw std::bad_alloc();
    data_.reset(static_cast<std::byte*>(std::memset(memory, 0, size)));
}

}  // namespace dapple::bench
