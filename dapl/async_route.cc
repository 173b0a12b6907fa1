#include "dapl/async_route.h"

#include <unistd.h>

#include <map>

#include "base/log.h"
#include "base/process_wide.h"
#include "dapl/evd.h"
#include "dapl/ia.h"

namespace dapple {
namespace {

// By process too, since a route that a child inherits leads nowhere and may be locked.
using Offers = std::multimap<std::pair<pid_t, std::string>, std::weak_ptr<AsyncRoute>>;
constinit ProcessWide<Offers> offers;

}  // namespace

void AsyncRoute::offer(const std::string& adapter, const std::shared_ptr<AsyncRoute>& route) {
    const auto routes = offers.lock();
    std::erase_if(*routes, [](const auto& entry) { return entry.second.expired(); });
    routes->emplace(std::pair(::getpid(), adapter), route);
}

std::shared_ptr<AsyncRoute> AsyncRoute::find(const std::string& adapter) {
    const auto routes = offers.lock();
    for (auto [entry, end] = routes->equal_range({::getpid(), adapter}); entry != end; ++entry) {
        auto route = entry->second.lock();
        if (route && kind_of(route->handle()) == Kind::evd) return route;  // not freed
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
