#include "soft_adapter/iwarp/backlog.h"

#include "adapter/payload.h"

namespace dapple::soft::iwarp {
namespace {

bool may_overtake(const Header& header) noexcept {
    return is_response(header.opcode) || header.opcode == Opcode::terminate || Ack::decode(header);
}

}  // namespace

std::optional<Destination> Backlog::admit(const Header& header) noexcept {
    if (!frames_.empty() && !may_overtake(header)) return keep(header);
    const auto destination = receiver_.admit(header);
    if (destination) filling_ = Filling::receiver;
    return receiver_.is_starved() ? keep(header) : destination;
}

[[gnu::noinline]] std::optional<Destination> Backlog::keep(const Header& header) noexcept try {
    if (bytes_ + cost_of(header) > kMostBytes) return std::nullopt;
    frames_.push_back({header, std::vector<std::byte>(header.size)});
    bytes_ += cost_of(header);
    filling_ = Filling::backlog;
    room_ = {reinterpret_cast<std::uint64_t>(frames_.back().payload.data()), header.size};
    return Destination{{&room_, 1}, 0};
} catch (const std::bad_alloc&) {
    return std::nullopt;  // the stream waits instead
}

bool Backlog::finish(const Header& header) noexcept {
    if (std::exchange(filling_, Filling::nobody) == Filling::receiver &&
        !receiver_.finish(header)) {
        return false;
    }
    if (!frames_.empty()) replay();
    return !receiver_.fault();
}

[[gnu::noinline]] void Backlog::replay() noexcept {
    // The receiver takes one frame at a time. This runs again when the current one is whole.
    if (filling_ == Filling::receiver) return;
    while (frames_.size() > (filling_ == Filling::backlog ? 1 : 0) && !receiver_.fault()) {
        const Frame& frame = frames_.front();
        const auto destination = receiver_.admit(frame.header);
        if (!destination) return;
        scatter(destination->segments, destination->offset, frame.payload.data(),
                frame.header.size);
        receiver_.finish(frame.header);
        bytes_ -= cost_of(frame.header);
        frames_.pop_front();
    }
}

}  // namespace dapple::soft::iwarp
