#include <dapple/tagged.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <list>
#include <thread>
#include <vector>

#include "test/soak/endpoint.h"
#include "test/soak/episode.h"
#include "test/soak/shared.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

constexpr unsigned kMostSenders = 3;
// A tag is this bit, then the sender's number, and from bit 31 down the message's.
constexpr std::uint64_t kForGroup = std::uint64_t{1} << 63;

struct TaggedMessage : Message {
    std::uint64_t tag;
    std::optional<std::uint64_t> data;
    bool is_injected;
};

// What one sender does.
struct TagStream {
    TagStream(Dice& dice, unsigned sender, std::uint32_t longest) {
        // Many short ones use up the credits.
        const bool burst = dice.one_in(6);
        const std::uint32_t count = 1 + (burst ? dice.below(600) : dice.magnitude(6));
        for (std::uint32_t index = 0; index < count; ++index) {
            const Message message =
                Message::choose(dice, bytes, burst ? std::min(longest, 9000U) : longest);
            messages.push_back(
                {message, (dice.one_in(3) ? kForGroup : 0) | std::uint64_t{sender} << 32 | index,
                 dice.one_in(3) ? std::optional(dice.roll()) : std::nullopt,
                 message.extent.length <= DAPPLE_TAG_INJECT_BYTES && dice.one_in(2)});
            bytes = message.end();
        }
        ordinary = Message::choose(dice, bytes, longest);
        bytes = ordinary.end();
        if (sender == 0 && dice.one_in(2)) exit_before = dice.below(count);
    }

    std::vector<TaggedMessage> messages;
    Message ordinary{};  // which follows them, and whose receive is posted before them
    std::uint32_t bytes = 0;
    std::optional<std::uint32_t> exit_before;
};

using TagPlan = std::vector<TagStream>;

struct TagStage {
    std::array<Rendezvous, kMostSenders> rendezvous;
    std::array<std::atomic<bool>, kMostSenders> is_established;  // at the receiver
};

// Injected messages hold places in the queue until they have left, and no event tells when that is.
template <typename Post>
void post_patiently(const Site& site, bool may_be_full, const Post& post) {
    await("room for a tagged send", site.options.patience, [&] {
        const DAT_RETURN status = post();
        if (may_be_full && DAT_GET_TYPE(status) == DAT_INSUFFICIENT_RESOURCES) return false;
        require(status, "a tagged send");
        return true;
    });
}

void send_tags(const Site& blank, const TagStream& stream, unsigned sender, TagStage& stage) {
    const OpenSite site(blank);
    Buffer memory(site, stream.bytes, DAT_MEM_PRIV_ALL_FLAG);
    const Endpoint ep(site, DAPPLE_SERVICE_TYPE_TAGGED);
    ep.connect(stage.rendezvous[sender]);

    std::uint32_t outstanding = 0;
    std::uint32_t injected = 0;
    const auto finish_one = [&] {
        const DAT_DTO_COMPLETION_EVENT_DATA done = ep.next_request();
        if (done.status != DAT_DTO_SUCCESS) fail(text("a tagged send has status %d", done.status));
        // At once, so that a send that completes before it has read its source is found out.
        memory.wipe({{stream.messages.at(done.user_cookie.as_64).extent}, 1});
        --outstanding;
    };
    for (std::uint32_t index = 0; index < stream.messages.size(); ++index) {
        if (index == stream.exit_before) {
            await("the receiver", site.options.patience,
                  [&] { return stage.is_established[sender].load(); });
            ::syscall(SYS_exit_group, 0);
        }
        const TaggedMessage& message = stream.messages[index];
        const std::uint64_t* data = message.data ? &*message.data : nullptr;
        if (outstanding == Endpoint::kDepth) finish_one();
        const bool may_be_full = outstanding + injected >= Endpoint::kDepth;
        if (message.is_injected) {
            post_patiently(site, may_be_full, [&] {
                return dapple_tag_inject(ep.handle(), message.content, message.extent.length,
                                         message.tag, data);
            });
            ++injected;
            continue;
        }
        memory.put(message);
        DAT_LMR_TRIPLET source = memory.segment(message.extent);
        post_patiently(site, may_be_full, [&] {
            return dapple_tag_send(ep.handle(), 1, &source, {.as_64 = index}, message.tag, data,
                                   DAT_COMPLETION_DEFAULT_FLAG);
        });
        ++outstanding;
    }
    while (outstanding > 0) finish_one();
    if (memory.first_stray()) fail("a lost completion, of a tagged send");
    memory.put(stream.ordinary);
    ep.send(memory.segment(stream.ordinary.extent));
    ep.finish_request("an ordinary send beside tagged ones");
    ep.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
    ep.await_end();
}

