#pragma once

#if defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#endif

// Facts that the sanitizers cannot see for themselves. In an ordinary build these are empty.
namespace dapple::sanitizer {

// Two IAs of one process order their work through a socket, or through pages that each maps at its
// own address. These mark the release and the acquire of that ordering.
#if defined(__SANITIZE_THREAD__)
inline char any_peer;
inline void released_to_peer() noexcept { __tsan_release(&any_peer); }
inline void acquired_from_peer() noexcept { __tsan_acquire(&any_peer); }
#else
inline void released_to_peer() noexcept {}
inline void acquired_from_peer() noexcept {}
#endif

// TSan does not model fences, so code that publishes with one must give it a release store instead.
#if defined(__SANITIZE_THREAD__)
inline constexpr bool kSeesFences = false;
#else
inline constexpr bool kSeesFences = true;
#endif

}  // namespace dapple::sanitizer
