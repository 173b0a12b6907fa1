#include "soft_adapter/shm/datagram_route.h"

#include "adapter/payload.h"
#include "soft_adapter/shm/dialer.h"

namespace dapple::soft::shm {
namespace {

class ChannelRoute final : public DatagramRoute, Protocol {
public:
    ChannelRoute(DatagramRouter& router, Hub& hub, ChannelNumber number, Wiring wiring)
        : DatagramRoute(router),
          channel_(hub, router.group(), std::move(number), std::move(wiring), *this) {}

private:
    bool try_to_send(const adapter::Request& request) noexcept override {
        RingWriter& out = channel_.out;
        if (!out.has_room(request.length)) out.release(out.consumed());
        if (!out.has_room(request.length)) return false;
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
    void release() noexcept override {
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

    bool take_frames() noexcept {
        std::uint32_t frames = 0;
        for (; frames < kRingFrames && channel_.in.has_frame(); ++frames) {
            const Inbound frame = channel_.in.peek();
            if (frame.type == FrameType::datagram && frame.payload != nullptr) {
                router_.deliver({frame.length, frame.payload, frame.size,
                                 (frame.flags & FrameHeader::kSolicited) != 0});
            }
            channel_.in.pop(frame);
            channel_.in.acknowledge();
            if ((frame.flags & FrameHeader::kNotify) != 0) channel_.notify();
        }
        resume_senders();
        return frames != 0;
    }

    bool has_frames_in_use() noexcept override { return is_awaited(); }

    void on_hang_up() noexcept override {
        take_frames();
        close();
    }

    Channel channel_;
};

class ChannelInquiry final : public Inquiry {
public:
    ChannelInquiry(Hub& hub, std::uint16_t port, const Greeting& greeting,
                   Dialer::Handlers handlers)
        : dialer_(hub, port, greeting, std::move(handlers)) {}

    adapter::Diagnosis diagnosis() const noexcept override { return dialer_.diagnosis(); }

private:
    Dialer dialer_;
};

}  // namespace

adapter::DatagramPeer open_route(DatagramRouter& router, Hub& hub, ChannelNumber number,
                                 Wiring wiring, bool accepted_here) {
    const auto queue = static_cast<std::uint32_t>(wiring.peer_origin.queue_pair);
    return {router.open_route<ChannelRoute>(hub, std::move(number), std::move(wiring)), queue,
            hub.engine().address(), accepted_here};
}

std::unique_ptr<Inquiry> inquire(DatagramRouter& router, Hub& hub, std::uint16_t port, Origin own,
                                 adapter::PrivateData data, InquiryObserver& observer) {
    Greeting greeting(Greeting::Kind::connect_datagram, data);
    greeting.origin = own;
    const auto connected = [&](ChannelNumber number, Wiring wiring, adapter::PrivateData answer) {
        observer.on_found(open_route(router, hub, std::move(number), std::move(wiring), false),
                          answer);
    };
    const auto refused = [&observer](DAT_EVENT_NUMBER event, adapter::PrivateData answer) {
        observer.on_refused(event, answer);
    };
    return std::make_unique<ChannelInquiry>(hub, port, greeting,
                                            Dialer::Handlers{connected, refused});
}

}  // namespace dapple::soft::shm