DAPPLE_TAG_EVENT_DATA envelope_of(const DAT_EVENT& event) {
    if (event.event_number != DAPPLE_TAG_EVENT) fail("a tagged receive took an ordinary message");
    DAPPLE_TAG_EVENT_DATA envelope;
    std::memcpy(&envelope, event.event_extension_data, sizeof envelope);
    return envelope;
}

// Checks and wipes `sink`. False if the sender's exit has flushed the receive.
bool check_tagged(const Site& site, const DAT_EVENT& event, const TagStream& stream,
                  const TaggedMessage& message, Buffer& memory, Extent sink) {
    const DAT_DTO_COMPLETION_EVENT_DATA& done = event.event_data.dto_completion_event_data;
    const DAPPLE_TAG_EVENT_DATA envelope = envelope_of(event);
    const std::uint32_t length = message.extent.length;
    if (envelope.tag != message.tag) fail("a receive took the wrong message");
    if (done.status == DAT_DTO_ERR_FLUSHED && stream.exit_before) {
        memory.wipe({{sink}, 1});
        site.ledger.totals.tags_flushed.add();
        return false;
    }
    if (done.status != (length > sink.length ? DAT_DTO_ERR_LOCAL_LENGTH : DAT_DTO_SUCCESS) ||
        done.transfered_length != length) {
        fail(text("a tagged message of %u bytes has status %d and length %u in a receive of %u",
                  length, done.status, done.transfered_length, sink.length));
    }
    if ((envelope.has_data ? std::optional(envelope.data) : std::nullopt) != message.data) {
        fail("wrong remote data");
    }
    sink.length = std::min(sink.length, length);
    if (const auto wrong = memory.first_difference({{sink}, 1}, message.content, sink.length)) {
        fail(text("a wrong byte at %u of %u in a tagged receive", *wrong, length));
    }
    memory.wipe({{sink}, 1});
    site.ledger.totals.operations.add();
    site.ledger.totals.bytes.add(sink.length);
    return true;
}

// Takes the messages of one sender that are not for the group, a few at a time and in any order.
class NamedReceiver {
public:
    NamedReceiver(const Site& site, const TagStream& stream, Dice dice)
        : site_(site),
          stream_(stream),
          dice_(dice),
          memory_(site, stream.bytes, DAT_MEM_PRIV_ALL_FLAG),
          ep_(site, DAPPLE_SERVICE_TYPE_TAGGED) {
        for (const TaggedMessage& message : stream.messages) {
            const std::uint32_t length = message.extent.length;
            sinks_.push_back(
                {message.extent.offset, dice_.one_in(8) ? dice_.below(length + 1) : length});
        }
        ep_.receive(memory_.segment(stream.ordinary.extent));
    }

    const Endpoint& ep() const { return ep_; }

    // Until the connection has ended.
    void run() {
        std::vector<std::uint32_t> batch;
        for (std::uint32_t index = 0; index < stream_.messages.size(); ++index) {
            if ((stream_.messages[index].tag & kForGroup) == 0) {
                batch.insert(batch.begin() + dice_.below(batch.size() + 1), index);
            }
            if (batch.size() == Endpoint::kDepth / 2 || dice_.one_in(12)) take(batch);
        }
        take(batch);
        while (!has_ordinary_) take_event();
        ep_.await_end();
        if (const auto stray = memory_.first_stray()) fail(text("a stray byte at %u", *stray));
    }

private:
    static constexpr std::uint64_t kDecoy = UINT32_MAX;  // a tag that nobody sends

    void take(std::vector<std::uint32_t>& batch) {
        if (dice_.one_in(4)) ::usleep(dice_.magnitude(12));
        outstanding_ = batch.size() + 1;
        require(dapple_tag_recv(ep_.handle(), 0, nullptr, {.as_64 = kDecoy}, kDecoy, 0),
                "dapple_tag_recv");
        for (const std::uint32_t index : batch) post(index);
        const DAT_RETURN status = dapple_tag_cancel(ep_.handle(), {.as_64 = kDecoy});
        // The connection's end may have flushed it.
        if (DAT_GET_TYPE(status) != DAT_QUEUE_EMPTY) require(status, "dapple_tag_cancel");
        while (outstanding_ > 0) take_event();
        batch.clear();
    }

