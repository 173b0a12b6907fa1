#include "soft_adapter/iwarp/receiver.h"

#include "adapter/payload.h"
#include "soft_adapter/iwarp/encoding.h"

namespace dapple::soft::iwarp {
namespace {

using adapter::Operation;

bool invalidates(Opcode opcode) noexcept {
    return opcode == Opcode::send_invalidate || opcode == Opcode::send_solicited_invalidate;
}

// RFC 7306's masks let one word hold several fields.
std::uint64_t outcome_of(const AtomicRequest& request, std::uint64_t old) noexcept {
    const std::uint64_t operand = request.operand.host();
    const std::uint64_t mask = request.operand_mask.host();
    if (request.operation.host() == AtomicRequest::kFetchAdd) {
        return ((old & ~mask) + (operand & ~mask)) ^ ((old ^ operand) & mask);
    }
    const bool matches = ((old ^ request.compare.host()) & request.compare_mask.host()) == 0;
    return matches ? (old & ~mask) | (operand & mask) : old;
}

std::uint64_t perform(const AtomicRequest& request) noexcept {
    const std::uint64_t address = request.address.host();
    for (std::uint64_t old = fetch_add_at(address, 0);;) {
        const std::uint64_t found = compare_swap_at(address, old, outcome_of(request, old));
        if (found == old) return old;
        old = found;
    }
}

// DDP finds these before RDMAP does, when the frame is tagged.
Fault as_tagged(Fault fault) noexcept {
    switch (fault) {
        case Fault::invalid_key:
            return Fault::tagged_invalid_key;
        case Fault::out_of_bounds:
            return Fault::tagged_out_of_bounds;
        case Fault::key_not_for_stream:
            return Fault::tagged_key_not_for_stream;
        default:
            return fault;
    }
}

}  // namespace

Receiver::Receiver(ConnectedQueuePair& queue_pair, Requester& requester, Acknowledger& acknowledger,
                   FrameWriter& writer, const Terms& terms)
    : queue_pair_(queue_pair),
      keys_(queue_pair.engine().keys()),
      requester_(requester),
      acknowledger_(acknowledger),
      writer_(writer),
      lane_message_(queue_pair.message_reader() != nullptr
                        ? std::make_unique_for_overwrite<std::byte[]>(kLaneBufferBytes)
                        : nullptr),
      ready_send_due_(!terms.initiator && terms.ready.send) {}

[[gnu::cold]] std::nullopt_t Receiver::refuse(Fault fault) noexcept {
    fault_ = fault;
    return std::nullopt;
}

Receiver::Admission Receiver::into(adapter::Segments segments, std::uint32_t offset) noexcept {
    placing_ = segments;
    return Destination{segments, offset};
}

void Receiver::recheck_destination() noexcept {
    if (!keys_.are_live(placing_)) refuse(Fault::tagged_invalid_key);
}

std::optional<Fault> Receiver::check_access(RemoteKey key, std::uint64_t address,
                                            std::uint64_t bytes, Access access) const noexcept {
    if (keys_.permits(key, address, bytes, access, queue_pair_.origin())) return std::nullopt;
    if (!keys_.is_live(key)) return Fault::invalid_key;
    if (!keys_.admits(key, queue_pair_.origin())) return Fault::key_not_for_stream;
    return keys_.covers(key, address, bytes) ? Fault::access_denied : Fault::out_of_bounds;
}

std::optional<Ack> Receiver::as_ack(const Header& header) const noexcept {
    return requester_.may_get_acks() ? Ack::decode(header) : std::nullopt;
}

Receiver::Admission Receiver::admit(const Header& header) noexcept {
    starved_ = false;
    // It counts as heard only when it is whole, so that our own first ack leads what we send.
    if (as_ack(header)) return into({}, 0);
    has_heard_ = true;
    requester_.on_other_frame();
    if (!is_tagged(header.opcode) && header.sequence != sequences_[queue_of(header.opcode)] + 1) {
        return refuse(Fault::invalid_sequence);
    }
    switch (header.opcode) {
        case Opcode::write:
            return admit_write(header);
        case Opcode::read_response:
            return admit_read_response(header);
        case Opcode::read_request:
            return admit_control(header, ReadRequest::kBytes, ReadRequest::kBytes);
        case Opcode::atomic_request:
            return admit_control(header, AtomicRequest::kBytes, AtomicRequest::kBytes);
        case Opcode::atomic_response:
            return admit_control(header, kAtomicResponseBytes, kAtomicResponseBytes);
        case Opcode::terminate:
            return admit_control(header, kTerminateBytes, kMostControlBytes);
        case Opcode::immediate:
        case Opcode::immediate_solicited:
            if (send_bytes_ != 0) return refuse(Fault::unexpected_opcode);
            if (!has_receive()) return std::nullopt;
            return admit_control(header, kImmediateBytes, kImmediateBytes);
        default:
            return admit_send(header);
    }
}

Receiver::Admission Receiver::admit_write(const Header& header) noexcept {
    const auto fault =
        check_access(header.key, header.offset, header.size, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
    if (fault) return refuse(as_tagged(*fault));
    target_ = {header.offset, header.size, adapter::value_of(header.key)};
    return into({&target_, 1}, 0);
}

// A response may land only where its read asked, and in order.
[[gnu::noinline]] Receiver::Admission Receiver::admit_read_response(const Header& header) noexcept {
    const Requester::Answers answers = requester_.on_response_begun();
    if (answers == Requester::Answers::empty_read) {
        return header.size == 0 ? into({}, 0) : refuse(Fault::tagged_out_of_bounds);
    }
    if (answers == Requester::Answers::nothing ||
        requester_.oldest().operation != Operation::read) {
        return refuse(Fault::unexpected_opcode);
    }
    const Work& read = requester_.oldest();
    const adapter::Segment sink = sink_of(read);
    const std::uint32_t missing = read.length - read_bytes_;
    if (header.size != 0 && header.key != RemoteKey{sink.lmr_context}) {
        return refuse(Fault::tagged_invalid_key);
    }
    if (header.size > missing || (header.last && header.size != missing) ||
        (header.size != 0 && header.offset != sink.virtual_address + read_bytes_)) {
        return refuse(Fault::tagged_out_of_bounds);
    }
    if (!keys_.are_live(read.segments)) {
        requester_.finish_oldest(DAT_DTO_ERR_LOCAL_PROTECTION);
        return refuse(Fault::local_catastrophe);
    }
    return into(read.segments, read_bytes_);
}

bool Receiver::has_receive() noexcept {
    starved_ = queue_pair_.next_receive() == nullptr;
    return !starved_;
}

Receiver::Admission Receiver::admit_send(const Header& header) noexcept {
    if (header.offset != send_bytes_) return refuse(Fault::invalid_offset);
    if (std::exchange(ready_send_due_, false) && header.size == 0 && header.last) {
        swallowing_ = true;
        return into({}, 0);
    }
    if (lane_message_) return admit_lane_message(header);
    if (!has_receive()) return std::nullopt;
    const adapter::Receive& receive = *queue_pair_.next_receive();
    const auto status = queue_pair_.fitness(receive, header.offset + header.size);
    if (status != DAT_DTO_SUCCESS) {
        queue_pair_.receives().fail_oldest(status);
        return refuse(status == DAT_DTO_ERR_LOCAL_LENGTH ? Fault::message_too_long
                                                         : Fault::local_catastrophe);
    }
    if (header.last && invalidates(header.opcode)) {
        using enum ConnectedQueuePair::Invalidation;
        const auto outcome = queue_pair_.invalidate(header.key);
        if (outcome == refused) return refuse(Fault::cannot_invalidate);
        starved_ = outcome == pending;
        if (starved_) return std::nullopt;
    }
    return into(receive.segments, send_bytes_);
}

Receiver::Admission Receiver::admit_lane_message(const Header& header) noexcept {
    if (header.offset + header.size > kLaneBufferBytes) return refuse(Fault::message_too_long);
    target_ = {reinterpret_cast<std::uint64_t>(lane_message_.get()), kLaneBufferBytes};
    return Destination{{&target_, 1}, send_bytes_};
}

[[gnu::noinline]] Receiver::Admission Receiver::admit_control(const Header& header,
                                                              std::uint32_t least,
                                                              std::uint32_t most) noexcept {
    if (header.offset != 0) return refuse(Fault::invalid_offset);
    if (header.size > most) return refuse(Fault::message_too_long);
    if (header.size < least || !header.last) return refuse(Fault::stream_catastrophe);
    if (queue_of(header.opcode) == request_queue && responses_owed_ >= kReadsIn) {
        return refuse(Fault::no_buffer);
    }
    target_ = {reinterpret_cast<std::uint64_t>(control_.data()), header.size};
    return Destination{{&target_, 1}, 0};
}

bool Receiver::finish(const Header& header) noexcept {
    placing_ = {};
    if (header.last && !is_tagged(header.opcode)) ++sequences_[queue_of(header.opcode)];
    if (std::exchange(swallowing_, false)) return true;
    if (const auto ack = as_ack(header)) {
        finish_ack(*ack);
        return !fault_;
    }

    switch (header.opcode) {
        case Opcode::write:
            write_bytes_ += header.size;
            if (header.last) last_write_length_ = std::exchange(write_bytes_, 0);
            break;
        case Opcode::read_response:
            read_bytes_ = header.last ? 0 : read_bytes_ + header.size;
            if (header.last) requester_.on_response();
            break;
        case Opcode::read_request:
            finish_read_request();
            break;
        case Opcode::atomic_request:
            finish_atomic_request();
            break;
        case Opcode::atomic_response:
            finish_atomic_response();
            break;
        case Opcode::terminate:
            finish_terminate();
            break;
        case Opcode::immediate:
        case Opcode::immediate_solicited: {
            Be32 data;
            get(control_.data(), data);
            queue_pair_.receives().finish_oldest({Operation::receive_write_immediate,
                                                  std::exchange(last_write_length_, 0), data.host(),
                                                  header.opcode == Opcode::immediate_solicited});
            break;
        }
        default:
            finish_send(header);
    }
    if (fault_ || terminated_) return false;
    if (header.last && !is_response(header.opcode)) acknowledger_.count_message();
    return true;
}

void Receiver::finish_ack(const Ack& ack) noexcept {
    has_heard_ = true;
    acknowledger_.on_ack(ack);
    if (!requester_.on_ack(ack)) refuse(Fault::stream_catastrophe);
}

void Receiver::finish_send(const Header& header) noexcept {
    send_bytes_ += header.size;
    if (!header.last) return;
    if (lane_message_) {
        return queue_pair_.message_reader()->on_message(
            {lane_message_.get(), std::exchange(send_bytes_, 0)});
    }
    Arrival arrival{Operation::receive, std::exchange(send_bytes_, 0), 0,
                    header.opcode == Opcode::send_solicited ||
                        header.opcode == Opcode::send_solicited_invalidate};
    if (invalidates(header.opcode)) {
        arrival.operation = Operation::receive_invalidate;
        arrival.detail = adapter::value_of(header.key);
    }
    queue_pair_.receives().finish_oldest(arrival);
}

[[gnu::noinline]] void Receiver::finish_read_request() noexcept {
    ReadRequest request{};
    request.decode(control_.data());
    const adapter::Segment source{request.source_address.host(), request.length.host(),
                                  adapter::value_of(request.source_key.host())};
    fault_ = check_access(request.source_key.host(), source.virtual_address, source.segment_length,
                          DAT_MEM_PRIV_REMOTE_READ_FLAG);
    if (fault_) return;

    Outgoing& response = writer_.add(Opcode::read_response, Outgoing::Role::response,
                                     Outgoing::Source::exposed, source.segment_length);
    response.exposed = source;
    response.first.key = request.sink_key.host();
    response.first.offset = request.sink_address.host();
    ++responses_owed_;
}

[[gnu::noinline]] void Receiver::finish_atomic_request() noexcept {
    AtomicRequest request{};
    request.decode(control_.data());
    const std::uint32_t operation = request.operation.host();
    if (operation != AtomicRequest::kFetchAdd && operation != AtomicRequest::kCompareSwap) {
        fault_ = Fault::unexpected_opcode;
    } else if (request.address.host() % sizeof(std::uint64_t) != 0) {
        fault_ = Fault::stream_catastrophe;
    } else {
        fault_ = check_access(request.key.host(), request.address.host(), sizeof(std::uint64_t),
                              DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
    }
    if (fault_) return;

    Outgoing& response = writer_.add(Opcode::atomic_response, Outgoing::Role::response,
                                     Outgoing::Source::control, kAtomicResponseBytes);
    put(response.control.data(), request.id, Be64(perform(request)));
    ++responses_owed_;
}

[[gnu::noinline]] void Receiver::finish_atomic_response() noexcept {
    Be32 id;
    Be64 value;
    get(control_.data(), id, value);
    const bool is_due = requester_.on_response_begun() == Requester::Answers::oldest_request;
    const Work* atomic = is_due ? &requester_.oldest() : nullptr;
    if (atomic == nullptr || atomic->operation == Operation::read ||
        atomic->begin_mark != id.host()) {
        refuse(Fault::unexpected_opcode);
    } else if (!keys_.are_live(atomic->segments)) {
        requester_.finish_oldest(DAT_DTO_ERR_LOCAL_PROTECTION);
        refuse(Fault::local_catastrophe);
    } else {
        const std::uint64_t old = value.host();
        scatter(atomic->segments, 0, reinterpret_cast<const std::byte*>(&old), sizeof old);
        requester_.on_response();
    }
}

[[gnu::noinline]] void Receiver::finish_terminate() noexcept {
    Be16 reason;
    get(control_.data(), reason);
    terminated_ = true;
    peers_reason_ = static_cast<Fault>(reason.host());
    requester_.on_terminate(peers_reason_);
}

}  // namespace dapple::soft::iwarp
