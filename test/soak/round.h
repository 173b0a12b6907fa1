#pragma once

#include <optional>
#include <string>
#include <vector>

#include "test/soak/buffer.h"

namespace dapple::soak {

// One side of one round: its memory, how each operation is posted, and what a success must show.
class Round {
public:
    Round(const Site& site, const Script& script, unsigned number, unsigned side);
    Round(const Round&) = delete;
    // Frees the memory, and fails if a byte has landed where none should.
    ~Round();

    unsigned number() const { return number_; }
    std::uint32_t requests() const { return ours_.steps.size(); }
    std::uint32_t receives() const { return receives_.size(); }
    // The requests up to our invitation. The others need the peer's.
    std::uint32_t opening_requests() const { return exposure_ == Exposure::region ? 1 : 2; }
    bool is_invited() const { return invitation_.has_value(); }
    bool is_suppressed(std::uint32_t request) const {
        return (ours_.steps[request].flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0;
    }

    void post_request(std::uint32_t index, DAT_EP_HANDLE ep, DAT_DTO_COOKIE cookie);
    void post_receive(std::uint32_t index, DAT_EP_HANDLE ep, DAT_SRQ_HANDLE srq,
                      DAT_DTO_COOKIE cookie);

    // These follow a success. A suppressed request has no event.
    void check_request(std::uint32_t index, const DAT_EVENT* event);
    void check_receive(std::uint32_t index, const DAT_EVENT& event);

    // Takes our memory from the peer, and wipes it.
    void revoke();
    // Once the connection has ended: the first of the peer's sends and writes that never came.
    Position first_missing();

    [[noreturn]] void fail(const std::string& what) const;

private:
    struct Invitation {
        DAT_VADDR address;
        DAT_RMR_CONTEXT key;
        std::uint32_t round;
    };

    struct Receive {
        std::uint32_t step;  // of the peer's turn
        Extents extents;
        bool checked = false;
    };

    Extents allot(Dice& dice, std::uint32_t length, unsigned most_segments);
    void check_event(const DAT_EVENT& event, int number, int operation, std::uint32_t length) const;
    void check_bytes(const Buffer& buffer, const Extents& extents, const void* wanted,
                     std::uint32_t length, const char* what, std::uint32_t step) const;
    void check_writes_up_to(std::uint32_t step);
    void free_window();
    void shut_out_peer();

    const Site& site_;
    std::uint64_t seed_;
    unsigned number_;
    unsigned side_;
    Exposure exposure_;
    Turn ours_;
    Turn theirs_;

    std::uint32_t local_bytes_ = 1;
    std::vector<Extents> sources_;  // or sinks, one for each request
    std::vector<Receive> receives_;
    std::optional<Buffer> local_;
    Buffer exposed_;
    DAT_RMR_HANDLE window_ = DAT_HANDLE_NULL;
    DAT_RMR_CONTEXT exposed_key_;

    std::optional<Invitation> invitation_;
    std::uint32_t requests_checked_ = 0;
    std::uint32_t writes_checked_ = 0;  // as a step of the peer's turn
    std::uint32_t first_unplaced_ = 0;  // likewise, once the peer is shut out
    bool revoked_ = false;
};

}  // namespace dapple::soak