    void post(std::uint32_t index) {
        const std::uint64_t tag = stream_.messages[index].tag;
        DAT_LMR_TRIPLET sink = memory_.segment(sinks_[index]);
        const DAT_DTO_COOKIE cookie{.as_64 = index};
        DAPPLE_TAG_MESSAGE claimed{};
        if (dice_.one_in(3) && dapple_tag_claim(ep_.handle(), tag, 0, &claimed) == DAT_SUCCESS) {
            site_.ledger.totals.tags_claimed.add();
            return require(dapple_tag_recv_claimed(ep_.handle(), 1, &sink, cookie, claimed.claim),
                           "dapple_tag_recv_claimed");
        }
        require(dapple_tag_recv(ep_.handle(), 1, &sink, cookie, tag, 0), "dapple_tag_recv");
    }

    void take_event() {
        const DAT_EVENT event = next_event(site_, ep_.receive_evd(), "a tagged receive");
        const DAT_DTO_COMPLETION_EVENT_DATA& done = event.event_data.dto_completion_event_data;
        if (event.event_number == DAT_DTO_COMPLETION_EVENT) return take_ordinary(done);
        if (outstanding_-- == 0) fail("a doubled or late completion, of a tagged receive");
        const std::uint64_t index = done.user_cookie.as_64;
        if (index == kDecoy) {
            if (done.status != DAT_DTO_ERR_FLUSHED) fail("a receive took the wrong message");
        } else if (check_tagged(site_, event, stream_, stream_.messages.at(index), memory_,
                                sinks_[index])) {
            site_.ledger.totals.tags_by_name.add();
        }
    }

    void take_ordinary(const DAT_DTO_COMPLETION_EVENT_DATA& done) {
        has_ordinary_ = true;
        if (stream_.exit_before && done.status == DAT_DTO_ERR_FLUSHED) return;
        if (done.status != DAT_DTO_SUCCESS || memory_.first_difference(stream_.ordinary)) {
            fail(text("an ordinary receive beside tagged ones went wrong: status %d", done.status));
        }
        memory_.wipe({{stream_.ordinary.extent}, 1});
    }

    const Site& site_;
    const TagStream& stream_;
    Dice dice_;
    Buffer memory_;
    std::vector<Extent> sinks_;
    Endpoint ep_;
    std::size_t outstanding_ = 0;
    bool has_ordinary_ = false;
};

// Takes the other messages of every sender, with receives that match any of them.
class GroupReceiver {
public:
    GroupReceiver(const Site& site, const TagPlan& plan)
        : site_(site),
          plan_(plan),
          memory_(site, std::size_t{kSlots} * slot_bytes_ + 1, DAT_MEM_PRIV_ALL_FLAG) {
        require(dapple_tag_group_create(site.ia, site.pz, evd_, kSlots, 1, &group_),
                "dapple_tag_group_create");
        for (std::uint32_t slot = 0; slot < kSlots; ++slot) post(slot);
    }
    GroupReceiver(const GroupReceiver&) = delete;
    ~GroupReceiver() {
        require(dapple_tag_group_free(group_), "dapple_tag_group_free");
        require(dat_evd_free(evd_), "dat_evd_free");
    }

    void add(const Endpoint& ep) {
        require(dapple_tag_group_add(group_, ep.handle()), "dapple_tag_group_add");
        members_.push_back(ep.handle());
    }
    // For other threads.
    void note_end_of_connection() const {
        DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
        require(dat_evd_post_se(evd_, &event), "dat_evd_post_se");
    }

    // Until every connection has ended.
    void run() {
        for (std::size_t ended = 0; ended < plan_.size();) {
            const DAT_EVENT event = next_event(site_, evd_, "a group's receive");
            if (event.event_number == DAT_SOFTWARE_EVENT) {
                ++ended;
            } else {
                take(event);
            }
        }
        for (DAT_EVENT event{}; dat_evd_dequeue(evd_, &event) == DAT_SUCCESS;) take(event);
        for (unsigned sender = 0; sender < plan_.size(); ++sender) check_order(sender);
        if (const auto stray = memory_.first_stray()) fail(text("a stray byte at %u", *stray));
    }

private:
    static constexpr std::uint32_t kSlots = 4;

