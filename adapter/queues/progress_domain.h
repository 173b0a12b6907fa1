#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>

#include "base/biased_mutex.h"
#include "base/cpu.h"
#include "base/non_movable.h"

// Queues that a queue pair ties together are one progress domain, with one lock. Queues that
// nothing ties together share no lock and no cache line.
//
// The IA's control lock guards the making and breaking of ties, and comes before any domain's lock.
// Only its holder may wait for one domain while it holds another. Anyone else tries the second.
namespace dapple::queues {

class alignas(kCacheLinePair) ProgressDomain : NonMovable {
    friend class DomainMember;
    friend class DomainPool;
    friend class DomainTie;
    friend class ReentrantLock;

    BiasedMutex mutex_;
    std::atomic<const void*> reentrant_holder_ = nullptr;  // a thread
    std::size_t members_ = 0;
    ProgressDomain* next_spare_ = nullptr;
};

// An IA's domains. None is freed before the pool, since a thread may be about to lock one that its
// queue has just left. There is one for each member, so that parting cannot fail.
class DomainPool : NonMovable {
    friend class DomainMember;
    friend class DomainTie;

    ProgressDomain& take_spare() noexcept;
    void give_back(ProgressDomain& domain) noexcept;

    std::deque<ProgressDomain> domains_;
    ProgressDomain* spare_ = nullptr;
    std::size_t members_ = 0;
    std::uint64_t searches_ = 0;
};

// A queue's place in a domain. Locking it locks whichever domain it is in, and keeps it there.
class DomainMember : NonMovable {
public:
    class Shortcut;

    explicit DomainMember(DomainPool& pool);
    ~DomainMember();  // it has no ties

    void lock() noexcept { lock_with<&BiasedMutex::lock>(); }
    bool try_lock() noexcept { return try_lock_with<&BiasedMutex::try_lock>(); }
    // These two leave the lock biased to the thread that usually takes it.
    void lock_as_guest() noexcept { lock_with<&BiasedMutex::lock_as_guest>(); }
    bool try_lock_as_guest() noexcept { return try_lock_with<&BiasedMutex::try_lock_as_guest>(); }
    void unlock() noexcept { domain().mutex_.unlock(); }

    // One of the two must be locked.
    bool shares_domain_with(const DomainMember& other) const noexcept {
        return &domain() == &other.domain();
    }

private:
    friend class DomainTie;
    friend class ReentrantLock;

    // Acquire pairs with the release in move_found_to(), for a domain that is new.
    ProgressDomain& domain() const noexcept { return *domain_.load(std::memory_order_acquire); }

    template <void (BiasedMutex::*kLock)() noexcept>
    void lock_with() noexcept {
        for (;;) {
            ProgressDomain& locked = domain();
            (locked.mutex_.*kLock)();
            if (&locked == &domain()) [[likely]] {
                return;
            }
            locked.mutex_.unlock();
        }
    }

    template <bool (BiasedMutex::*kTryLock)() noexcept>
    bool try_lock_with() noexcept {
        ProgressDomain& locked = domain();
        if (!(locked.mutex_.*kTryLock)()) return false;
        if (&locked == &domain()) return true;
        locked.mutex_.unlock();
        return false;
    }

    // Lists, from this one on, the members that its ties lead to. Stops at `goal`, and says so.
    bool search_for(const DomainMember* goal) noexcept;
    void move_found_to(ProgressDomain& target) noexcept;

    std::atomic<ProgressDomain*> domain_;
    DomainPool& pool_;
    std::map<DomainMember*, std::uint32_t> ties_;  // how many, to each neighbour
    DomainMember* next_found_ = nullptr;
    std::uint64_t found_by_ = 0;  // the number of a search
};

// A lock that succeeds only for the thread that the domain is biased to, and calls nothing. It
// needs no second look at the domain: whoever moves a member takes the bias away first.
// Do not make one const: g++ then keeps it on the stack.
class DomainMember::Shortcut : public BiasedMutex::Shortcut {
public:
    [[gnu::always_inline]] explicit Shortcut(const DomainMember& member) noexcept
        : BiasedMutex::Shortcut(member.domain().mutex_) {}
};

// The lock for calls off the data path. An observer that is called under one may take another.
class ReentrantLock : NonMovable {
public:
    explicit ReentrantLock(DomainMember& member) noexcept;
    ~ReentrantLock();

private:
    ProgressDomain* taken_ = nullptr;
};

// Keeps members in one domain while it lives. Traffic may flow meanwhile. Create and destroy it
// under the control lock and no domain's.
class DomainTie : NonMovable {
public:
    // Any but the first may be null, and any may be the same.
    using Members = std::array<DomainMember*, 5>;

    explicit DomainTie(const Members& members);
    ~DomainTie();

private:
    static void join(DomainMember& one, DomainMember& other) noexcept;
    void part() noexcept;
    void forget_unused_ties() noexcept;

    Members members_{};
    std::size_t count_ = 0;
};

}  // namespace dapple::queues
