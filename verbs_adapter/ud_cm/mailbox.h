#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "base/mapping.h"
#include "verbs_adapter/handshake/wiring.h"
#include "verbs_adapter/ud_cm/packet.h"

namespace dapple::verbs::ud_cm {

// A station's queue pair and its buffers. It holds no descriptor: its completions come through the
// device's channel. It needs the control lock.
class Mailbox final : NotificationTarget, NonMovable {
public:
    // `deliver` runs on the service thread, or in poll(). It may send.
    Mailbox(const handshake::Wiring& wiring, std::function<void(const Packet&)> deliver);

    const Station& station() const noexcept { return station_; }

    // Throws, with advice, if send() could not reach that peer.
    void prepare_for(const Station& peer);
    // A packet that cannot be sent is lost.
    void send(const Station& peer, const Envelope& envelope, const Message& message) noexcept;

    // Delivers a batch of packets. False if there were none.
    bool poll() noexcept;
    bool is_sending() const noexcept { return sending_ != 0; }

private:
    struct Buffer {
        ibv_grh header;  // the device fills or skips it on a receive
        std::array<std::byte, kMostPacketBytes> bytes;
    };

    // A packet for the device.
    struct Letter {
        std::shared_ptr<ibv_ah> address;
        std::uint32_t queue;
        std::size_t length;
        std::array<std::byte, kMostPacketBytes> bytes;
    };

    void on_notification(const ibv_cq& /*queue*/) noexcept override { serve(); }
    void serve() noexcept;
    void empty_queue() noexcept;
    void on_received(const ibv_wc& cqe) noexcept;
    void on_sent(const ibv_wc& cqe) noexcept;
    int post_receive(std::uint32_t index) noexcept;
    void post_send(const Letter& letter) noexcept;
    std::shared_ptr<ibv_ah> handle_for(const Station& peer);

    Buffer& buffer(std::uint32_t index) const noexcept { return buffers_.as<Buffer>()[index]; }

    const handshake::Wiring& wiring_;
    const std::function<void(const Packet&)> deliver_;
    const std::uint32_t depth_;  // of each queue. The receives' buffers come first
    const Owned<ibv_pd> domain_;
    const Mapping buffers_;
    const Owned<ibv_mr> region_;
    const Owned<ibv_cq> completions_;

    std::deque<Packet> arrived_;

    // By LID and, with a global route header, by GID.
    std::map<std::tuple<std::uint16_t, handshake::Gid>, std::shared_ptr<ibv_ah>> handles_;
    std::vector<std::shared_ptr<ibv_ah>> in_use_;  // by each send's buffer
    std::deque<Letter> waiting_;                   // for one of those
    std::uint32_t next_send_ = 0;
    std::uint32_t sending_ = 0;

    Owned<ibv_qp> queue_pair_;
    Station station_{};
    Timer next_turn_;
};

}  // namespace dapple::verbs::ud_cm