    Extent sink_of(std::uint32_t slot) const { return {slot * slot_bytes_, slot_bytes_}; }

    void post(std::uint32_t slot) {
        DAT_LMR_TRIPLET sink = memory_.segment(sink_of(slot));
        const DAT_DTO_COOKIE cookie{.as_64 = taken_.size() * kSlots + slot};
        taken_.push_back(0);
        require(dapple_tag_recv(group_, 1, &sink, cookie, kForGroup, ~kForGroup),
                "dapple_tag_recv");
    }

    void take(const DAT_EVENT& event) {
        const DAT_DTO_COMPLETION_EVENT_DATA& done = event.event_data.dto_completion_event_data;
        const std::uint64_t tag = envelope_of(event).tag;
        const std::uint64_t sender = (tag & ~kForGroup) >> 32;
        if ((tag & kForGroup) == 0 || done.ep_handle != members_.at(sender)) {
            fail("a receive took the wrong message, or lost its group's");
        }
        const TagStream& stream = plan_[sender];
        const std::uint32_t slot = done.user_cookie.as_64 % kSlots;
        if (check_tagged(site_, event, stream, stream.messages.at(static_cast<std::uint32_t>(tag)),
                         memory_, sink_of(slot))) {
            site_.ledger.totals.tags_by_mask.add();
        }
        taken_.at(done.user_cookie.as_64 / kSlots) = tag;
        post(slot);
    }

    // Of a sender that has exited, the long messages that were waiting are lost.
    void check_order(unsigned sender) const {
        std::vector<std::uint64_t> sent;
        for (const TaggedMessage& message : plan_[sender].messages) {
            if ((message.tag & kForGroup) != 0) sent.push_back(message.tag);
        }
        std::vector<std::uint64_t> taken;
        std::ranges::copy_if(taken_, std::back_inserter(taken), [&](std::uint64_t tag) {
            return tag >> 32 == (kForGroup >> 32 | sender);
        });
        if (plan_[sender].exit_before
                ? std::ranges::adjacent_find(taken, std::greater_equal()) != taken.end()
                : taken != sent) {
            fail(text("tagged messages of sender %u were lost, doubled or out of order", sender));
        }
    }

    const Site& site_;
    const TagPlan& plan_;
    std::uint32_t slot_bytes_ = std::min(site_.options.longest, 256U << 10);
    Buffer memory_;
    DAT_EVD_HANDLE evd_ =
        create_evd(site_, DAT_EVD_DTO_FLAG | DAT_EVD_SOFTWARE_FLAG, kSlots + kMostSenders);
    DAPPLE_TAG_GROUP_HANDLE group_ = DAT_HANDLE_NULL;
    std::vector<DAT_EP_HANDLE> members_;
    std::vector<std::uint64_t> taken_;  // the tag that each receive got, in the order of posting
};

void receive_tags(const Site& blank, const TagPlan& plan, TagStage& stage, Dice dice) {
    const OpenSite site(blank);
    GroupReceiver group(site, plan);
    std::deque<NamedReceiver> receivers;
    std::vector<std::jthread> threads;
    for (unsigned sender = 0; sender < plan.size(); ++sender) {
        NamedReceiver& receiver = receivers.emplace_back(site, plan[sender], dice.branch(sender));
        group.add(receiver.ep());
        threads.emplace_back([&, sender] {
            receiver.ep().accept(stage.rendezvous[sender]);
            stage.is_established[sender] = true;
            receiver.run();
            group.note_end_of_connection();
        });
    }
    group.run();
}

}  // namespace

void play_tags(const Site& blank, Dice dice) {
    TagPlan plan;
    for (unsigned sender = 0, count = 1 + dice.below(kMostSenders); sender < count; ++sender) {
        plan.emplace_back(dice, sender, blank.options.longest);
    }
    const Shared<TagStage> stage;
    std::list<Child> children;
    children.emplace_back("the receiver of tagged messages",
                          [&] { receive_tags(blank, plan, *stage, dice); });
    for (unsigned sender = 0; sender < plan.size(); ++sender) {
        children.emplace_back(text("sender %u of tagged messages", sender),
                              [&] { send_tags(blank, plan[sender], sender, *stage); });
    }
    // It waits longer than they do, since they can say more.
    await("an episode to end", 3 * blank.options.patience,
          [&] { return std::ranges::count(children, false, &Child::has_finished) == 0; });
    blank.ledger.totals.tag_episodes.add();
}

}  // namespace dapple::soak
