#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "test/soak/endpoint.h"

// Checked traffic whose completions any thread of the process may take.
namespace dapple::soak {

inline constexpr unsigned kFlowThreads = 3;

// A thread that takes completions.
struct Taker {
    unsigned index;
    bool is_alone;  // at its EVD, and so sees every completion there
};

// Checks a completion and acts on it.
void dispatch(const DAT_EVENT& event, Taker taker);

// Work that completes in the order in which it was posted.
class Sequence {
public:
    void complete(std::uint32_t number, Taker taker);
    // Acquire pairs with the release in complete(): the taker has done with that work's memory.
    std::uint32_t completed() const { return completed_.load(std::memory_order_acquire); }

private:
    std::atomic<std::uint32_t> completed_ = 0;
    std::array<std::uint32_t, kFlowThreads> next_{};  // the least that each taker may still see
};

// What a cookie points to.
class Recipient {
public:
    virtual void on_completion(const DAT_EVENT& event, Taker taker) = 0;

protected:
    ~Recipient() = default;
    DAT_DTO_COOKIE cookie() { return {.as_ptr = this}; }
};

// One thread's requests on one endpoint.
class Requests {
public:
    // For the next request. Those of the burst before must have completed.
    DAT_DTO_COOKIE next_cookie(bool may_fail = false);
    bool have_completed() const { return sequence_.completed() == posted_; }

private:
    struct Request final : Recipient {
        using Recipient::cookie;
        void on_completion(const DAT_EVENT& event, Taker taker) override;

        Sequence* sequence = nullptr;
        std::uint32_t number = 0;
        bool may_fail = false;
        std::atomic<bool> is_posted = false;
    };

    std::array<Request, Endpoint::kDepth> requests_;
    Sequence sequence_;
    std::uint32_t posted_ = 0;
};

// The receives of an endpoint or of an SRQ. Whoever takes one's completion checks the message
// against the header that it begins with, and posts the receive again.
class Inbox {
public:
    static constexpr std::uint32_t kSlotBytes = 4096;

    struct Header {
        Sequence* messages;
        DAT_EP_HANDLE receiver;
        const std::byte* content;
        std::uint32_t number;
        std::uint32_t length;  // of the content, which follows
    };

    explicit Inbox(const Site& site);

    // One of the two is null.
    void open(DAT_EP_HANDLE ep, DAT_SRQ_HANDLE srq);
    // From now on receives may be flushed. Relaxed: a flush follows a call that follows this.
    void expect_flushes() { is_closing_.store(true, std::memory_order_relaxed); }
    // Acquire pairs with the takers' releases: they have done with this object.
    bool is_flushed() const { return flushed_.load(std::memory_order_acquire) == slots_.size(); }

private:
    struct Slot final : Recipient {
        void post();
        void on_completion(const DAT_EVENT& event, Taker taker) override;

        Inbox* inbox = nullptr;
        std::uint32_t offset = 0;
    };

    const Site& site_;
    std::array<Slot, 8> slots_;
    Buffer memory_;
    DAT_EP_HANDLE ep_ = DAT_HANDLE_NULL;
    DAT_SRQ_HANDLE srq_ = DAT_HANDLE_NULL;
    std::atomic<bool> is_closing_ = false;
    std::atomic<std::uint32_t> flushed_ = 0;
};

// A connection within the process, with traffic in one direction.
class Flow {
public:
    // Returns once the condition holds. A thread that takes completions does so meanwhile.
    using Await = std::function<void(const std::function<bool()>& condition)>;

    Flow(const Site& site, const Queues& sender, const Queues& receiver);

    // For its owner. Sends, writes and reads, all of which have been checked when it returns.
    void burst(Dice& dice, const Await& await);
    // For its owner. Frees a region while writes to it are under way, which may end the connection.
    void revoke_under_writes(Dice& dice, const Await& await);
    // For one other thread, at any time. Binds a window, writes through it, and frees it.
    void write_through_window(Dice& dice, const Await& await);

    // Frees the endpoints. The object must stay until it is quiet.
    void close();
    bool is_quiet() const { return !inbox_ || inbox_->is_flushed(); }

private:
    void send(Dice& dice, std::uint32_t slot);
    void write(const Buffer& from, Extent extent, DAT_RMR_TRIPLET memory, DAT_DTO_COOKIE cookie);

    const Site& site_;
    Buffer outbox_;
    Buffer local_;
    Buffer remote_;
    std::optional<Inbox> inbox_;  // unless the receiver has an SRQ
    std::optional<Endpoint> sender_;
    std::optional<Endpoint> receiver_;

    Requests requests_;
    Sequence messages_;
    std::uint32_t sent_ = 0;

    // The other thread's.
    Requests binds_;
    Requests window_writes_;
};

}  // namespace dapple::soak
