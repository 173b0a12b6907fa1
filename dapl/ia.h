#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "adapter/adapter.h"
#include "base/fork_guard.h"
#include "base/reactor.h"
#include "dapl/agent_calls.h"
#include "dapl/async_route.h"
#include "dapl/counters.h"
#include "dapl/object.h"
#include "dapl/provider.h"
#include "dapl/region_index.h"

namespace dapple {

class Evd;
class Rmr;

// An open interface adapter. It owns every other object, the service thread, and the one mutex
// that guards everything off the data path.
class Ia final : public Pooled<Ia, Kind::ia, DAT_INVALID_HANDLE_IA>, adapter::AdapterObserver {
public:
    using Objects = std::unordered_map<const Object*, std::unique_ptr<Object>>;

    // `async_evd` is null to make one, DAT_EVD_ASYNC_EXISTS, or another IA's.
    Ia(const Provider& provider, DAT_COUNT async_evd_length, DAT_EVD_HANDLE async_evd);
    // Wakes all waiters and frees all objects. Call it without the mutex.
    ~Ia() override;

    const Provider& provider() const noexcept { return provider_; }
    Reactor& reactor() noexcept { return reactor_; }
    BiasedMutex& mutex() noexcept { return reactor_.mutex(); }
    adapter::Adapter& transport() const noexcept { return *adapter_; }
    const adapter::Capabilities& capabilities() const noexcept { return adapter_->capabilities(); }
    sockaddr* address() noexcept { return address_.get(); }
    std::chrono::microseconds spin_time() const noexcept { return spin_time_; }
    const std::shared_ptr<AgentCalls>& agent_calls() const noexcept { return agent_calls_; }
    DAT_EVD_HANDLE async_evd_handle() const noexcept;
    DAT_IA_HANDLE public_handle() const noexcept;

    template <typename T, typename... Arguments>
    T& create(Arguments&&... arguments) {
        return static_cast<T&>(
            adopt(std::make_unique<T>(*this, std::forward<Arguments>(arguments)...)));
    }
    void destroy(Object& object) noexcept;
    const Objects& objects(Kind kind) const noexcept { return objects_[index_of(kind)]; }

    // Throws DAT_INSUFFICIENT_RESOURCES if there are that many already.
    void require_room(Kind kind, std::uint32_t most, DAT_RETURN_SUBTYPE resource) const;

    // Whether anything is left that the program made, and must free before a graceful close.
    bool has_consumer_objects() const noexcept;

    // Puts an event about `subject` on the asynchronous EVD.
    void report(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept;
    // Needs no mutex.
    bool has_room_for_reports() const noexcept;

    RegionIndex regions;
    std::unordered_map<adapter::RemoteKey, Rmr*> bound_rmrs;
    std::vector<DAT_NAMED_ATTR> named_attributes;  // made by the first query
    std::string mtu_text;
    IaCounters counters;

private:
    static std::size_t index_of(Kind kind) noexcept { return static_cast<std::size_t>(kind); }

    void open(DAT_COUNT async_evd_length, DAT_EVD_HANDLE async_evd);
    void close() noexcept;
    Object& adopt(std::unique_ptr<Object> object);
    void on_device_event(DAT_EVENT_NUMBER event) noexcept override;

    const Provider& provider_;
    std::chrono::microseconds spin_time_;
    const std::shared_ptr<AgentCalls> agent_calls_ = std::make_shared<AgentCalls>();
    Reactor reactor_;
    std::unique_ptr<adapter::Adapter> adapter_;
    SocketAddress address_;
    std::array<Objects, static_cast<std::size_t>(Kind::none)> objects_;
    Use<Evd> own_async_evd_;
    std::shared_ptr<AsyncRoute> borrowed_async_evd_;
};

// An object found by its handle, with its IA's mutex held.
template <typename T>
class Locked {
public:
    template <typename... OptionalKind>
    explicit Locked(DAT_HANDLE handle, OptionalKind... kind)
        : object_(T::require(handle, kind...)), lock_(object_.ia().mutex()) {
        T::require(handle, kind...);  // another thread may have freed it while we waited
    }

    T& operator*() const noexcept { return object_; }
    T* operator->() const noexcept { return &object_; }

private:
    T& object_;
    ForkGuard no_fork_;
    std::lock_guard<BiasedMutex> lock_;
};

}  // namespace dapple
