#pragma once

#include <memory>

#include "soft_adapter/iwarp/dialer.h"
#include "soft_adapter/iwarp/sockets/socket.h"
#include "soft_adapter/iwarp/stream.h"

namespace dapple::soft::iwarp {

// A connected queue pair's link over TCP: a dialer, and then a stream. It is no DirectLink: beside
// a system call, going through the queue costs nothing.
class StreamLink final : public Link, DialerObserver {
public:
    StreamLink(Context& context, ConnectedQueuePair& queue_pair) noexcept
        : context_(context), queue_pair_(queue_pair) {}

    // One or the other starts it.
    void dial(const SocketAddress& peer, adapter::PrivateData data) {
        DialerObserver& observer = *this;
        dialer_ = std::make_unique<Dialer>(
            context_, peer,
            Purpose::connection(context_.options, queue_pair_.config().reads_out, data), observer);
    }
    void open(Fd socket, const Terms& terms) {
        stream_ = std::make_unique<Stream>(context_, queue_pair_, std::move(socket), terms);
    }

    void transmit() noexcept override { stream_->transmit(); }
    void on_receive_posted() noexcept override { stream_->on_receive_posted(); }
    void drain() noexcept override { stream_->drain(); }
    void on_queried() noexcept override { stream_->on_queried(); }
    bool is_success_due() noexcept override { return stream_->is_success_due(); }

    adapter::Diagnosis diagnosis() const noexcept override {
        if (dialer_) return dialer_->diagnosis();
        return {adapter::TransportKind::tcp,
                stream_ ? stream_->cause_of_end() : adapter::Cause::unknown, 0, port_};
    }

    void shut(bool broken) noexcept override {
        dialer_.reset();
        if (const auto stream = std::move(stream_)) stream->shut(broken);
    }

private:
    void on_connected(Fd socket, const Terms& terms, adapter::PrivateData data) override {
        const std::uint16_t local_port = network::local_address(socket).port();
        port_ = network::remote_address(socket).port();
        const queues::ReentrantLock lock(queue_pair_.domain());
        open(std::move(socket), terms);
        dialer_.reset();
        queue_pair_.on_connected(local_port, data);
    }

    void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        queue_pair_.on_refused(event, data);
    }

    Context& context_;
    ConnectedQueuePair& queue_pair_;
    std::unique_ptr<Dialer> dialer_;
    std::unique_ptr<Stream> stream_;
    std::uint16_t port_ = 0;  // that took our call
};

}  // namespace dapple::soft::iwarp
