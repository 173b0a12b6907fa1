#pragma once

#include <optional>

#include "soft_adapter/iwarp/frame_writer.h"
#include "soft_adapter/iwarp/wire/ack.h"
#include "soft_adapter/queue_pair.h"

namespace dapple::soft::iwarp {

// Decides when a Dapple peer is sent an Ack. One rides with any other output, and goes by itself
// only if somebody waits for it.
class Acknowledger {
public:
    Acknowledger(QueuePair& queue_pair, FrameWriter& writer) noexcept
        : queue_pair_(queue_pair), writer_(writer) {}

    // A message of the peer's has been carried out.
    void count_message() noexcept { ++messages_; }
    void on_ack(const Ack& ack) noexcept { heard_ = ack; }
    std::uint32_t messages() const noexcept { return messages_; }
    bool peer_wants_acks() const noexcept { return heard_.wants_acks; }
    bool peer_wants_credit() const noexcept { return heard_.wants_credit; }

    // Gives the writer an ack if one is due. The caller sets its flags, and this its counts.
    void update(Ack ack) noexcept {
        // A shared queue's receive becomes a credit only when it is drawn for a message.
        if (heard_.wants_credit) queue_pair_.next_receive();
        ack = counted(ack);
        if (sent_ && !is_due(ack, *sent_)) return;
        sent_ = ack;
        writer_.interject(ack.encode());
    }

    // Tells the peer which of its requests succeeded before the connection ended.
    Header final_ack() const noexcept { return counted({}).encode(); }

private:
    Ack counted(Ack ack) const noexcept {
        ack.messages = messages_;
        ack.credits = queue_pair_.message_reader() == nullptr ? queue_pair_.receives_granted()
                                                              : messages_ + kLaneBuffers;
        return ack;
    }

    bool is_due(const Ack& ack, const Ack& sent) const noexcept {
        if (!writer_.is_idle()) return ack != sent;
        const bool has_news =
            ack.messages != sent.messages || ack.lacks_receive != sent.lacks_receive;
        return (ack.wants_acks && !sent.wants_acks) || ack.wants_credit != sent.wants_credit ||
               (heard_.wants_acks && has_news) ||
               (heard_.wants_credit && ack.credits != sent.credits);
    }

    QueuePair& queue_pair_;
    FrameWriter& writer_;
    std::uint32_t messages_ = 0;
    std::optional<Ack> sent_;
    Ack heard_{};
};

}  // namespace dapple::soft::iwarp
