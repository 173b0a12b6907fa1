#include "soft_adapter/datagrams/router.h"

namespace dapple::soft {
namespace {

// Several, so that one pause of our own cannot pass for the peer's.
constexpr int kChecksOfPatience = 5;
constexpr std::chrono::milliseconds kCheckInterval{200};

}  // namespace

DatagramRoute::DatagramRoute(DatagramRouter& router)
    : router_(router), patience_(router.engine().scheduler().timers(), router.group(), [this] {
          on_patience_check();
      }) {}

bool DatagramRoute::send(const adapter::Request& request) noexcept {
    if (try_to_send(request)) [[likely]] {
        checks_while_full_ = 0;
        return true;
    }
    if (checks_while_full_ == kChecksOfPatience) return true;
    if (!std::exchange(is_checking_, true)) patience_.start(kCheckInterval);
    is_awaited_ = true;
    return false;
}

void DatagramRoute::on_patience_check() noexcept {
    is_checking_ = false;
    if (is_awaited_) ++checks_while_full_;
    resume_senders();
}

void DatagramRoute::resume_senders() noexcept {
    if (std::exchange(is_awaited_, false)) router_.resume_senders();
}

void DatagramRoute::close() noexcept {
    DatagramRouter& router = router_;
    router.routes_.erase(std::uint64_t{id_});
    router.resume_senders();
}

class DatagramRouter::Handle final : public adapter::AddressHandle {
public:
    Handle(DatagramRouter& router, std::uint64_t route) noexcept : router_(router), route_(route) {}
    ~Handle() override {
        const queues::ReentrantLock lock(router_.group_.domain());
        const auto found = router_.routes_.find(route_);
        if (found == router_.routes_.end()) return;
        router_.group_.begin_turn();
        found->second->release();
    }

    std::uint64_t route() const noexcept { return route_; }

private:
    DatagramRouter& router_;
    std::uint64_t route_;
};

std::unique_ptr<adapter::AddressHandle> DatagramRouter::adopt(
    std::unique_ptr<DatagramRoute> route) {
    const std::uint64_t id = route->id_ = ++last_route_;
    auto handle = std::make_unique<Handle>(*this, id);
    routes_.emplace(id, std::move(route));
    return handle;
}

std::uint64_t DatagramRouter::route_of(const adapter::AddressHandle& handle) noexcept {
    return static_cast<const Handle&>(handle).route();
}

bool DatagramRouter::send(std::uint64_t route, const adapter::Request& request) noexcept {
    const auto found = routes_.find(route);
    return found == routes_.end() || found->second->send(request);
}

void DatagramRouter::deliver(const Datagram& datagram) noexcept {
    const auto found = ports.find(Scope{datagram.queue});
    if (found != ports.end()) found->second->deliver(datagram);
    group_.spend(datagram.size);
}

void DatagramRouter::resume_senders() noexcept {
    for (const auto& [number, port] : ports) port->transmit();
}

}  // namespace dapple::soft
