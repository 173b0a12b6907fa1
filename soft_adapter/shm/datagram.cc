#include "soft_adapter/shm/datagram.h"

#include "soft_adapter/shm/listener.h"

namespace dapple::soft::shm {

using adapter::kDatagramHeaderBytes;

class DatagramRouter::Route final : Protocol {
public:
    Route(DatagramRouter& router, std::uint64_t id, ChannelNumber number, Wiring wiring)
        : router_(router),
          id_(id),
          channel_(router.hub_, router.group_, std::move(number), std::move(wiring), *this),
          patience_(router.hub_.engine().scheduler().timers(), router.group_,
                    [this] { check_progress(); }) {}

    bool send(const adapter::Request& request) noexcept {
        RingWriter& out = channel_.out;
        if (!out.has_room(request.length)) out.release(out.consumed());
        if (!out.has_room(request.length)) {
            if (idle_checks_ == kChecksOfPatience && out.released() == released_) return true;
            if (!std::exchange(is_checking_, true)) start_checks();
            blocked_ = true;
            return false;
        }
        gather(request.segments, 0, out.next_payload(request.length), request.length);
        const bool solicited = (request.flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
        out.publish({.type = FrameType::datagram,
                     .flags = solicited ? FrameHeader::kSolicited : std::uint8_t{0},
                     .size = static_cast<std::uint16_t>(request.length),
                     .length = request.destination_queue},
                    0);
        channel_.notify();
        return true;
    }

    // Sequentially consistent, so that of two sides that release at once, one sees both.
    void release() noexcept {
        channel_.own().ending.store(Ending::released);
        channel_.ring_doorbell();
    }

    bool poll() noexcept override {
        const bool is_unwanted = channel_.own().ending.load() == Ending::released &&
                                 channel_.other().ending.load() == Ending::released;
        if (!is_unwanted) return take_frames();
        on_hang_up();
        return true;
    }

private:
    // Several, so that one pause of our own cannot pass for the peer's.
    static constexpr int kChecksOfPatience = 4;
    static constexpr std::chrono::milliseconds kCheckInterval{250};

    bool take_frames() noexcept {
        std::uint32_t frames = 0;
        for (; frames < kRingFrames && channel_.in.has_frame(); ++frames) {
            const Inbound frame = channel_.in.peek();
            const auto target = router_.queue_pairs.find(Scope{frame.length});
            if (frame.type == FrameType::datagram && frame.payload != nullptr &&
                target != router_.queue_pairs.end()) {
                target->second->deliver(frame);
            }
            channel_.group().spend(frame.size);
            channel_.in.pop(frame);
            channel_.in.acknowledge();
            if ((frame.flags & FrameHeader::kNotify) != 0) channel_.notify();
        }
        if (std::exchange(blocked_, false)) router_.resume_senders();
        return frames != 0;
    }

    void start_checks() noexcept {
        released_ = channel_.out.released();
        idle_checks_ = 0;
        patience_.start(kCheckInterval);
    }

    // A peer that takes nothing would hold up the datagrams to all others, so its own are dropped.
    void check_progress() noexcept {
        const bool is_stuck = blocked_ && channel_.out.consumed() == released_;
        if (is_stuck && ++idle_checks_ < kChecksOfPatience) {
            patience_.start(kCheckInterval);
            return;
        }
        is_checking_ = false;
        if (std::exchange(blocked_, false)) router_.resume_senders();
    }

    bool has_frames_in_use() noexcept override { return blocked_; }

    void on_hang_up() noexcept override {
        take_frames();
        DatagramRouter& router = router_;
        router.routes_.erase(std::uint64_t{id_});
        router.resume_senders();
    }

    DatagramRouter& router_;
    std::uint64_t id_;
    Channel channel_;
    bool blocked_ = false;
    GroupTimer patience_;
    bool is_checking_ = false;
    int idle_checks_ = 0;
    std::uint32_t released_ = 0;  // when those began
};

class DatagramRouter::Handle final : public adapter::AddressHandle {
public:
    Handle(DatagramRouter& router, std::uint64_t route) noexcept : router_(router), route_(route) {}
    ~Handle() override {
        const queues::ReentrantLock lock(router_.group_.domain());
        const auto found = router_.routes_.find(route_);
        if (found != router_.routes_.end()) found->second->release();
    }

