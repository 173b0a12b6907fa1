#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "adapter/adapter.h"
#include "base/fork_guard.h"
#include "base/reactor.h"
#include "dapl/core/agent_calls.h"
#include "dapl/core/copy_fence.h"
#include "dapl/core/counters.h"
#include "dapl/core/object.h"
#include "dapl/core/provider_entry.h"
#include "dapl/core/region_index.h"
#include "dapl/core/window_index.h"

namespace dapple {

namespace tagged {
class Doorway;
}

// Where an IA's asynchronous events go. Its calls take only leaf locks.
class AsyncSink : NonMovable {
public:
    virtual ~AsyncSink() = default;

    // DAT_EVD_OUT_OF_SCOPE once the EVD is gone.
    virtual DAT_EVD_HANDLE handle() const noexcept = 0;
    virtual bool has_room() const noexcept = 0;
    virtual void report(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept = 0;
};

// What every object needs of its interface adapter: the control lock, the service thread, the
// transport, and the table that owns the objects. dapl/ia_lifetime.cc opens and closes it.
//
// The control lock guards creating and freeing objects, and connection states. The data path and
// the waits never take it. The order of locks is control, then the adapter's, then any leaf.
class Ia final : public Pooled<Ia, Kind::ia, DAT_INVALID_HANDLE_IA>,
                 public adapter::AdapterObserver {
public:
    using Objects = std::unordered_map<const Object*, std::unique_ptr<Object>>;

    explicit Ia(const ProviderEntry& provider);

    // For opening and closing. No other thread reports while the sink changes.
    void start(std::unique_ptr<adapter::Adapter> transport, const DAT_PROVIDER& table);
    void set_async_sink(std::unique_ptr<AsyncSink> sink) noexcept { async_sink_ = std::move(sink); }
    void close_transport() noexcept { adapter_.reset(); }

    const ProviderEntry& provider() const noexcept { return provider_; }
    Reactor& reactor() noexcept { return reactor_; }
    BiasedMutex& mutex() noexcept { return reactor_.mutex(); }
    adapter::Adapter& transport() const noexcept { return *adapter_; }
    const adapter::Capabilities& capabilities() const noexcept { return adapter_->capabilities(); }
    sockaddr* address() noexcept { return address_.get(); }
    bool takes_by_lid(const SocketAddress& peer) const noexcept {
        return address_.is_by_lid() && peer.is_by_lid();
    }
    // Even with a port in place of its LID.
    bool is_own_by_lid(const SocketAddress& given) const noexcept {
        return takes_by_lid(given) && given.queue() == address_.queue();
    }
    std::chrono::microseconds spin_time() const noexcept { return spin_time_; }
    const std::shared_ptr<AgentCalls>& agent_calls() const noexcept { return agent_calls_; }
    DAT_EVD_HANDLE async_evd_handle() const noexcept;
    DAT_IA_HANDLE public_handle() const noexcept;

    void hand_over() noexcept { adapter_->hand_over(); }

    template <typename T, typename... Arguments>
    T& create(Arguments&&... arguments) {
        return static_cast<T&>(
            adopt(std::make_unique<T>(*this, std::forward<Arguments>(arguments)...)));
    }
    void destroy(Object& object) noexcept;
    // Revoking gives up the control lock, so the handle is invalid meanwhile. If that fails, the
    // object is as it was.
    void revoke_and_destroy(Object& object, adapter::Exposed& exposed);
    const Objects& objects(Kind kind) const noexcept { return objects_[index_of(kind)]; }

    // Throws DAT_INSUFFICIENT_RESOURCES if there are that many already.
    void require_room(Kind kind, std::uint32_t most, DAT_RETURN_SUBTYPE resource) const;

    // Puts an event about `subject` on the asynchronous EVD. These two take only leaf locks.
    void report(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept;
    bool has_room_for_reports() const noexcept { return !async_sink_ || async_sink_->has_room(); }

    RegionIndex regions;
    WindowIndex windows;
    CopyFence copy_fence;
    std::map<std::uint16_t, tagged::Doorway*> doorways;  // by port
    std::mutex datagram_routes_mutex;                    // a leaf lock: see DatagramRoute
    std::vector<DAT_NAMED_ATTR> named_attributes;        // made by the first query
    std::string mtu_text;
    IaCounters counters;

private:
    static std::size_t index_of(Kind kind) noexcept { return static_cast<std::size_t>(kind); }

    Object& adopt(std::unique_ptr<Object> object);
    void on_device_event(DAT_EVENT_NUMBER event) noexcept override;

    const ProviderEntry& provider_;
    const DAT_PROVIDER* table_ = nullptr;  // for its objects' handles
    std::chrono::microseconds spin_time_;
    const std::shared_ptr<AgentCalls> agent_calls_ = std::make_shared<AgentCalls>();
    Reactor reactor_;
    std::unique_ptr<adapter::Adapter> adapter_;
    SocketAddress address_;
    std::array<Objects, static_cast<std::size_t>(Kind::none)> objects_;
    std::unique_ptr<AsyncSink> async_sink_;
};

// An object found by its handle, with its IA's control lock held.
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

// Frees an object that the data path borrows. Its handle has been retired, and the caller does not
// hold the control lock.
inline void destroy_when_returned(Object& object) noexcept {
    object.await_no_borrowers();
    const ForkGuard no_fork;
    const std::lock_guard lock(object.ia().mutex());
    object.ia().destroy(object);
}

}  // namespace dapple
