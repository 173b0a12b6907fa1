#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "base/reactor.h"

namespace dapple::soft::iwarp {

// Sees sockets out. Closing one with unread input would reset it, and throw away output that the
// program was told had been sent. So each is read dry until the peer closes too, or for a while.
class Closer : NonMovable {
public:
    Closer(Reactor& reactor, Clock::duration patience)
        : reactor_(reactor), patience_(patience), adoption_(reactor, [this] { adopt(); }) {}
    ~Closer();

    // Sends `last_words` first. A peer that has stopped reading would never see the end behind
    // them, so unless the close is graceful, it is reset after kLongestStall. Any thread may call
    // it.
    void close(Fd socket, std::vector<std::byte> last_words, bool graceful);

private:
    static constexpr std::chrono::seconds kLongestStall{1};

    struct Closing {
        Fd socket;
        std::vector<std::byte> unsent;
        bool graceful = false;
        bool said_all = false;
        int undelivered = 0;  // bytes, at the last look
        Deadline give_up;
        std::optional<Watch> watch;
        std::optional<Timer> timer;
    };

    // True once there is nothing left to wait for.
    static bool advance(Closing& closing) noexcept;

    static bool is_past_hope(Closing& closing) noexcept;

    void adopt();
    void watch(std::list<Closing>::iterator entry);

    Reactor& reactor_;
    Clock::duration patience_;
    std::list<Closing> closing_;  // under the control lock
    std::mutex mutex_;            // a leaf, for the next
    std::list<Closing> arrived_;
    DeferredWork adoption_;
};

}  // namespace dapple::soft::iwarp
