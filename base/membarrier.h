#pragma once

// membarrier(2), which lets a thread on a hot path leave its fences to whoever needs them.
namespace dapple {

// False where the call is missing or forbidden. The first use registers the process, which takes
// milliseconds once it has several threads, so make that one early.
bool can_fence_other_threads() noexcept;

// Acts as a full fence in every thread of the process, at some point during the call. It does not
// wait for a thread that is not running. Only for use once can_fence_other_threads() has held.
void fence_other_threads() noexcept;

// The same between processes. The fence reaches the threads of every process on the host in which
// the first of these has held.
bool can_be_fenced_by_other_processes() noexcept;
void fence_other_processes() noexcept;

// Waits until every processor has left any kernel code in which it cannot be preempted, such as the
// handling of a packet. That takes several ticks.
void await_kernel_grace_period() noexcept;

}  // namespace dapple
