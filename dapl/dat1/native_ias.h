#pragma once

#include <dat/dat_redirection.h>

#include <atomic>

#include "base/non_movable.h"

namespace dapple::dat1 {

// An open IA of a third party's provider that is written for DAT 1.2. Calls on its handles go
// straight to that provider's table, untranslated. Records are reused and never freed, so that
// readers need no lock.
class NativeIa : NonMovable {
public:
    // False if there is no memory.
    static bool remember(DAT_IA_HANDLE ia) noexcept;
    static NativeIa* find(DAT_IA_HANDLE ia) noexcept;
    void forget() noexcept;

    // Null unless such a provider made `handle`.
    [[gnu::always_inline]] static const DAT_PROVIDER* table_of(DAT_HANDLE handle) noexcept {
        // Relaxed: a thread that holds such a handle has seen its IA open.
        if (first_.load(std::memory_order_relaxed) == nullptr) [[likely]] {
            return nullptr;
        }
        return search_for_table(handle);
    }

private:
    [[gnu::cold]] static const DAT_PROVIDER* search_for_table(DAT_HANDLE handle) noexcept;

    // A release of a new record pairs with each reader's acquire, and publishes its `next_`.
    static inline std::atomic<NativeIa*> first_;
    NativeIa* next_ = nullptr;
    std::atomic<DAT_IA_HANDLE> ia_;  // null in a spare record
    std::atomic<const DAT_PROVIDER*> table_;
};

}  // namespace dapple::dat1
