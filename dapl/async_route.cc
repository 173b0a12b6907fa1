#include "dapl/async_route.h"

#include <map>

#include "base/log.h"
#include "dapl/evd.h"
#include "dapl/ia.h"

namespace dapple {
namespace {

struct Offers {
    std::mutex mutex;
    std::multimap<std::string, std::weak_ptr<AsyncRoute>> routes;
};

// Never destroyed, since threads may run during exit.
Offers& offers() {
    static auto& all = *new Offers;
    return all;
}

}  // namespace

void AsyncRoute::offer(const std::string& adapter, const std::shared_ptr<AsyncRoute>& route) {
    const std::lock_guard lock(offers().mutex);
    std::erase_if(offers().routes, [](const auto& entry) { return entry.second.expired(); });
    offers().routes.emplace(adapter, route);
}

std::shared_ptr<AsyncRoute> AsyncRoute::find(const std::string& adapter) {
    const std::lock_guard lock(offers().mutex);
    for (auto [entry, end] = offers().routes.equal_range(adapter); entry != end; ++entry) {
        auto route = entry->second.lock();
        if (route && kind_of(route->handle()) == Kind::evd)
            return route;  // not freed, or inherited
    }
    return nullptr;
}

DAT_EVD_HANDLE AsyncRoute::handle() noexcept {
    const std::lock_guard lock(mutex_);
    return evd_ != nullptr ? evd_->handle() : DAT_EVD_OUT_OF_SCOPE;
}

void AsyncRoute::forward(const Event& event) noexcept try {
    const std::lock_guard lock(mutex_);
    if (evd_ == nullptr) return;
    Ia& owner = evd_->ia();
    owner.reactor().defer([self = shared_from_this(), &owner, event] {
        const std::lock_guard owner_lock(owner.mutex());
        if (self->evd_ != nullptr) self->evd_->deliver(event);
    });
} catch (const std::exception& error) {
    log_problem("an asynchronous event was lost: %s", error.what());
}

void AsyncRoute::sever() noexcept {
    const std::lock_guard lock(mutex_);
    evd_ = nullptr;
}

}  // namespace dapple
