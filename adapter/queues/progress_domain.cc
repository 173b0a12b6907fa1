#include "adapter/queues/progress_domain.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>

namespace dapple::queues {

ProgressDomain& DomainPool::take_spare() noexcept {
    return *std::exchange(spare_, spare_->next_spare_);
}

void DomainPool::give_back(ProgressDomain& domain) noexcept {
    domain.next_spare_ = std::exchange(spare_, &domain);
}

DomainMember::DomainMember(DomainPool& pool) : pool_(pool) {
    if (pool.members_ == pool.domains_.size()) pool.give_back(pool.domains_.emplace_back());
    ++pool.members_;
    domain_ = &pool.take_spare();
    domain().members_ = 1;
}

DomainMember::~DomainMember() {
    --pool_.members_;
    pool_.give_back(domain());
}

bool DomainMember::search_for(const DomainMember* goal) noexcept {
    const std::uint64_t search = found_by_ = ++pool_.searches_;
    next_found_ = nullptr;
    DomainMember* last = this;
    for (const DomainMember* member = this; member != nullptr; member = member->next_found_) {
        for (const auto& [neighbour, count] : member->ties_) {
            if (neighbour == goal) return true;
            if (count == 0 || std::exchange(neighbour->found_by_, search) == search) continue;
            neighbour->next_found_ = nullptr;
            last = last->next_found_ = neighbour;
        }
    }
    return false;
}

// The old domain's lock waits out whoever is in it, and the new one's hands on what they wrote.
void DomainMember::move_found_to(ProgressDomain& target) noexcept {
    ProgressDomain& source = domain();
    // In a fixed order, or a sanitizer takes two joins for a deadlock.
    std::min(&source, &target)->mutex_.lock();
    std::max(&source, &target)->mutex_.lock();
    for (DomainMember* member = this; member != nullptr; member = member->next_found_) {
        // Release pairs with the acquire in domain().
        member->domain_.store(&target, std::memory_order_release);
        --source.members_;
        ++target.members_;
    }
    target.mutex_.unlock();
    source.mutex_.unlock();
    if (source.members_ == 0) pool_.give_back(source);
}

// Relaxed: a thread finds itself there only if it put itself there.
ReentrantLock::ReentrantLock(DomainMember& member) noexcept {
    const void* self = __builtin_thread_pointer();
    if (member.domain().reentrant_holder_.load(std::memory_order_relaxed) == self) return;
    member.lock();
    taken_ = &member.domain();
    taken_->reentrant_holder_.store(self, std::memory_order_relaxed);
}

ReentrantLock::~ReentrantLock() {
    if (taken_ == nullptr) return;
    taken_->reentrant_holder_.store(nullptr, std::memory_order_relaxed);
    taken_->mutex_.unlock();
}

// Each of the others is tied to the first.
DomainTie::DomainTie(const Members& members) {
    for (DomainMember* member : members) {
        if (member != nullptr && std::ranges::count(members_, member) == 0) {
            members_[count_++] = member;
        }
    }
    DomainMember& first = *members_[0];
    const auto others = std::span(members_).first(count_).subspan(1);
    try {
        for (DomainMember* other : others) {
            first.ties_.try_emplace(other);
            other->ties_.try_emplace(&first);
        }
    } catch (...) {
        forget_unused_ties();
        throw;
    }
    for (DomainMember* other : others) {
        join(first, *other);
        ++first.ties_.find(other)->second;
        ++other->ties_.find(&first)->second;
    }
}

DomainTie::~DomainTie() {
    DomainMember& first = *members_[0];
    bool may_part = false;
    for (DomainMember* other : std::span(members_).first(count_).subspan(1)) {
        --other->ties_.find(&first)->second;
        may_part |= --first.ties_.find(other)->second == 0;
    }
    if (!may_part) return;
    forget_unused_ties();
    part();
}

void DomainTie::forget_unused_ties() noexcept {
    const auto forget = [](DomainMember& member, DomainMember* neighbour) {
        const auto ties = member.ties_.find(neighbour);
        if (ties != member.ties_.end() && ties->second == 0) member.ties_.erase(ties);
    };
    for (DomainMember* other : std::span(members_).first(count_).subspan(1)) {
        forget(*members_[0], other);
        forget(*other, members_[0]);
    }
}

void DomainTie::join(DomainMember& one, DomainMember& other) noexcept {
    if (one.shares_domain_with(other)) return;
    const bool is_smaller = one.domain().members_ < other.domain().members_;
    DomainMember& mover = is_smaller ? one : other;
    mover.search_for(nullptr);
    mover.move_found_to((is_smaller ? other : one).domain());
}

// The member with most ties stays, so a queue that thousands share is not searched from.
void DomainTie::part() noexcept {
    const auto members = std::span(members_).first(count_);
    const DomainMember* stays = *std::ranges::max_element(
        members, {}, [](const DomainMember* member) { return member->ties_.size(); });
    for (DomainMember* member : members) {
        if (member != stays && member->shares_domain_with(*stays) && !member->search_for(stays)) {
            member->move_found_to(member->pool_.take_spare());
        }
    }
}

}  // namespace dapple::queues
