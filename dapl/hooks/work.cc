#include "dapl/hooks/work.h"

#include <algorithm>
#include <cstring>

namespace dapple::hooks {
namespace {

std::uint64_t bytes_of(const Call& call, Operation operation, DAT_COUNT most_segments) noexcept {
    if (operation == Operation::fetch_and_add || operation == Operation::cmp_and_swap) {
        return sizeof(DAT_UINT64);
    }
    if (operation == Operation::tag_inject) return call.get<DAT_SEG_LENGTH>("length");
    std::uint64_t bytes = 0;
    for (const auto& segment : segments_of(call, most_segments)) bytes += segment.segment_length;
    if (operation != Operation::rdma_read) return bytes;

    // A read takes as much as both ends hold, and a remote length of 0 means "enough".
    if (const auto* local = call.get<const DAT_RMR_TRIPLET*>("local"))
        bytes = local->segment_length;
    const auto* remote = call.get<const DAT_RMR_TRIPLET*>("remote");
    if (remote == nullptr || remote->segment_length == 0) return bytes;
    return std::min<std::uint64_t>(bytes, remote->segment_length);
}

}  // namespace

std::string_view name_of(Operation operation) noexcept {
    constexpr std::string_view kNames[] = {
        "send",         "receive",  "rdma_write", "rdma_read",  "fetch_and_add",
        "cmp_and_swap", "rmr_bind", "tag_send",   "tag_inject", "tag_receive"};
    return kNames[static_cast<std::size_t>(operation)];
}

std::optional<Operation> operation_of(CallId id) noexcept {
    switch (id) {
        case CallId::ep_post_send:
        case CallId::ep_post_send_with_invalidate:
        case CallId::ib_post_send_ud:
            return Operation::send;
        case CallId::ep_post_recv:
        case CallId::srq_post_recv:
            return Operation::receive;
        case CallId::ep_post_rdma_write:
        case CallId::ib_post_rdma_write_immed:
            return Operation::rdma_write;
        case CallId::ep_post_rdma_read:
        case CallId::ep_post_rdma_read_to_rmr:
            return Operation::rdma_read;
        case CallId::ib_post_fetch_and_add:
            return Operation::fetch_and_add;
        case CallId::ib_post_cmp_and_swap:
            return Operation::cmp_and_swap;
        case CallId::rmr_bind:
            return Operation::rmr_bind;
        case CallId::tag_send:
            return Operation::tag_send;
        case CallId::tag_inject:
            return Operation::tag_inject;
        case CallId::tag_recv:
        case CallId::tag_recv_claimed:
            return Operation::tag_receive;
        default:
            return std::nullopt;
    }
}

std::span<const DAT_LMR_TRIPLET> segments_of(const Call& call, DAT_COUNT most) noexcept {
    // The sync calls differ from the posts in the types of both.
    const auto* first = call.get<const DAT_LMR_TRIPLET*>("segments");
    auto count = call.get<DAT_VLEN>("num_segments");
    if (first == nullptr) {
        first = call.get<DAT_LMR_TRIPLET*>("segments");
        count = std::max(call.get<DAT_COUNT>("num_segments"), 0);
    }
    if (first == nullptr) return {};
    return {first, count > static_cast<DAT_VLEN>(std::max(most, 1)) ? 1 : count};
}

std::optional<Work> Work::of(const Call& call, DAT_COUNT most_segments) noexcept {
    const std::optional<Operation> operation = operation_of(call.id);
    if (!operation) return std::nullopt;
    const unsigned flags = call.get<DAT_COMPLETION_FLAGS>("flags");
    const bool is_suppressed = (flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0;
    return Work{.operation = *operation,
                .cookie = call.get<DAT_CONTEXT>("cookie").as_64,
                .bytes = bytes_of(call, *operation, most_segments),
                .suppressed = operation == Operation::tag_inject ||
                              (!is_receive(*operation) && is_suppressed)};
}

std::optional<Completion> Completion::of(const DAT_EVENT& event) noexcept {
    const unsigned number = event.event_number;
    if (number == DAT_RMR_BIND_COMPLETION_EVENT) {
        const auto& bind = event.event_data.rmr_completion_event_data;
        return Completion{bind.rmr_handle, bind.user_cookie.as_64, bind.status};
    }
    const bool is_tagged = number == DAPPLE_TAG_EVENT;
    if (number != DAT_DTO_COMPLETION_EVENT && number != DAT_IB_DTO_EVENT && !is_tagged) {
        return std::nullopt;
    }
    const auto& dto = event.event_data.dto_completion_event_data;
    constexpr unsigned kReceives[] = {DAT_DTO_RECEIVE,       DAT_DTO_RECEIVE_WITH_INVALIDATE,
                                      DAT_IB_DTO_RECV_IMMED, DAT_IB_DTO_RECV_MSG_IMMED,
                                      DAT_IB_DTO_RECV_UD,    DAT_IB_DTO_RECV_UD_IMMED};
    Completion completion{dto.ep_handle, dto.user_cookie.as_64, dto.status, dto.transfered_length,
                          std::ranges::count(kReceives, unsigned{dto.operation}) != 0};
    if (is_tagged) {
        std::memcpy(&completion.envelope.emplace(), event.event_extension_data,
                    sizeof(DAPPLE_TAG_EVENT_DATA));
    }
    return completion;
}

// From the back, where it nearly always is: many programs give all their posts one cookie.
void Outstanding::withdraw(const Work& work) noexcept {
    for (auto [first, entry] = by_cookie_.equal_range(work.cookie); entry != first;) {
        if ((--entry)->second.serial != work.serial) continue;
        by_cookie_.erase(entry);
        return;
    }
}

std::optional<Work> Outstanding::take(std::uint64_t cookie) noexcept {
    const auto oldest = by_cookie_.lower_bound(cookie);
    if (oldest == by_cookie_.end() || oldest->first != cookie) return std::nullopt;
    return by_cookie_.extract(oldest).mapped();
}

void Outstanding::move_all_to(std::vector<Work>& destination) {
    for (const auto& [cookie, work] : by_cookie_) destination.push_back(work);
    by_cookie_.clear();
}

}  // namespace dapple::hooks
