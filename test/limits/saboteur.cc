#include "test/limits/saboteur.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <string_view>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

namespace dapple::test::saboteur {
namespace {

// Sequentially consistent, for simplicity.
std::atomic<Target> target = Target::memory;
std::atomic<int> countdown = -1;
std::atomic<const char*> victim = nullptr;
thread_local bool is_sheltered = false;

bool strikes(Target kind, const char* name) {
    if (is_sheltered || countdown < 0 || kind != target) return false;
    if (countdown.fetch_sub(1) != 0) return false;
    victim = name;
    return true;
}

[[maybe_unused]] bool is_in_library(void* code) {
    dl_find_object found{};
    return _dl_find_object(code, &found) == 0 &&
           std::string_view(found.dlfo_link_map->l_name).ends_with("/libdat2.so.2");
}

// Each of these calls takes at most six arguments, all in integer registers.
using Word = std::intptr_t;
using Call = Word (*)(Word, Word, Word, Word, Word, Word);

}  // namespace

void aim(Target kind, int spared) {
    is_sheltered = true;
    victim = nullptr;
    target = kind;
    countdown = spared;
}

const char* stand_down() {
    countdown = -1;
    return victim;
}

bool has_struck() { return victim != nullptr; }

Exposure::Exposure() { is_sheltered = false; }
Exposure::~Exposure() { is_sheltered = true; }

// The assembler name keeps the stand-in apart from the real call's declaration.
#define STAND_IN(name, kind, error, result)                                                        \
    [[gnu::visibility("default")]] Word in_place_of_##name(Word a, Word b, Word c, Word d, Word e, \
                                                           Word f) asm(#name);                     \
    Word in_place_of_##name(Word a, Word b, Word c, Word d, Word e, Word f) {                      \
        static const auto real = reinterpret_cast<Call>(dlsym(RTLD_NEXT, #name));                  \
        if (!strikes(Target::kind, #name)) return real(a, b, c, d, e, f);                          \
        errno = error;                                                                             \
        return result;                                                                             \
    }

STAND_IN(posix_memalign, memory, ENOMEM, ENOMEM)
STAND_IN(accept4, system, EMFILE, -1)
STAND_IN(epoll_create1, system, EMFILE, -1)
STAND_IN(eventfd, system, EMFILE, -1)
STAND_IN(ftruncate, system, ENOSPC, -1)
STAND_IN(socket, system, EMFILE, -1)
STAND_IN(timerfd_create, system, EMFILE, -1)
// The sanitizers need these two before the program starts.
#if !IS_SANITIZED
STAND_IN(mmap, system, ENOMEM, -1)
STAND_IN(pthread_create, system, EAGAIN, EAGAIN)
#endif

// The library makes this call by its number, since old C libraries lack it.
[[gnu::visibility("default")]] Word in_place_of_syscall(Word number, Word a, Word b, Word c, Word d,
                                                        Word e, Word f) asm("syscall");
Word in_place_of_syscall(Word number, Word a, Word b, Word c, Word d, Word e, Word f) {
    static const auto real = reinterpret_cast<decltype(&syscall)>(dlsym(RTLD_NEXT, "syscall"));
    if (number != SYS_memfd_create || !strikes(Target::system, "memfd_create")) {
        return real(number, a, b, c, d, e, f);
    }
    errno = EMFILE;
    return -1;
}

STAND_IN(ibv_alloc_pd, verbs, ENOMEM, 0)
STAND_IN(ibv_create_comp_channel, verbs, EMFILE, 0)
STAND_IN(ibv_create_cq, verbs, ENOMEM, 0)
STAND_IN(ibv_create_qp, verbs, ENOMEM, 0)
STAND_IN(ibv_create_srq, verbs, ENOMEM, 0)
STAND_IN(ibv_modify_qp, verbs, ENOMEM, ENOMEM)
STAND_IN(ibv_open_device, verbs, EMFILE, 0)
STAND_IN(ibv_reg_mr, verbs, ENOMEM, 0)
STAND_IN(ibv_reg_mr_iova2, verbs, ENOMEM, 0)
STAND_IN(ibv_resize_cq, verbs, ENOMEM, ENOMEM)
STAND_IN(rdma_accept, verbs, ENOMEM, -1)
STAND_IN(rdma_bind_addr, verbs, ENOMEM, -1)
STAND_IN(rdma_connect, verbs, ENOMEM, -1)
STAND_IN(rdma_create_event_channel, verbs, EMFILE, 0)
STAND_IN(rdma_create_id, verbs, ENOMEM, -1)
STAND_IN(rdma_listen, verbs, ENOMEM, -1)
STAND_IN(rdma_resolve_addr, verbs, ENOMEM, -1)
STAND_IN(rdma_resolve_route, verbs, ENOMEM, -1)

}  // namespace dapple::test::saboteur

#if !IS_SANITIZED

// The library has an operator new of its own, which calls this.
extern "C" void* glibc_malloc(std::size_t size) asm("__libc_malloc");
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
    using namespace dapple::test::saboteur;
    const bool fails = countdown >= 0 && is_in_library(__builtin_return_address(0)) &&
                       strikes(Target::memory, "operator new");
    return fails ? nullptr : glibc_malloc(size);
}

#else

namespace {

void* allocate(std::size_t size, std::size_t alignment) {
    using namespace dapple::test::saboteur;
    void* memory = strikes(Target::memory, "operator new") ? nullptr : memalign(alignment, size);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
    return allocate(size, std::max(static_cast<std::size_t>(alignment), sizeof(void*)));
}
void* operator new[](std::size_t size, std::align_val_t alignment) {
    return operator new(size, alignment);
}
// The sanitizers bring their own, which would not match the deletes below.
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

#endif
