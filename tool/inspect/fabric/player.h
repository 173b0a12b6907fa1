#pragma once

#include <dat2/dat_ib_extensions.h>
#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "tool/bench/buffer.h"
#include "tool/bench/control.h"
#include "tool/bench/ia.h"

namespace dapple::inspect {

// The exercise cannot be done with these IAs, which is no fault.
struct NotOffered : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// One of the two processes of an exercise. No call waits for more than a few seconds, except for
// the other process. Failures throw, and the other's come as if they were this one's.
class Player : NonMovable {
public:
    static constexpr std::uint32_t kMostBytes = 256 * 1024;

    // What each tells the other when they meet.
    struct Note {
        enum class Kind : std::uint32_t { ready, not_offered, failure };

        Kind kind = Kind::ready;
        sockaddr_in6 address{};
        DAT_CONN_QUAL qualifier = 0;
        DAT_RMR_TRIPLET memory{};
        std::array<char, 256> text{};
    };

    Player(const std::string& ia_name, const bench::Control& control, bool leads);

    // Tells the other process why this one is leaving.
    static void resign(const bench::Control& control, const std::exception& error) noexcept;

    bool leads() const noexcept { return leads_; }
    const bench::Ia& ia() const noexcept { return ia_; }
    bool offers(const char* attribute) const { return ia_.named_attribute(attribute) == "TRUE"; }

    // Returns once the other has called it too.
    Note meet(const Note& own) const;
    void meet() const { meet({}); }

    // The leader's request, which the follower gets with its private data checked.
    DAT_CR_HANDLE request(DAT_EP_HANDLE endpoint, int event);
    // Returns the event that says so, with the leader's private data checked.
    DAT_EVENT connect(DAT_EP_HANDLE endpoint, bool datagram = false);
    void disconnect(DAT_EP_HANDLE endpoint) const;

    DAT_EVENT await(DAT_EVD_HANDLE evd, int number) const;
    // The next completion, which must be a success.
    DAT_EVENT await_completion() const;

    std::span<std::byte> bytes(std::uint32_t size) const { return buffer_.bytes().first(size); }
    DAT_LMR_TRIPLET local(std::uint32_t size) const;
    DAT_RMR_TRIPLET remote(std::uint32_t size) const;
    DAT_LMR_HANDLE lmr() const noexcept { return region_.handle; }

    DAT_EVD_HANDLE completions() const noexcept { return completions_; }
    DAT_EVD_HANDLE connections() const noexcept { return connections_; }

    // For an accept or a reject.
    static std::array<std::byte, 48> answer_data();
    static void verify_answer(const DAT_EVENT& event);

private:
    Note hear() const;

    const bench::Control& control_;
    const bool leads_;
    const bench::Buffer buffer_{kMostBytes};  // which outlives the IA
    const bench::Ia ia_;
    const bench::Region region_;
    DAT_EVD_HANDLE completions_;
    DAT_EVD_HANDLE connections_;
};

}  // namespace dapple::inspect
