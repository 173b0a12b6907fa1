#pragma once

#include "soft_adapter/iwarp/frame_writer.h"
#include "soft_adapter/queue_pair.h"

// The RDMAP messages that stand for each kind of request.
namespace dapple::soft::iwarp {

// Queues them, and returns how many they are: none for a bind, and two with immediate data.
std::uint32_t add_request(FrameWriter& writer, Work& work) noexcept;

// A read of no bytes.
void add_empty_read(FrameWriter& writer) noexcept;

// The empty write or send by which an initiator says that it is ready.
void add_ready_signal(FrameWriter& writer, Opcode opcode) noexcept;

// Where a read asks for its response to be sent.
inline adapter::Segment sink_of(const Work& read) noexcept {
    return read.segments.empty() ? adapter::Segment{} : read.segments.front();
}

}  // namespace dapple::soft::iwarp
