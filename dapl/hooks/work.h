#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/clock.h"
#include "dapl/hooks/call.h"

// What programs post, and the completions that end it.
namespace dapple::hooks {

enum class Operation : std::uint8_t {
    send,
    receive,
    rdma_write,
    rdma_read,
    fetch_and_add,
    cmp_and_swap,
    rmr_bind,
    tag_send,
    tag_inject,
    tag_receive,
};

constexpr bool is_receive(Operation operation) noexcept {
    return operation == Operation::receive || operation == Operation::tag_receive;
}

std::string_view name_of(Operation operation) noexcept;

// Empty unless the call is a post.
std::optional<Operation> operation_of(CallId id) noexcept;

// A call's local segments. A count beyond `most` may be wild, so then only the first is given.
std::span<const DAT_LMR_TRIPLET> segments_of(const Call& call, DAT_COUNT most) noexcept;

struct Work {
    // Empty unless the call is a post.
    static std::optional<Work> of(const Call& call, DAT_COUNT most_segments) noexcept;

    Operation operation;
    std::uint64_t cookie;
    std::uint64_t bytes;  // for a receive, its room
    bool suppressed;      // if so, it has no completion unless it fails
    std::uint64_t serial = 0;
    Deadline posted{};
};

struct Completion {
    // Empty unless the event is a completion.
    static std::optional<Completion> of(const DAT_EVENT& event) noexcept;

    DAT_HANDLE owner;  // an EP, or for a bind the RMR
    std::uint64_t cookie;
    DAT_DTO_COMPLETION_STATUS status;
    std::uint64_t bytes = 0;
    bool says_receive = false;  // OFA DAPL does not say, and leaves the field as it was
    std::optional<DAPPLE_TAG_EVENT_DATA> envelope = std::nullopt;  // if it is tagged
};

// Work whose completion the program has yet to take.
class Outstanding {
public:
    void add(const Work& work) { by_cookie_.emplace(work.cookie, work); }
    void withdraw(const Work& work) noexcept;

    // The oldest with that cookie.
    std::optional<Work> take(std::uint64_t cookie) noexcept;
    void move_all_to(std::vector<Work>& destination);

private:
    std::multimap<std::uint64_t, Work> by_cookie_;
};

}  // namespace dapple::hooks
