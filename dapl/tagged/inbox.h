#pragma once

#include <dapple/tagged.h>

#include <cstdint>

#include "adapter/payload.h"
#include "dapl/tagged/outbox.h"
#include "dapl/tagged/source.h"

namespace dapple::tagged {

class Inbox;

// One that waits for a receive. If it is eager, its bytes follow it in memory.
struct Message {
    Bytes payload() const noexcept {
        return {reinterpret_cast<const std::byte*>(this + 1),
                header.type == Type::eager ? header.length : 0};
    }

    Place in_ep;
    Place in_group;
    Inbox* inbox;
    Header header;
    bool is_claimed;
};

// The messages that one connection brings, from their arrival until each has filled a receive. That
// is the EP's own, or its group's. The domain's lock guards this.
class Inbox : NonMovable {
public:
    Inbox(Source& own, Lanes& lanes, Flow& flow, Outbox& outbox) noexcept
        : own_(own), ep_(own.settings().handle), lanes_(lanes), flow_(flow), outbox_(outbox) {}
    ~Inbox();

    void join(Source& group) noexcept {
        group_ = &group;
        own_.share_order_with(group);
    }

    // For an eager message or an announcement.
    void on_message(const Packet& packet) noexcept;
    // Its usual case: a short eager message whose receive is next in line, and has one segment that
    // is long enough. False if it has changed nothing.
    bool try_to_place(const Packet& packet) noexcept;
    void on_bulk_finished(const adapter::Completion& completion) noexcept;
    void post_what_is_due() noexcept;

    // For the program's calls, on a message that waits here.
    DAPPLE_TAG_MESSAGE describe(const Message& message) const noexcept;
    std::uint64_t claim(Message& message) noexcept;
    void deliver(Message& message, Receive& receive) noexcept;

    // The lanes have finished or flushed their work. Messages that came whole can still be had.
    void close() noexcept;

private:
    static std::uint32_t cleared_length(const Receive& receive) noexcept {
        return std::min(receive.announcement.length, receive.length);
    }

    void fill(Receive& receive, const Packet& packet) noexcept;
    void keep(const Packet& packet) noexcept;
    void discard(Message& message) noexcept;
    void fetch(Receive& receive) noexcept;
    void finish_fetch(Receive& receive, DAT_DTO_COMPLETION_STATUS status) const noexcept;

    Source& own_;
    Source* group_ = nullptr;
    const DAT_EP_HANDLE ep_;
    Lanes& lanes_;
    Flow& flow_;
    Outbox& outbox_;

    // Receives that have matched announcements.
    List<Receive> matched_;
    List<Receive> in_bulk_;
    std::uint32_t bulk_receives_ = 0;
};

[[gnu::always_inline]] inline bool Inbox::try_to_place(const Packet& packet) noexcept {
    const Header& header = packet.header;
    Receive* receive = nullptr;
    if (header.type != Type::eager || !is_copied_in_registers(header.length) ||
        !own_.matcher().glance(header.tag, receive)) [[unlikely]] {
        return false;
    }
    if (group_ != nullptr) {
        Receive* in_group = nullptr;
        if (!group_->matcher().glance(header.tag, in_group)) return false;
        receive = earlier_of(receive, in_group);
    }
    if (receive == nullptr || receive->segment_count != 1 || receive->length < header.length ||
        !own_.is_surely_registered(*receive)) [[unlikely]] {
        return false;
    }
    Matcher::remove_from_line(*receive);
    flow_.pass(Terms::cost_of(header.length));
    copy_bytes(bytes_at(receive->segments->virtual_address), packet.payload.data(), header.length);
    receive->posted_to->report(*receive, ep_, header, header.length, DAT_DTO_SUCCESS);
    return true;
}

}  // namespace dapple::tagged
