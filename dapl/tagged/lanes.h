#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "adapter/diagnosis.h"
#include "adapter/lanes.h"
#include "base/reactor.h"

namespace dapple::tagged {

// An EP's two lanes, as those who post on them see them. The domain's lock guards this.
//
// A lane's news may come in the middle of any post, so whoever gets it only notes that there is
// work. All posts are made in a turn, which ends when there is none left.
class Lanes : NonMovable {
public:
    // Messages that may be crossing the bulk lane at once, each way.
    static constexpr std::uint32_t kBulkDepth = 32;

    class Worker {
    public:
        virtual void post_what_is_due() noexcept = 0;

    protected:
        ~Worker() = default;
    };

    class Turn : dapple::NonMovable {
    public:
        explicit Turn(Lanes& lanes) noexcept : lanes_(lanes) { lanes.is_in_turn_ = true; }
        ~Turn() {
            while (lanes_.is_running_ && std::exchange(lanes_.has_work_, false)) {
                lanes_.worker_.post_what_is_due();
            }
            lanes_.is_in_turn_ = false;
        }

    private:
        Lanes& lanes_;
    };

    // `review` is raised when the connection should look at this.
    Lanes(Worker& worker, DeferredWork& review) noexcept : worker_(worker), review_(review) {}

    // Whether work may be posted.
    bool is_running() const noexcept { return is_running_; }
    void start() noexcept { is_running_ = !fault_; }
    void stop() noexcept { is_running_ = false; }

    void note_work() noexcept {
        if (!std::exchange(has_work_, true) && !is_in_turn_ && is_running_) {
            messages->ask_for_turn();
        }
    }
    void take_turn() noexcept {
        if (!is_in_turn_) const Turn turn(*this);
    }

    // Has the connection broken.
    [[gnu::cold]] void fail(adapter::Cause cause) noexcept {
        if (!fault_) fault_ = cause;
        stop();
        ask_for_review();
    }
    std::optional<adapter::Cause> fault() const noexcept { return fault_; }
    void ask_for_review() noexcept { review_.raise(); }

    std::unique_ptr<adapter::Lane> messages;
    std::unique_ptr<adapter::Lane> bulk;

private:
    bool is_running_ = false;
    bool is_in_turn_ = false;
    bool has_work_ = false;
    std::optional<adapter::Cause> fault_;
    Worker& worker_;
    DeferredWork& review_;
};

}  // namespace dapple::tagged
