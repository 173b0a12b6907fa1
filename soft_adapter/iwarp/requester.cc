#include "soft_adapter/iwarp/requester.h"

#include "soft_adapter/iwarp/encoding.h"

namespace dapple::soft::iwarp {

Requester::Requester(QueuePair& queue_pair, FrameWriter& writer, const Terms& terms)
    : queue_pair_(queue_pair),
      requests_(queue_pair.requests()),
      writer_(writer),
      most_reads_(terms.reads_out),
      // Suppressed requests are asked about well before they fill the queue.
      most_unasked_(queue_pair.config().requests.depth / 4),
      proof_without_acks_(terms.takes_empty_reads ? Proof::reads : Proof::none),
      proof_(terms.offers_acks() ? Proof::acks_or_reads : proof_without_acks_),
      credits_(requests_),
      questions_(most_reads_) {
    // Where acks are offered, the first of them is the ready signal.
    if (!terms.initiator || !terms.ready.any() || terms.offers_acks()) return;
    if (terms.ready.read) {
        ask_by_read();
    } else {
        add_ready_signal(writer_, terms.ready.write ? Opcode::write : Opcode::send);
    }
}

void Requester::feed() noexcept {
    wants_credit_ = false;
    while (started_ < requests_.size() && writer_.queued() < FrameWriter::kRequestRoom &&
           !has_failed()) {
        if (start(requests_[started_])) continue;
        ask_about_all();
        break;
    }
    // Somebody may be about to wait for room in a full queue.
    if (asks_about_posted_ || requests_.credits().are_spent()) {
        ask_about_all();
        asks_about_posted_ = started_ < requests_.size();
    }
    if (asks_by_read() && wanted_ > asked_ && may_ask()) ask_by_read();
}

bool Requester::start(Work& work) noexcept {
    const bool answered = has_reply(work.operation);
    const bool registered = queue_pair_.engine().keys().are_live(work.segments);
    if (!registered || (answered && most_reads_ == 0)) [[unlikely]] {
        // It fails here, so it waits until it is the oldest.
        if (started_ != 0) return false;
        requests_.finish_oldest(registered ? DAT_DTO_ERR_LOCAL_EP : DAT_DTO_ERR_LOCAL_PROTECTION);
        return false;
    }
    if (must_wait(work)) return false;
    const bool signalled = !SendQueue::is_suppressed(work);
    const bool takes_receive_unacked = asks_by_read() && needs_receive(work.operation);
    if (takes_receive_unacked) {
        // It may wait at the peer, and must not keep us from hearing of the requests before it.
        if (wanted_ > asked_ && may_ask()) ask_by_read();
        // Its own read goes with it, or a peer that hangs up on receiving it would never answer.
        if (wanted_ > asked_ || (signalled && !may_ask())) return false;
    }

    work.end_mark = messages_ += add_request(writer_, work);
    ++started_;
    credits_.on_start(work);
    if (answered) {
        ++reads_;
        asked_ = messages_;
        questions_.push() = {messages_, false};
    } else if (signalled || messages_ - std::max(wanted_, confirmed_) > most_unasked_ ||
               (gets_acks() && credits_.is_half_spent())) {
        ask_about_all();
    }
    if (takes_receive_unacked && signalled) ask_by_read();
    // A bind sends nothing, and ends as soon as it is the oldest.
    if (work.operation == adapter::Operation::bind) confirm(confirmed_);
    return true;
}

bool Requester::must_wait(const Work& work) noexcept {
    if (has_reply(work.operation) && !may_ask()) return true;
    if ((work.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0 && reads_ != 0) return true;
    if (!may_get_acks() || credits_.allows(work)) [[likely]] {
        return false;
    }
    wants_credit_ = Credits::needs_credit(work);
    // A peer that gives no credits may have no other cause to speak, and so show what it is.
    if (proof_ == Proof::acks_or_reads && questions_.empty()) ask_by_read();
    return true;
}

[[gnu::noinline]] void Requester::ask_by_read() noexcept {
    add_empty_read(writer_);
    asked_ = ++messages_;
    questions_.push() = {messages_, true};
}

void Requester::on_written() noexcept {
    ++written_;
    if (proof_ == Proof::none) confirm(written_);
}

void Requester::on_other_frame() noexcept {
    if (proof_ == Proof::acks_or_reads) proof_ = proof_without_acks_;
}

bool Requester::on_ack(const Ack& ack) noexcept {
    proof_ = Proof::acks;
    acked_ = Ack::widen(ack.messages, acked_);
    if (acked_ > written_) return false;
    peer_lacks_receive_ = ack.lacks_receive;
    credits_.on_ack(ack);
    confirm(acked_);
    return true;
}

bool Requester::is_success_due() noexcept {
    return started_ != 0 && !peer_lacks_receive_ && oldest().end_mark <= written_;
}

void Requester::confirm(std::uint64_t message) noexcept {
    confirmed_ = std::max(confirmed_, message);
    while (started_ != 0 && !has_failed() && oldest().end_mark <= confirmed_ &&
           !has_reply(oldest().operation)) {
        finish_oldest(DAT_DTO_SUCCESS);
    }
}

void Requester::count_finish() noexcept {
    credits_.on_finish();
    --started_;
}

void Requester::finish_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept {
    count_finish();
    requests_.finish_oldest(status);
}

Requester::Answers Requester::on_response_begun() noexcept {
    if (has_failed() || questions_.empty() || questions_.front().message > written_) {
        return Answers::nothing;
    }
    confirm(questions_.front().message);
    return questions_.front().is_empty_read ? Answers::empty_read : Answers::oldest_request;
}

void Requester::on_response() noexcept {
    if (!questions_.front().is_empty_read) {
        --reads_;
        finish_oldest(DAT_DTO_SUCCESS);
    }
    questions_.pop();
    confirm(confirmed_);
}

// A Dapple's last ack has come by now, so the request that it refused is the oldest but for reads
// whose responses were cut off. Any other peer may have carried out some that come before it.
void Requester::on_terminate(Fault fault) noexcept {
    const bool refused_access = is_protection_fault(fault);
    if (has_failed() || !(refused_access || is_buffer_fault(fault))) return;
    if (is_ddp_fault(fault)) {
        while (started_ != 0 &&
               (has_reply(oldest().operation) || oldest().end_mark <= confirmed_)) {
            count_finish();
            requests_.drop_oldest(DAT_DTO_ERR_FLUSHED);
        }
    }
    if (started_ == 0) return;
    finish_oldest(refused_access ? DAT_DTO_ERR_REMOTE_ACCESS : DAT_DTO_ERR_REMOTE_RESPONDER);
}

}  // namespace dapple::soft::iwarp
