#include "dapl/events/trigger.h"

namespace dapple {

TriggerList::Slot& TriggerList::claim() {
    if (free_ == nullptr) {
        free_ = &slots_.emplace_back();
        free_->older = newest_.load();
        newest_.store(free_);
    }
    Slot& slot = *free_;
    free_ = slot.next_free;
    ++claims_;
    return slot;
}

void TriggerList::release(Slot& slot) noexcept {
    slot.trigger.store(nullptr);
    slot.next_free = free_;
    free_ = &slot;
    --claims_;
}

TriggerList::Oldest TriggerList::oldest() const noexcept {
    Oldest found{};
    any_of([&](const Slot& slot, Trigger& trigger) {
        if (trigger.state().stands() &&
            (found.trigger == nullptr || trigger.stamp() < found.trigger->stamp())) {
            found = {&slot, &trigger};
        }
        return false;
    });
    return found;
}

bool TriggerList::any_stands() const noexcept {
    return any_of([](const Slot&, const Trigger& trigger) { return trigger.state().stands(); });
}

bool TriggerList::contains(DAT_EVD_HANDLE evd) const noexcept {
    return any_of([evd](const Slot&, const Trigger& trigger) { return trigger.evd() == evd; });
}

}  // namespace dapple