    std::uint64_t route() const noexcept { return route_; }

private:
    DatagramRouter& router_;
    std::uint64_t route_;
};

DatagramRouter::DatagramRouter(Hub& hub)
    : hub_(hub), group_(hub.engine().scheduler().take_group()) {}
DatagramRouter::~DatagramRouter() = default;

std::unique_ptr<adapter::AddressHandle> DatagramRouter::open_route(ChannelNumber number,
                                                                   Wiring wiring) {
    const queues::ReentrantLock lock(group_.domain());
    const std::uint64_t id = ++last_route_;
    auto handle = std::make_unique<Handle>(*this, id);
    auto route = std::make_unique<Route>(*this, id, std::move(number), std::move(wiring));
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

void DatagramRouter::resume_senders() noexcept {
    for (const auto& [number, queue_pair] : queue_pairs) queue_pair->transmit();
}

DatagramQueuePair::DatagramQueuePair(DatagramRouter& router, const adapter::QueuePairConfig& config)
    : QueuePair(router.hub().engine(), config, &router.group()), router_(router) {
    const queues::ReentrantLock lock(domain());
    router.queue_pairs.emplace(origin().queue_pair, this);
}

DatagramQueuePair::~DatagramQueuePair() {
    const queues::ReentrantLock lock(domain());
    router_.queue_pairs.erase(origin().queue_pair);
    flush();
}

void DatagramQueuePair::deliver(const Inbound& frame) noexcept {
    const adapter::Receive* receive = next_receive();
    if (receive == nullptr) return;
    const std::uint32_t length = kDatagramHeaderBytes + frame.size;
    if (const auto status = fitness(*receive, length); status != DAT_DTO_SUCCESS) {
        receives().fail_oldest(status);
        return;
    }
    constexpr std::array<std::byte, kDatagramHeaderBytes> kNoHeader{};
    scatter(receive->segments, 0, kNoHeader.data(), kDatagramHeaderBytes);
    scatter(receive->segments, kDatagramHeaderBytes, frame.payload, frame.size);
    receives().finish_oldest({adapter::Operation::receive_datagram, length, 0,
                              (frame.flags & FrameHeader::kSolicited) != 0});
}

void DatagramQueuePair::transmit() noexcept {
    while (!requests().empty()) {
        const Work& work = requests().front();
        const bool registered = engine().keys().are_live(work.segments);
        if (registered && !router_.send(work.begin_mark, work)) return;
        requests().drop_oldest(registered ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION);
    }
}

DAT_RETURN DatagramQueuePair::post(const adapter::Request& request) noexcept {
    const std::lock_guard lock(domain());
    if (requests().credits().are_spent() && !wait_for_credit([] { return false; })) {
        return queues::kQueueFull;
    }
    // The handle may be freed while the request waits, so it keeps only the route's number.
    enqueue(request, config().owner).begin_mark = DatagramRouter::route_of(*request.destination);
    group().begin_turn();
    transmit();
    return DAT_SUCCESS;
}

DAT_RETURN DatagramQueuePair::post(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(domain());
    if (receives().credits().are_spent()) return queues::kQueueFull;
    enqueue(receive);
    receives().check_watermark();
    return DAT_SUCCESS;
}

RemoteKey DatagramQueuePair::bind(const adapter::Bind& /*bind*/) {
    throw Error(DAT_MODEL_NOT_SUPPORTED);
}

adapter::DatagramPeer DatagramQueuePair::open_route(ChannelNumber number, Wiring wiring,
                                                    bool accepted_here) {
    const auto queue = static_cast<std::uint32_t>(wiring.peer_origin.queue_pair);
    return {router_.open_route(std::move(number), std::move(wiring)), queue, engine().address(),
            accepted_here};
}

void DatagramQueuePair::connect(const adapter::Destination& destination, adapter::PrivateData data,
                                Deadline deadline) {
    const SocketAddress peer = destination.socket();
    if (!peer.is_local()) {
        config().observer->on_peer_refused(DAT_CONNECTION_EVENT_UNREACHABLE, {});
        return;
    }
    std::list<Inquiry> fresh(1);
    const auto inquiry = fresh.begin();
    const auto connected = [this, inquiry](ChannelNumber number, Wiring wiring,
                                           adapter::PrivateData answer) {
        adapter::DatagramPeer found = open_route(std::move(number), std::move(wiring), false);
        inquiries_.erase(inquiry);
        config().observer->on_peer_found(std::move(found), answer);
    };
    const auto refused = [this, inquiry](DAT_EVENT_NUMBER event, adapter::PrivateData answer) {
        inquiries_.erase(inquiry);
        config().observer->on_peer_refused(event, answer);
    };

    if (deadline != kNever) {
        inquiry->deadline
            .emplace(engine().reactor(), [refused] { refused(DAT_CONNECTION_EVENT_TIMED_OUT, {}); })
            .start(deadline - Clock::now());
    }
    Greeting greeting(Greeting::Kind::connect_datagram, data);
    greeting.origin = origin();
    inquiry->dialer.emplace(router_.hub(), peer.port(), greeting,
                            Dialer::Handlers{connected, refused});
    inquiries_.splice(inquiries_.end(), fresh);
}

void DatagramQueuePair::accept(adapter::ConnectionRequest& request, adapter::PrivateData data) {
    ChannelNumber number = router_.hub().reserve_number();
    auto wiring = static_cast<Request&>(request).answer(number, origin(), data);
    if (!wiring) {
        config().observer->on_peer_refused(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR, {});
        return;
    }
    config().observer->on_peer_found(open_route(std::move(number), std::move(*wiring), true),
                                     request.private_data());
}

}  // namespace dapple::soft::shm
