#pragma once

#include <list>
#include <vector>

#include "soft_adapter/iwarp/receiver.h"

namespace dapple::soft::iwarp {

// Stands between the parser and the receiver, for a send that comes before its receive. That send
// and the peer's later requests wait here, so that the responses behind them in the stream, and its
// end, still get through. A peer that heeds our credits never fills it. With any other, the stream
// itself waits beyond kMostBytes.
class Backlog final : public FrameSink {
public:
    explicit Backlog(Receiver& receiver) noexcept : receiver_(receiver) {}

    std::optional<Destination> admit(const Header& header) noexcept override;
    bool finish(const Header& header) noexcept override;

    bool empty() const noexcept { return frames_.empty(); }

    // Hands over what the receiver will now take.
    void replay() noexcept;

private:
    static constexpr std::size_t kMostBytes = 1 << 20;
    // In the smallest frames, a byte costs nearly twice itself.
    static_assert(kMostBytes >= 2 * Credits::kMostEagerBytes);

    struct Frame {
        Header header;
        std::vector<std::byte> payload;
    };

    // The parser is in the middle of a frame for:
    enum class Filling : std::uint8_t { nobody, receiver, backlog };

    static std::size_t cost_of(const Header& header) noexcept {
        return sizeof(Frame) + header.size;
    }
    std::optional<Destination> keep(const Header& header) noexcept;

    Receiver& receiver_;
    std::list<Frame> frames_;
    std::size_t bytes_ = 0;
    adapter::Segment room_{};
    Filling filling_ = Filling::nobody;
};

}  // namespace dapple::soft::iwarp
