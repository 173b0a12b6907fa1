#pragma once

#include <atomic>
#include <cstdint>
#include <map>

#include "adapter/queues/progress_domain.h"

namespace dapple {

// The DAT layer itself copies tagged messages into a program's memory. It checks the LMR and copies
// under one hold of a domain's lock. So once an LMR has left the index, taking each such lock shows
// that no byte will move under its key. The control lock guards this.
class CopyFence : NonMovable {
public:
    class Member : dapple::NonMovable {
    public:
        Member(CopyFence& fence, queues::DomainMember& domain) : fence_(fence), domain_(domain) {
            ++fence.members_[&domain];
        }
        ~Member() {
            const auto count = fence_.members_.find(&domain_);
            if (--count->second == 0) fence_.members_.erase(count);
        }

        const CopyFence& fence() const noexcept { return fence_; }

    private:
        CopyFence& fence_;
        queues::DomainMember& domain_;
    };

    // While this is as it was at a post, that post's LMRs need no second check. Relaxed: each
    // domain's lock orders it.
    std::uint64_t passes() const noexcept { return passes_.load(std::memory_order_relaxed); }

    void pass() noexcept {
        passes_.store(passes() + 1, std::memory_order_relaxed);
        for (const auto& [domain, count] : members_) {
            domain->lock_as_guest();
            domain->unlock();
        }
    }

private:
    std::map<queues::DomainMember*, std::uint32_t> members_;
    std::atomic<std::uint64_t> passes_ = 0;
};

}  // namespace dapple
