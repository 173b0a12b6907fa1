#include "dapl/hooks/objects.h"

namespace dapple::hooks {

ObjectPointer Objects::find(DAT_HANDLE handle) const noexcept {
    const auto found = by_handle_.find(handle);
    return found != by_handle_.end() ? found->second : nullptr;
}

bool Objects::is_live(DAT_HANDLE handle) const noexcept {
    const ObjectPointer object = find(handle);
    return object && object->live;
}

ObjectPointer Objects::add(std::string_view kind, DAT_HANDLE handle, std::uint64_t ia) {
    const std::uint64_t number = ++made_[kind];
    return by_handle_[handle] = std::make_shared<Object>(Object{
               handle, std::string(kind) + std::to_string(number), kind == "ia" ? number : ia});
}

std::vector<Work> Objects::retire(Object& object) {
    std::vector<Work> abandoned;
    object.live = false;
    for (Outstanding* queue :
         {&object.requests, &object.receives, &object.tagged_sends, &object.tagged_receives}) {
        queue->move_all_to(abandoned);
    }
    return abandoned;
}

std::vector<Work> Objects::forget_ia(std::uint64_t ia) {
    std::vector<Work> abandoned;
    std::erase_if(by_handle_, [&](const auto& entry) {
        if (entry.second->ia != ia) return false;
        for (const Work& work : retire(*entry.second)) abandoned.push_back(work);
        return true;
    });
    return abandoned;
}

std::optional<Work> Objects::complete(const Completion& completion, DAT_EVD_HANDLE evd) noexcept {
    const ObjectPointer owner =
        find(completion.envelope ? completion.envelope->posted_to : completion.owner);
    if (!owner) return std::nullopt;
    if (completion.envelope) {
        return (completion.says_receive ? owner->tagged_receives : owner->tagged_sends)
            .take(completion.cookie);
    }
    const ObjectPointer srq = find(owner->srq);
    Outstanding& receives = (srq ? srq : owner)->receives;
    if (owner->receive_evd != owner->request_evd) {
        return (evd == owner->receive_evd ? receives : owner->requests).take(completion.cookie);
    }
    // One EVD takes both, so the event must tell, or else the cookie.
    std::optional<Work> work;
    if (completion.says_receive) work = receives.take(completion.cookie);
    if (!work) work = owner->requests.take(completion.cookie);
    return work ? work : receives.take(completion.cookie);
}

}  // namespace dapple::hooks
