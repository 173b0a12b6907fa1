#pragma once

#include <optional>

#include "test/soak/round.h"

namespace dapple::soak {

// The private data of a connection request. The answer repeats the seed.
struct Hello {
    std::uint64_t seed;
    Identity caller;
    Identity callee;
};

struct Dispatchers {
    DAT_EVD_HANDLE transfers;
    DAT_EVD_HANDLE connections;
};

// One end of a connection. It follows the script, and holds the library to this: all work ends
// exactly once and in order, nothing fails unless the script or a peer's death calls for it, and
// a send or write that succeeds reaches the peer, however the connection ends.
class Conversation {
public:
    enum class State : std::uint8_t { waiting, busy, over };

    // The number, which is never reused, is how its completions find it.
    static std::uint32_t addressee(const DAT_EVENT& completion);

    Conversation(const Site& site, Dispatchers evds, std::uint32_t number, const Hello& hello,
                 unsigned side, Counter* successes);
    Conversation(const Conversation&) = delete;
    ~Conversation();

    void connect(DAT_CONN_QUAL qualifier);
    void accept(DAT_CR_HANDLE request);

    void on_completion(const DAT_EVENT& event);
    void on_connection_event(const DAT_EVENT& event);
    // Call it once the EVDs have been emptied, that for transfers last.
    State advance();

    DAT_EP_HANDLE ep() const { return ep_; }
    bool is_orphaned() const { return site_.ledger.is_dead(peer_); }
    std::string describe() const;

private:
    // Of the current round.
    struct Queue {
        std::uint32_t posted = 0;
        std::uint32_t ended = 0;
        bool has_failed = false;

        std::uint32_t outstanding() const { return posted - ended; }
    };

    void begin_round(unsigned number);
    void post_receives();
    void post_requests();
    DAT_DTO_COOKIE cookie(bool receive, std::uint32_t index) const;
    void pass_suppressed(std::uint32_t end);
    void count_success(std::uint32_t request, const DAT_EVENT* event);
    void check_delivery(unsigned sender) const;
    void end_if_due();
    void disconnect(DAT_CLOSE_FLAGS flags);
    void audit();

    bool is_in_last_round() const { return round_->number() + 1 == script_.rounds; }
    bool is_round_complete() const;
    bool is_ender() const;
    bool anything_goes() const;
    bool may_be_flushed(bool receive) const;
    bool expects(DAT_EVENT_NUMBER ending) const;
    [[noreturn]] void fail(const std::string& what) const;

    const Site& site_;
    const Script script_;
    Hello hello_;
    std::uint32_t number_;
    unsigned side_;
    Identity peer_;
    bool is_ordered_;  // one EVD takes all its events
    Counter* successes_;
    DAT_SRQ_HANDLE srq_ = DAT_HANDLE_NULL;
    DAT_EP_HANDLE ep_ = DAT_HANDLE_NULL;

    std::optional<Round> round_;
    Queue requests_;
    Queue receives_;
    std::uint32_t receives_ahead_ = 0;
    std::uint32_t cut_ = 0;  // the requests to post before ending the connection

    bool established_ = false;
    bool revoked_ = false;
    bool disconnected_ = false;
    bool ep_freed_ = false;
    bool closed_ = false;
    bool warned_ = false;
    Clock::time_point start_ = Clock::now();
    Clock::time_point last_event_ = start_;
};

}  // namespace dapple::soak
