#include "dapl/tagged/inbox.h"

#include <algorithm>
#include <new>

#include "dapl/core/calls.h"

namespace dapple::tagged {

static_assert(sizeof(Message) + 2 * sizeof(std::size_t) <= Terms::cost_of(0));

Inbox::~Inbox() {
    const queues::ReentrantLock lock(own_.domain());
    List<Place>& places = own_.matcher().messages();
    while (!places.empty()) discard(*places.front().message);
}

[[gnu::noinline]] void Inbox::on_message(const Packet& packet) noexcept {
    Receive* receive = own_.matcher().receive_for(packet.header.tag);
    if (group_ != nullptr) {
        receive = earlier_of(receive, group_->matcher().receive_for(packet.header.tag));
    }
    if (receive == nullptr) return keep(packet);
    receive->posted_to->matcher().remove(*receive);
    flow_.pass(Terms::cost_of(packet.payload.size()));
    fill(*receive, packet);
}

void Inbox::fill(Receive& receive, const Packet& packet) noexcept {
    if (packet.header.type != Type::eager) {
        receive.announcement = packet.header;
        return fetch(receive);
    }
    Source& source = *receive.posted_to;
    if (!source.is_registered(receive)) {
        return source.finish(receive, ep_, packet.header, DAT_DTO_ERR_LOCAL_PROTECTION);
    }
    if (const std::uint32_t size = std::min(packet.header.length, receive.length); size != 0) {
        scatter(receive.buffer(), 0, packet.payload.data(), size);
    }
    source.finish(receive, ep_, packet.header, DAT_DTO_SUCCESS);
}

// Messages that wait.

void Inbox::keep(const Packet& packet) noexcept {
    if (!flow_.hold(Terms::cost_of(packet.payload.size()))) {
        return lanes_.fail(adapter::Cause::bad_frame);
    }
    void* memory = ::operator new(sizeof(Message) + packet.payload.size(), std::nothrow);
    if (memory == nullptr) return lanes_.fail(adapter::Cause::local_failure);
    auto* message = new (memory) Message{.inbox = this, .header = packet.header};
    std::ranges::copy(packet.payload, reinterpret_cast<std::byte*>(message + 1));
    message->in_ep.message = message->in_group.message = message;
    own_.matcher().add(message->in_ep, packet.header.tag);
    if (group_ != nullptr) group_->matcher().add(message->in_group, packet.header.tag);
}

void Inbox::discard(Message& message) noexcept {
    own_.matcher().remove(message.in_ep);
    if (group_ != nullptr) group_->matcher().remove(message.in_group);
    flow_.release(Terms::cost_of(message.payload().size()));
    ::operator delete(&message);
}

DAPPLE_TAG_MESSAGE Inbox::describe(const Message& message) const noexcept {
    const Header& header = message.header;
    return {.ep_handle = ep_,
            .tag = header.tag,
            .data = header.data,
            .length = header.length,
            .has_data = to_dat(header.has_data)};
}

std::uint64_t Inbox::claim(Message& message) noexcept {
    const std::uint64_t claim = own_.next_number();
    message.is_claimed = true;
    own_.matcher().claim(message.in_ep, claim);
    if (group_ != nullptr) group_->matcher().claim(message.in_group, claim);
    return claim;
}

void Inbox::deliver(Message& message, Receive& receive) noexcept {
    const Lanes::Turn turn(lanes_);
    fill(receive, {message.header, message.payload()});
    discard(message);
    if (flow_.is_credit_due()) lanes_.note_work();
}

// Messages that wait at their sender.

void Inbox::fetch(Receive& receive) noexcept {
    if (own_.is_closed()) return finish_fetch(receive, DAT_DTO_ERR_FLUSHED);
    matched_.push_back(receive);
    lanes_.note_work();
}

// The sender answers clearances in their order, which is also that of the bulk lane's receives.
void Inbox::post_what_is_due() noexcept {
    while (!matched_.empty() && bulk_receives_ < Lanes::kBulkDepth && outbox_.can_send_own() &&
           flow_.allows(0)) {
        Receive& receive = take_first(matched_);
        const Header clearance{.type = Type::clearance,
                               .number = receive.announcement.number,
                               .length = cleared_length(receive)};
        ++bulk_receives_;
        in_bulk_.push_back(receive);
        lanes_.bulk->post(adapter::Receive{.segments = receive.buffer(), .length = receive.length});
        outbox_.send_own(clearance);
    }
}

void Inbox::on_bulk_finished(const adapter::Completion& completion) noexcept {
    --bulk_receives_;
    Receive& receive = take_first(in_bulk_);
    DAT_DTO_COMPLETION_STATUS status = completion.status;
    if (status == DAT_DTO_ERR_LOCAL_LENGTH ||
        (status == DAT_DTO_SUCCESS && completion.length != cleared_length(receive))) {
        status = DAT_DTO_ERR_BAD_RESPONSE;
        lanes_.fail(adapter::Cause::bad_frame);
    }
    finish_fetch(receive, status);
    if (!matched_.empty()) lanes_.note_work();
}

void Inbox::finish_fetch(Receive& receive, DAT_DTO_COMPLETION_STATUS status) const noexcept {
    receive.posted_to->finish(receive, ep_, receive.announcement, status);
}

// A claim on an announcement stands, and its receive will be flushed.
void Inbox::close() noexcept {
    while (!matched_.empty()) finish_fetch(take_first(matched_), DAT_DTO_ERR_FLUSHED);
    own_.close();
    List<Place>& places = own_.matcher().messages();
    for (auto next = places.begin(); next != places.end();) {
        Message& message = *next++->message;
        if (message.header.type != Type::eager && !message.is_claimed) discard(message);
    }
}

}  // namespace dapple::tagged
