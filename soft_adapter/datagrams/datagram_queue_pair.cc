#include "soft_adapter/datagrams/datagram_queue_pair.h"

#include <array>
#include <mutex>
#include <vector>

#include "adapter/payload.h"
#include "soft_adapter/attempt.h"

namespace dapple::soft {

using adapter::kDatagramHeaderBytes;

// One connect(), until its outcome.
class DatagramQueuePair::Search final : InquiryObserver, dapple::NonMovable {
public:
    Search(DatagramQueuePair& owner, const adapter::Destination& peer, adapter::PrivateData data)
        : owner_(owner),
          attempt_(owner.engine(), peer, data),
          deadline_(owner.engine().reactor(), [this] { on_deadline(); }) {}

    void start(std::list<Search>::iterator position, Deadline deadline) {
        position_ = position;
        if (attempt_.transport() != nullptr) {
            inquire();
        } else {
            deadline = Clock::now();
        }
        if (deadline != kNever) deadline_.start(deadline - Clock::now());
    }

private:
    void inquire() {
        inquiry_ = attempt_.transport()->inquire(owner_.router_, attempt_.peer().socket(),
                                                 owner_.origin(), attempt_.data(), *this);
    }

    void on_found(adapter::DatagramPeer peer, adapter::PrivateData data) noexcept override {
        adapter::QueuePairObserver& observer = *owner_.config().observer;
        owner_.searches_.erase(position_);
        observer.on_peer_found(std::move(peer), data);
    }

    void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        if (!attempt_.moves_on(event, inquiry_->diagnosis(), [this] { inquire(); })) {
            give_up(event, data);
        }
    }

    void on_deadline() noexcept {
        if (!inquiry_) return give_up(DAT_CONNECTION_EVENT_UNREACHABLE, {});
        attempt_.note(inquiry_->diagnosis());
        give_up(DAT_CONNECTION_EVENT_TIMED_OUT, {});
    }

    void give_up(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
        adapter::QueuePairObserver& observer = *owner_.config().observer;
        const adapter::Destination peer = attempt_.peer();
        const adapter::Diagnosis diagnosis = attempt_.diagnosis();
        owner_.searches_.erase(position_);
        observer.on_peer_refused(event, data, peer, diagnosis);
    }

    DatagramQueuePair& owner_;
    Attempt attempt_;
    std::list<Search>::iterator position_;
    std::unique_ptr<Inquiry> inquiry_;
    Timer deadline_;
};

DatagramQueuePair::DatagramQueuePair(DatagramRouter& router, const adapter::QueuePairConfig& config)
    : QueuePair(router.engine(), config, &router.group()), router_(router) {
    const queues::ReentrantLock lock(domain());
    router.ports.emplace(origin().queue_pair, static_cast<DatagramPort*>(this));
}

DatagramQueuePair::~DatagramQueuePair() {
    const queues::ReentrantLock lock(domain());
    router_.ports.erase(origin().queue_pair);
    flush();
}

void DatagramQueuePair::deliver(const Datagram& datagram) noexcept {
    const adapter::Receive* receive = next_receive();
    if (receive == nullptr) return;
    const std::uint32_t length = kDatagramHeaderBytes + datagram.size;
    if (const auto status = fitness(*receive, length); status != DAT_DTO_SUCCESS) {
        receives().fail_oldest(status);
        return;
    }
    constexpr std::array<std::byte, kDatagramHeaderBytes> kNoHeader{};
    scatter(receive->segments, 0, kNoHeader.data(), kDatagramHeaderBytes);
    scatter(receive->segments, kDatagramHeaderBytes, datagram.payload, datagram.size);
    receives().finish_oldest({adapter::Operation::receive_datagram, length, 0, datagram.solicited});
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

void DatagramQueuePair::connect(const adapter::Destination& destination, adapter::PrivateData data,
                                Deadline deadline) {
    std::list<Search> fresh;
    fresh.emplace_back(*this, destination, data);
    fresh.front().start(fresh.begin(), deadline);
    searches_.splice(searches_.end(), fresh);
}

void DatagramQueuePair::accept(adapter::ConnectionRequest& request, adapter::PrivateData data) {
    if (auto peer = static_cast<Incoming&>(request).accept_datagrams(router_, origin(), data)) {
        config().observer->on_peer_found(std::move(*peer), request.private_data());
    } else {
        config().observer->on_peer_refused(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR, {}, {},
                                           {});
    }
}

}  // namespace dapple::soft
