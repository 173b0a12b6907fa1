// Each library's own, and not exported. The C++ library's calls aligned_alloc, which an allocator
// from before C11, such as MVAPICH2's, does not replace. Its free would then be given glibc's
// memory.

#include <algorithm>
#include <cstdlib>
#include <new>

void* operator new(std::size_t size, std::align_val_t alignment) {
    void* memory = nullptr;
    const std::size_t bytes = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
    if (::posix_memalign(&memory, bytes, size) != 0) throw std::bad_alloc();
    return memory;
}
void* operator new[](std::size_t size, std::align_val_t alignment) {
    return operator new(size, alignment);
}

void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
