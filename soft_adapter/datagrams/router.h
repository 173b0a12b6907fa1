#pragma once

#include <memory>
#include <unordered_map>
#include <utility>

#include "soft_adapter/engine.h"
#include "soft_adapter/progress/group_timer.h"

// An address handle stands for a route to the peer's IA, and each datagram names the queue pair
// that it is for. The route lasts until both sides have dropped their handles.
namespace dapple::soft {

struct Datagram {
    std::uint32_t queue;
    const std::byte* payload;
    std::uint32_t size;
    bool solicited;
};

// A datagram queue pair, as the router sees it.
class DatagramPort {
public:
    virtual void deliver(const Datagram& datagram) noexcept = 0;
    // A route that was full may have room.
    virtual void transmit() noexcept = 0;

protected:
    ~DatagramPort() = default;
};

// One transport's way to one peer.
class DatagramRoute : NonMovable {
public:
    virtual ~DatagramRoute() = default;

    // False if the route is full for now. Once it has been for a second, datagrams are dropped,
    // since a peer that takes nothing would hold up those to all others.
    bool send(const adapter::Request& request) noexcept;
    // This side has dropped its handle. It may close the route.
    virtual void release() noexcept = 0;

protected:
    explicit DatagramRoute(DatagramRouter& router);

    // False if there is no room. It must not close the route.
    virtual bool try_to_send(const adapter::Request& request) noexcept = 0;

    bool is_awaited() const noexcept { return is_awaited_; }
    // There may be room now.
    void resume_senders() noexcept;
    // Destroys it.
    void close() noexcept;

    DatagramRouter& router_;

private:
    friend class DatagramRouter;

    void on_patience_check() noexcept;

    std::uint64_t id_ = 0;
    GroupTimer patience_;
    int checks_while_full_ = 0;
    bool is_checking_ = false;
    bool is_awaited_ = false;
};

// An IA's datagram routes and queue pairs. Any route reaches any queue pair, so they are all one
// poll group, whose lock guards this.
class DatagramRouter : NonMovable {
public:
    explicit DatagramRouter(Engine& engine)
        : engine_(engine), group_(engine.scheduler().take_group()) {}

    Engine& engine() const noexcept { return engine_; }
    PollGroup& group() const noexcept { return group_; }

    // Takes the lock itself.
    template <typename Route, typename... Arguments>
    std::unique_ptr<adapter::AddressHandle> open_route(Arguments&&... arguments) {
        const queues::ReentrantLock lock(group_.domain());
        return adopt(std::make_unique<Route>(*this, std::forward<Arguments>(arguments)...));
    }
    static std::uint64_t route_of(const adapter::AddressHandle& handle) noexcept;

    // As DatagramRoute::send(). A datagram for a route that has closed is dropped.
    bool send(std::uint64_t route, const adapter::Request& request) noexcept;
    // One for a queue pair that is not there is dropped too.
    void deliver(const Datagram& datagram) noexcept;

    std::unordered_map<Scope, DatagramPort*> ports;

private:
    friend class DatagramRoute;
    class Handle;

    std::unique_ptr<adapter::AddressHandle> adopt(std::unique_ptr<DatagramRoute> route);
    void resume_senders() noexcept;

    Engine& engine_;
    PollGroup& group_;
    std::unordered_map<std::uint64_t, std::unique_ptr<DatagramRoute>> routes_;
    std::uint64_t last_route_ = 0;
};

}  // namespace dapple::soft
