#include "test/soak/flow.h"

#include <unistd.h>

#include <thread>
#include <utility>
#include <vector>

#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

constexpr std::uint32_t kMostInBurst = 16;  // before its last send
constexpr std::uint32_t kOneSidedBytes = 1 << 20;
constexpr DAT_COMPLETION_FLAGS kSignalled = DAT_COMPLETION_DEFAULT_FLAG;

void check_message(const Buffer& buffer, const Message& message, const char* what) {
    if (const auto wrong = buffer.first_difference(message)) {
        fail(text("a wrong byte at %u of %u in %s", *wrong, message.extent.length, what));
    }
}

}  // namespace

void dispatch(const DAT_EVENT& event, Taker taker) {
    const DAT_EVENT_DATA& data = event.event_data;
    const bool is_bind = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT;
    if (!is_bind && event.event_number != DAT_DTO_COMPLETION_EVENT) {
        fail(text("event %#x is no completion", event.event_number));
    }
    const DAT_DTO_COOKIE cookie = is_bind ? data.rmr_completion_event_data.user_cookie
                                          : data.dto_completion_event_data.user_cookie;
    static_cast<Recipient*>(cookie.as_ptr)->on_completion(event, taker);
}

void Sequence::complete(std::uint32_t number, Taker taker) {
    std::uint32_t& next = next_[taker.index];
    if (taker.is_alone ? number != next : number < next) {
        fail(text("completion %u is out of order, where %u was next", number, next));
    }
    next = number + 1;
    completed_.fetch_add(1, std::memory_order_release);
}

DAT_DTO_COOKIE Requests::next_cookie(bool may_fail) {
    Request& request = requests_[posted_ % requests_.size()];
    request.sequence = &sequence_;
    request.number = posted_++;
    request.may_fail = may_fail;
    // Relaxed: it is the library that must order a post before its completion.
    request.is_posted.store(true, std::memory_order_relaxed);
    return request.cookie();
}

void Requests::Request::on_completion(const DAT_EVENT& event, Taker taker) {
    if (!is_posted.exchange(false, std::memory_order_relaxed)) fail("a doubled completion");
    const int status = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT
                           ? int{event.event_data.rmr_completion_event_data.status}
                           : int{event.event_data.dto_completion_event_data.status};
    if (status != DAT_DTO_SUCCESS && !may_fail) {
        fail(text("a failure without cause, of request %u with status %d", number, status));
    }
    sequence->complete(number, taker);
}

Inbox::Inbox(const Site& site)
    : site_(site), memory_(site, slots_.size() * kSlotBytes, DAT_MEM_PRIV_ALL_FLAG) {}

void Inbox::open(DAT_EP_HANDLE ep, DAT_SRQ_HANDLE srq) {
    ep_ = ep;
    srq_ = srq;
    for (std::uint32_t offset = 0; Slot & slot : slots_) {
        slot.inbox = this;
        slot.offset = std::exchange(offset, offset + kSlotBytes);
        slot.post();
    }
}

void Inbox::Slot::post() {
    DAT_LMR_TRIPLET sink = inbox->memory_.segment({offset, kSlotBytes});
    require(inbox->srq_ != DAT_HANDLE_NULL
                ? dat_srq_post_recv(inbox->srq_, 1, &sink, cookie())
                : dat_ep_post_recv(inbox->ep_, 1, &sink, cookie(), kSignalled),
            "posting a receive");
}

void Inbox::Slot::on_completion(const DAT_EVENT& event, Taker taker) {
    const DAT_DTO_COMPLETION_EVENT_DATA& done = event.event_data.dto_completion_event_data;
    if (done.status != DAT_DTO_SUCCESS) {
        if (!inbox->is_closing_.load(std::memory_order_relaxed)) {
            fail(text("a failure without cause, of a receive with status %d", done.status));
        }
        inbox->flushed_.fetch_add(1, std::memory_order_release);
        return;
    }

    Buffer& memory = inbox->memory_;
    Header header{};
    memory.get({{{{offset, sizeof header}}}, 1}, &header, sizeof header);
    if (header.messages == nullptr) fail("a doubled completion, or an empty message");
    if (header.receiver != done.ep_handle) fail("a message came to the wrong endpoint");
    if (done.transfered_length != sizeof header + header.length) fail("a wrong length");
    const std::uint32_t body = offset + sizeof header;
    check_message(memory, {{body, header.length}, header.content}, "a receive");
    memory.wipe({{{{offset, done.transfered_length}}}, 1});
    inbox->site_.ledger.totals.operations.add();
    inbox->site_.ledger.totals.bytes.add(header.length);
    post();
    // Last, since the sender may then free the endpoint.
    header.messages->complete(header.number, taker);
}

Flow::Flow(const Site& site, const Queues& sender, const Queues& receiver)
    : site_(site),
      outbox_(site, std::size_t{kMostInBurst + 1} * Inbox::kSlotBytes, DAT_MEM_PRIV_ALL_FLAG),
      local_(site, kOneSidedBytes, DAT_MEM_PRIV_ALL_FLAG),
      remote_(site, kOneSidedBytes, DAT_MEM_PRIV_ALL_FLAG),
      sender_(std::in_place, site, sender),
      receiver_(std::in_place, site, receiver) {
    if (receiver.srq == DAT_HANDLE_NULL) inbox_.emplace(site).open(receiver_->handle(), nullptr);
    Rendezvous rendezvous{};
    const std::jthread acceptor([&] { receiver_->accept(rendezvous); });
    sender_->connect(rendezvous);
    site.ledger.totals.connections.add();
}

