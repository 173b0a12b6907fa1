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
    [[gnu::always_inline]] void on_message(const Packet& packet) noexcept {
        const std::uint32_t cost = Terms::cost_of(packet.payload.size());
        if (!flow_.hold(cost)) [[unlikely]] {
            return lanes_.fail(adapter::Cause::bad_frame);
        }
        Receive* receive = own_.matcher().receive_for(packet.header.tag);
        if (group_ != nullptr) {
            receive = earlier_of(receive, group_->matcher().receive_for(packet.header.tag));
        }
        if (receive == nullptr) return keep(Packet(packet));  // so that it can stay in registers
        receive->posted_to->matcher().remove(*receive);
        flow_.release(cost);
        fill(*receive, packet);
    }
    void on_bulk_finished(const adapter::Completion& completion) noexcept;
    void post_what_is_due() noexcept;

    // For the program's calls, on a message that waits here.
    DAPPLE_TAG_MESSAGE describe(const Message& message) const noexcept;
    std::uint64_t claim(Message& message) noexcept;
    void deliver(Message& message, Receive& receive) noexcept;

    // The lanes have finished or flushed their work. Messages that came whole can still be had.
    void close() noexcept;

private:
    [[gnu::always_inline]] void fill(Receive& receive, const Packet& packet) noexcept {
        if (packet.header.type != Type::eager) [[unlikely]] {
            receive.announcement = packet.header;
            return fetch(receive);
        }
        Source& source = *receive.posted_to;
        const bool is_registered = source.segments().are_still_writable(receive.buffer());
        if (is_registered) [[likely]] {
            scatter(receive.buffer(), 0, packet.payload.data(),
                    std::min(packet.header.length, receive.length));
        }
        source.finish(receive, ep_, packet.header,
                      is_registered ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION);
    }

    static std::uint32_t cleared_length(const Receive& receive) noexcept {
        return std::min(receive.announcement.length, receive.length);
    }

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

}  // namespace dapple::tagged
