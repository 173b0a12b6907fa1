#pragma once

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

    private:
        CopyFence& fence_;
        queues::DomainMember& domain_;
    };

    void pass() const noexcept {
        for (const auto& [domain, count] : members_) {
            domain->lock_as_guest();
            domain->unlock();
        }
    }

private:
    std::map<queues::DomainMember*, std::uint32_t> members_;
};

}  // namespace dapple
