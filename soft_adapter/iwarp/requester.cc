#include "soft_adapter/iwarp/requester.h"

namespace dapple::soft::iwarp {
namespace {

using adapter::Operation;
using Role = Outgoing::Role;
using Source = Outgoing::Source;

bool is_solicited(const Work& work) noexcept {
    return (work.flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
}

}  // namespace

Requester::Requester(QueuePair& queue_pair, FrameWriter& writer, const Terms& terms) noexcept
    : queue_pair_(queue_pair),
      requests_(queue_pair.requests()),
      writer_(writer),
      most_reads_(terms.reads_out) {
    if (terms.initiator && terms.ready.any()) signal_ready(terms.ready);
}

void Requester::signal_ready(ReadySignals signal) noexcept {
    constexpr RemoteKey kAnyKey{1};  // an empty message needs none, but 0 is reserved
    if (signal.write) {
        writer_.add(Opcode::write, Role::signal, Source::control, 0).first.key = kAnyKey;
    } else if (signal.read) {
        ReadRequest{.sink_key = WireKey(kAnyKey), .source_key = WireKey(kAnyKey)}.encode(
            writer_.add(Opcode::read_request, Role::signal, Source::control, ReadRequest::kBytes)
                .control.data());
        ready_response_due_ = true;
    } else {
        writer_.add(Opcode::send, Role::signal, Source::control, 0);
    }
}

void Requester::feed() noexcept {
    while (started_ < requests_.size() && writer_.queued() < FrameWriter::kRequestRoom &&
           !failed_ && start(requests_[started_])) {
    }
}

bool Requester::start(Work& work) noexcept {
    const bool answered = has_reply(work.operation);
    const bool registered = queue_pair_.engine().keys().are_live(work.segments);
    // These three end here, so each waits until it is the oldest.
    if (!registered || work.operation == Operation::bind || (answered && most_reads_ == 0)) {
        if (started_ != 0) return false;
        if (work.operation == Operation::bind) {
            queue_pair_.finish_request();
            return true;
        }
        fail_oldest(registered ? DAT_DTO_ERR_LOCAL_EP : DAT_DTO_ERR_LOCAL_PROTECTION);
        return false;
    }
    if (answered && reads_ + (ready_response_due_ ? 1 : 0) >= most_reads_) return false;
    if ((work.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0 && reads_ != 0) return false;

    if (work.operation == Operation::send || work.operation == Operation::send_invalidate) {
        add_send(work);
    } else if (!answered) {
        add_write(work);
    } else if (work.operation == Operation::read) {
        add_read(work);
    } else {
        add_atomic(work);
    }
    reads_ += answered ? 1 : 0;
    ++started_;
    return true;
}

void Requester::add_send(const Work& work) noexcept {
    const bool invalidates = work.operation == Operation::send_invalidate;
    const Opcode plain = invalidates ? Opcode::send_invalidate : Opcode::send;
    const Opcode solicited =
        invalidates ? Opcode::send_solicited_invalidate : Opcode::send_solicited;
    Outgoing& message = writer_.add(is_solicited(work) ? solicited : plain, Role::end_of_request,
                                    Source::segments, work.length);
    message.segments = work.segments;
    if (invalidates) message.first.key = work.remote_key;
}

void Requester::add_write(const Work& work) noexcept {
    const bool with_immediate = work.operation == Operation::write_immediate;
    Outgoing& message =
        writer_.add(Opcode::write, with_immediate ? Role::part_of_request : Role::end_of_request,
                    Source::segments, work.length);
    message.segments = work.segments;
    message.first.key = work.remote_key;
    message.first.offset = work.remote_address;
    if (!with_immediate) return;

    const Opcode opcode = is_solicited(work) ? Opcode::immediate_solicited : Opcode::immediate;
    put(writer_.add(opcode, Role::end_of_request, Source::control, kImmediateBytes).control.data(),
        Be32(work.immediate), Be32(0));
}

void Requester::add_read(const Work& work) noexcept {
    const adapter::Segment sink = sink_of(work);
    const ReadRequest request{WireKey(RemoteKey{sink.lmr_context}), Be64(sink.virtual_address),
                              Be32(work.length), WireKey(work.remote_key),
                              Be64(work.remote_address)};
    request.encode(
        writer_
            .add(Opcode::read_request, Role::end_of_request, Source::control, ReadRequest::kBytes)
            .control.data());
}

// The request's ID is its sequence number, which `begin_mark` keeps for the response.
void Requester::add_atomic(Work& work) noexcept {
    Outgoing& message = writer_.add(Opcode::atomic_request, Role::end_of_request, Source::control,
                                    AtomicRequest::kBytes);
    work.begin_mark = message.first.sequence;
    const bool adds = work.operation == Operation::fetch_add;
    const AtomicRequest request{
        .operation = Be32(adds ? AtomicRequest::kFetchAdd : AtomicRequest::kCompareSwap),
        .id = Be32(message.first.sequence),
        .key = WireKey(work.remote_key),
        .address = Be64(work.remote_address),
        .operand = Be64(adds ? work.add_or_compare : work.swap),
        .operand_mask = Be64(adds ? 0 : UINT64_MAX),
        .compare = Be64(adds ? 0 : work.add_or_compare),
        .compare_mask = Be64(UINT64_MAX)};
    request.encode(message.control.data());
}

void Requester::on_written() noexcept {
    ++written_;
    finish_what_is_done();
}

// Afterwards the oldest request, if it is written, awaits a response.
void Requester::finish_what_is_done() noexcept {
    for (; written_ != 0 && !has_reply(requests_.front().operation); --written_, --started_) {
        queue_pair_.finish_request();
    }
}

Work* Requester::awaiting_response() noexcept {
    return written_ != 0 && !failed_ ? &requests_.front() : nullptr;
}

void Requester::on_response() noexcept {
    queue_pair_.finish_request();
    --reads_;
    --written_;
    --started_;
    finish_what_is_done();
}

void Requester::fail_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept {
    failed_ = true;
    queue_pair_.finish_request(status);
}

}  // namespace dapple::soft::iwarp
