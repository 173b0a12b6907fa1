#include "base/mapping.h"

#include <sys/mman.h>

#include <memory>

namespace dapple {
namespace {

void advise_whole_pages(void* begin, std::size_t size, int advice) noexcept {
    const std::size_t page = Mapping::page_size();
    if (std::align(page, page, begin, size) != nullptr)
        ::madvise(begin, size - size % page, advice);
}

}  // namespace

Mapping::Mapping(std::size_t size, int protection, int flags, int fd, void* hint)
    : data_(::mmap(hint, size, protection, flags, fd, 0)), size_(size) {
    if (data_ == MAP_FAILED) throw_errno("mmap");
}

std::size_t Mapping::page_size() noexcept { return ::getpagesize(); }

Mapping Mapping::anonymous(std::size_t size) {
    return {size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1};
}

Mapping Mapping::uninherited(std::size_t size) { return uninherited_at(0, size); }

Mapping Mapping::uninherited_at(std::uintptr_t address, std::size_t size) {
    void* wanted = reinterpret_cast<void*>(address);
    // With no access at first, since another thread may fork before the advice is taken.
    Mapping pages(size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, wanted);
    if (wanted != nullptr && pages.data_ != wanted) return {};
    checked(::madvise(pages.data_, size, MADV_DONTFORK), "madvise");
    checked(::mprotect(pages.data_, size, PROT_READ | PROT_WRITE), "mprotect");
    return pages;
}

Mapping Mapping::shared(const Fd& file, std::size_t size, Mode mode) {
    const int protection = mode == Mode::read_write ? PROT_READ | PROT_WRITE : PROT_READ;
    return {size, protection, MAP_SHARED, file.get()};
}

Mapping Mapping::uninherited_part(const Fd& file, std::uint64_t offset, std::size_t size,
                                  int protection) noexcept {
    Mapping part;
    void* data =
        ::mmap(nullptr, size, protection, MAP_SHARED, file.get(), static_cast<off_t>(offset));
    if (data == MAP_FAILED) return part;
    part.data_ = data;
    part.size_ = size;
    ::madvise(data, size, MADV_DONTFORK);
    return part;
}

Mapping::~Mapping() {
    if (data_ != nullptr) ::munmap(data_, size_);
}

void Mapping::share_front(const Fd& file, std::size_t size) const {
    constexpr int kProtection = PROT_READ | PROT_WRITE;
    if (::mmap(data_, size, kProtection, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
        throw_errno("mmap");
    }
}

Mapping Mapping::map_again(std::size_t size) const noexcept {
    Mapping again;
    if (void* data = ::mremap(data_, 0, size, MREMAP_MAYMOVE); data != MAP_FAILED) {
        again.data_ = data;
        again.size_ = size;
    }
    return again;
}

void Mapping::discard_shared(std::byte* begin, std::size_t size) noexcept {
    advise_whole_pages(begin, size, MADV_REMOVE);
}

void Mapping::discard_private(std::span<std::byte> bytes) noexcept {
    advise_whole_pages(bytes.data(), bytes.size(), MADV_DONTNEED);
}

void Mapping::discard() const noexcept {
    if (data_ != nullptr) ::madvise(data_, size_, MADV_DONTNEED);
}

}  // namespace dapple