void Flow::send(Dice& dice, std::uint32_t slot) {
    const std::uint32_t offset = slot * Inbox::kSlotBytes;
    const std::uint32_t body = offset + sizeof(Inbox::Header);
    const Inbox::Header header{&messages_, receiver_->handle(), Script::choose_content(dice),
                               sent_++, dice.magnitude(11)};
    outbox_.put({{{{offset, sizeof header}}}, 1}, &header, sizeof header);
    outbox_.put({{body, header.length}, header.content});
    DAT_LMR_TRIPLET source = outbox_.segment({offset, body - offset + header.length});
    // Fenced, so that its arrival shows that the reads before it have done with their memory.
    const DAT_COMPLETION_FLAGS flags =
        slot == kMostInBurst ? DAT_COMPLETION_BARRIER_FENCE_FLAG : kSignalled;
    require(dat_ep_post_send(sender_->handle(), 1, &source, requests_.next_cookie(), flags),
            "dat_ep_post_send");
}

void Flow::write(const Buffer& from, Extent extent, DAT_RMR_TRIPLET memory, DAT_DTO_COOKIE cookie) {
    DAT_LMR_TRIPLET source = from.segment(extent);
    const DAT_RMR_TRIPLET sink = part_of(memory, extent);
    require(dat_ep_post_rdma_write(sender_->handle(), 1, &source, cookie, &sink, kSignalled),
            "dat_ep_post_rdma_write");
}

// A write or a read has the same place in both buffers.
void Flow::burst(Dice& dice, const Await& await) {
    std::vector<Message> writes;
    std::vector<Message> reads;
    std::uint32_t end = 0;
    for (std::uint32_t slot = 0, count = dice.below(kMostInBurst + 1); slot < count; ++slot) {
        const Message message = Message::choose(dice, end, site_.options.longest);
        if (dice.one_in(2) || message.end() > kOneSidedBytes) {
            send(dice, slot);
            continue;
        }
        end = message.end();
        if (dice.one_in(2)) {
            local_.put(writes.emplace_back(message));
            write(local_, message.extent, remote_.remote(), requests_.next_cookie());
        } else {
            remote_.put(reads.emplace_back(message));
            DAT_LMR_TRIPLET sink = local_.segment(message.extent);
            const DAT_RMR_TRIPLET source = part_of(remote_.remote(), message.extent);
            require(dat_ep_post_rdma_read(sender_->handle(), 1, &sink, requests_.next_cookie(),
                                          &source, kSignalled),
                    "dat_ep_post_rdma_read");
        }
    }
    send(dice, kMostInBurst);
    await([&] { return requests_.have_completed() && messages_.completed() == sent_; });

    for (const Message& message : writes) check_message(remote_, message, "a write");
    for (const Message& message : reads) check_message(local_, message, "a read");
    for (Buffer* buffer : {&local_, &remote_}) buffer->wipe({{{{0, end}}}, 1});
    site_.ledger.totals.operations.add(writes.size() + reads.size());
    for (const auto* moved : {&writes, &reads}) {
        for (const Message& message : *moved) site_.ledger.totals.bytes.add(message.extent.length);
    }
}

void Flow::revoke_under_writes(Dice& dice, const Await& await) {
    const Message message = Message::choose(dice, 0, site_.options.longest);
    Buffer target(site_, message.end(), DAT_MEM_PRIV_ALL_FLAG);
    const DAT_RMR_TRIPLET memory = target.remote();
    local_.put(message);
    if (inbox_) inbox_->expect_flushes();
    {
        const std::jthread revoker([&, delay = dice.magnitude(8)] {
            ::usleep(delay);
            target.deregister();
            target.wipe({{target.whole()}, 1});
        });
        for (std::uint32_t count = 0; count < kMostInBurst; ++count) {
            write(local_, message.extent, memory, requests_.next_cookie(true));
        }
    }
    await([&] { return requests_.have_completed(); });
    if (const auto stray = target.first_stray()) {
        fail(text("a stray byte at %u of the revoked memory", *stray));
    }
    site_.ledger.totals.revocations.add();
}

void Flow::write_through_window(Dice& dice, const Await& await) {
    const Message message = Message::choose(dice, 0, site_.options.longest);
    Buffer source(site_, message.end(), DAT_MEM_PRIV_LOCAL_READ_FLAG);
    const Buffer target(site_, message.end(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    DAT_RMR_HANDLE window = DAT_HANDLE_NULL;
    require(dat_rmr_create(site_.pz, &window), "dat_rmr_create");
    const DAT_LMR_TRIPLET range = target.segment(target.whole());
    DAT_RMR_TRIPLET memory = target.remote();
    require(
        dat_rmr_bind(window, target.lmr(), &range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, DAT_VA_TYPE_VA,
                     receiver_->handle(), binds_.next_cookie(), kSignalled, &memory.rmr_context),
        "dat_rmr_bind");
    await([&] { return binds_.have_completed(); });

    source.put(message);
    write(source, message.extent, memory, window_writes_.next_cookie());
    await([&] { return window_writes_.have_completed(); });
    free_patiently(dat_rmr_free, window);
    check_message(target, message, "a write through a window");
    site_.ledger.totals.operations.add(2);
    site_.ledger.totals.bytes.add(message.extent.length);
}

void Flow::close() {
    if (inbox_) inbox_->expect_flushes();
    sender_.reset();
    receiver_.reset();
}

}  // namespace dapple::soak
