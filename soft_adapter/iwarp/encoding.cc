#include "soft_adapter/iwarp/encoding.h"

namespace dapple::soft::iwarp {
namespace {

using adapter::Operation;
using Role = Outgoing::Role;
using Source = Outgoing::Source;

constexpr RemoteKey kAnyKey{1};  // an empty message needs none, but 0 is reserved

bool is_solicited(const Work& work) noexcept {
    return (work.flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
}

void add_send(FrameWriter& writer, const Work& work) noexcept {
    const bool invalidates = work.operation == Operation::send_invalidate;
    const Opcode plain = invalidates ? Opcode::send_invalidate : Opcode::send;
    const Opcode solicited =
        invalidates ? Opcode::send_solicited_invalidate : Opcode::send_solicited;
    Outgoing& message = writer.add(is_solicited(work) ? solicited : plain, Role::request,
                                   Source::segments, work.length);
    message.request = &work;
    if (invalidates) message.first.key = work.remote_key;
}

void add_write(FrameWriter& writer, const Work& work) noexcept {
    Outgoing& message = writer.add(Opcode::write, Role::request, Source::segments, work.length);
    message.request = &work;
    message.first.key = work.remote_key;
    // An empty write's address means nothing, and must not make it look like an Ack.
    message.first.offset = work.length != 0 ? work.remote_address : 0;
}

void add_immediate(FrameWriter& writer, const Work& work) noexcept {
    const Opcode opcode = is_solicited(work) ? Opcode::immediate_solicited : Opcode::immediate;
    put(writer.add(opcode, Role::request, Source::control, kImmediateBytes).control.data(),
        Be32(work.immediate), Be32(0));
}

void add_read(FrameWriter& writer, const ReadRequest& request) noexcept {
    request.encode(
        writer.add(Opcode::read_request, Role::request, Source::control, ReadRequest::kBytes)
            .control.data());
}

// The request's ID is its sequence number, which `begin_mark` keeps for the response.
void add_atomic(FrameWriter& writer, Work& work) noexcept {
    Outgoing& message =
        writer.add(Opcode::atomic_request, Role::request, Source::control, AtomicRequest::kBytes);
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

}  // namespace

std::uint32_t add_request(FrameWriter& writer, Work& work) noexcept {
    switch (work.operation) {
        case Operation::send:
        case Operation::send_invalidate:
            add_send(writer, work);
            return 1;
        case Operation::write:
            add_write(writer, work);
            return 1;
        case Operation::write_immediate:
            add_write(writer, work);
            add_immediate(writer, work);
            return 2;
        case Operation::read: {
            const adapter::Segment sink = sink_of(work);
            add_read(writer,
                     {WireKey(RemoteKey{sink.lmr_context}), Be64(sink.virtual_address),
                      Be32(work.length), WireKey(work.remote_key), Be64(work.remote_address)});
            return 1;
        }
        case Operation::fetch_add:
        case Operation::compare_swap:
            add_atomic(writer, work);
            return 1;
        default:
            return 0;
    }
}

void add_empty_read(FrameWriter& writer) noexcept {
    add_read(writer, {.sink_key = WireKey(kAnyKey), .source_key = WireKey(kAnyKey)});
}

void add_ready_signal(FrameWriter& writer, Opcode opcode) noexcept {
    Outgoing& message = writer.add(opcode, Role::signal, Source::control, 0);
    if (is_tagged(opcode)) message.first.key = kAnyKey;
}

}  // namespace dapple::soft::iwarp
