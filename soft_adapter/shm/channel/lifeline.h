#pragma once

#include <linux/futex.h>
#include <pthread.h>

namespace dapple::soft::shm {

// Tells peers, by one load, that a process has exited or execed. Its mapped regions outlive it, and
// the hang-up of its socket takes a while to be noticed. It is a robust mutex in shared memory,
// which the kernel marks when the thread that holds it ends.
class Lifeline {
public:
    // For a thread that ends before this is unmapped.
    void hold() noexcept {
        pthread_mutexattr_t attributes;
        ::pthread_mutexattr_init(&attributes);
        ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
        ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
        ::pthread_mutex_init(&mutex_, &attributes);
        ::pthread_mutexattr_destroy(&attributes);
        ::pthread_mutex_lock(&mutex_);
    }

    // Relaxed: whatever else tells a peer of the end comes after the mark.
    bool is_cut() const noexcept {
        return (__atomic_load_n(&mutex_.__data.__lock, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED) != 0;
    }

private:
    pthread_mutex_t mutex_;
};

}  // namespace dapple::soft::shm
