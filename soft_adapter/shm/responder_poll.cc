#include "soft_adapter/shm/responder.h"

// When the responder takes frames, and how many at a time. What each means is in responder.cc.
namespace dapple::soft::shm {

// The usual frames of a stream, `most` at most. Returns how many it took.
[[gnu::noinline]] std::uint32_t Responder::take_short_messages(std::uint32_t most,
                                                               std::uint32_t known) noexcept {
    RingReader in = channel_.in;  // in registers, which no payload can overwrite
    ReceiveQueue& receives = queue_pair_.receives();
    std::uint32_t frames = 0;
    std::uint32_t peers_receives = 0;
    for (; frames < most && in.has_firm_frame(); ++frames) {
        if (frames + RingReader::kPrefetchFrames < known) in.prefetch(RingReader::kPrefetchFrames);
        const Inbound frame = in.peek_short();
        const adapter::Receive* receive = simple_receive();
        if (receive == nullptr || !is_short_message(frame, 0, receive->length)) break;
        place_last(bytes_at(receive->segments[0].virtual_address), frame.payload, frame.length);
        receives.finish_oldest({adapter::Operation::receive, frame.length, 0, false});
        peers_receives = static_cast<std::uint32_t>(frame.address);
        in.pop_short();
    }
    channel_.in.pop_short(frames);
    if (frames != 0) requester_.learn_credit(peers_receives);
    return frames;
}

// The same for a lane that takes messages.
[[gnu::noinline]] std::uint32_t Responder::read_short_messages(std::uint32_t most,
                                                               std::uint32_t known) noexcept {
    RingReader in = channel_.in;
    adapter::LaneObserver& reader = *queue_pair_.message_reader();
    std::uint32_t frames = 0;
    for (; frames < most && in.has_firm_frame(); ++frames) {
        if (frames + RingReader::kPrefetchFrames < known) in.prefetch(RingReader::kPrefetchFrames);
        const Inbound frame = in.peek_short();
        if (!is_short_message(frame, 0)) break;
        reader.on_message({frame.payload, frame.length});
        in.pop_short();
    }
    channel_.in.pop_short(frames);
    return frames;
}

// `known` of the frames are known to be there.
bool Responder::take_frames(Haste haste, std::uint32_t most, std::uint32_t known) noexcept {
    RingReader& in = channel_.in;
    const std::uint64_t messages = queue_pair_.receives().finished();
    const bool is_lane = queue_pair_.message_reader() != nullptr;
    std::uint32_t frames = 0;
    Step last = Step::blocked;
    for (std::uint32_t i = 1; i < std::min(known, RingReader::kPrefetchFrames); ++i) in.prefetch(i);
    while (frames < most && in.claim_frame()) {
        const std::uint32_t ahead = known - std::min(known, frames);
        const auto take_run = [&] {
            return is_lane ? read_short_messages(most - frames, ahead)
                           : take_short_messages(most - frames, ahead);
        };
        if (const std::uint32_t run =
                in.has_firm_frame() && is_between_messages() ? take_run() : 0) {
            frames += run;
            last = Step::streamed;
            continue;
        }
        if (ahead > RingReader::kPrefetchFrames) in.prefetch(RingReader::kPrefetchFrames);
        last = take_any(in);
        if (last == Step::blocked) break;
        ++frames;
        if (last == Step::turn_ended && haste == Haste::paced) break;
    }
    if (frames != 0) note_taken(frames, last);
    in.unlock();

    is_in_batches_ = last == Step::streamed && (frames >= kFramesOfAStream || known != 0);
    if (is_in_batches_) pacer_.await_batch(unanswered_);
    expects_short_turn_ = last == Step::turn_ended && is_between_messages() &&
                          (is_lane || queue_pair_.receives().finished() != messages);
    if (expects_short_turn_) queue_pair_.offer_receives_from(*this);
    return frames != 0;
}

// A reader that keeps up with a stream takes each line from the writer just before it is written.
// So it waits for the end of a batch.
bool Responder::poll_stream() noexcept {
    const std::uint32_t known = channel_.in.frames_in_batches();
    if (known == 0 && pacer_.holds_off(false)) return false;
    pacer_.cancel();
    return take_frames(Haste::paced, known != 0 ? known : kFramesOfAStream, known);
}

}  // namespace dapple::soft::shm
