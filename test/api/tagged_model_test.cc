// Random tagged traffic from several senders to one group, against a model of MPI's rules.
//
// Which of two senders' messages arrives first is not known. So the test waits for one sender's
// before it turns to another. Within that, receives race with messages, which changes no match.

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <random>
#include <utility>

#include "test/api/tagged.h"

namespace dapple::test::tags {
namespace {

constexpr int kSenders = 3;
constexpr int kAnySender = kSenders;

// Two lists, searched from the front.
struct Model {
    struct Message {
        std::uint64_t id;  // also its pattern
        int sender;
        std::uint64_t tag;
        std::size_t length;
        std::optional<std::uint64_t> data;
    };

    struct Receive {
        std::uint64_t id;
        int sender;
        std::uint64_t tag;
        std::uint64_t ignore;

        bool takes(const Message& message) const {
            return (sender == kAnySender || sender == message.sender) &&
                   (tag | ignore) == (message.tag | ignore);
        }
    };

    std::list<Message>::iterator find(const Receive& receive) {
        return std::ranges::find_if(messages,
                                    [&](const Message& one) { return receive.takes(one); });
    }

    void send(const Message& message) {
        const auto receive =
            std::ranges::find_if(receives, [&](const Receive& one) { return one.takes(message); });
        if (receive == receives.end()) return messages.push_back(message);
        due[receive->id] = message;
        receives.erase(receive);
    }

    void post(const Receive& receive) {
        if (const auto message = find(receive); message != messages.end()) {
            due[receive.id] = *message;
            messages.erase(message);
        } else if (receive.sender == gone) {
            due[receive.id] = std::nullopt;
        } else {
            receives.push_back(receive);
        }
    }

    template <typename Test>
    bool flush(const Test& test) {
        return receives.remove_if([&](const Receive& receive) {
            if (test(receive)) due[receive.id] = std::nullopt;
            return test(receive);
        }) != 0;
    }

    void lose(int sender) {
        gone = sender;
        flush([&](const Receive& receive) { return receive.sender == sender; });
        messages.remove_if(
            [&](const Message& one) { return one.sender == sender && one.length >= kLong; });
    }

    std::list<Message> messages;
    std::list<Receive> receives;
    std::map<std::uint64_t, std::optional<Message>> due;  // for each receive; empty for a flush
    int gone = -1;
};

class TaggedWalk : Nodes {
public:
    TaggedWalk(unsigned seed, int steps)
        : dice_(seed),
          sources_(near.region(steps * kSlot)),
          sinks_(far.region(steps * kSlot)),
          group_evd_(far.evd(DAT_EVD_DTO_FLAG)) {
        handles_[kAnySender] = make_group(far, group_evd_, steps);
        for (int i = 0; i < kSenders; ++i) {
            senders_[i] = near.endpoint(attributes(steps));
            receivers_[i] = far.endpoint(attributes(steps));
            handles_[i] = receivers_[i].handle;
            ok(dapple_tag_group_add(handles_[kAnySender], handles_[i]));
            join(senders_[i], receivers_[i]);
        }
        for (id_ = 0; id_ < static_cast<std::uint64_t>(steps); ++id_) {
            INFO("seed ", seed, ", step ", id_);
            id_ == steps * 3 / 4U ? lose_a_sender() : step();
            take_completions();
        }
        finish();
    }

private:
    static constexpr std::size_t kSlot = 2 * kLong;
    // No mask ignores it, and only the messages that end a sender's turn have it.
    static constexpr std::uint64_t kEndOfTurn = std::uint64_t{1} << 40;

    using Segments = std::vector<DAT_LMR_TRIPLET>;

    std::size_t roll(std::size_t sides) { return dice_() % sides; }
    std::uint64_t some_tag() { return roll(4) | roll(2) << 63; }
    std::size_t some_length() {
        const std::array lengths{roll(33), roll(129), roll(kShort), kLong + roll(kLong)};
        return lengths[roll(lengths.size())];
    }
    Model::Receive some_receive() {
        const std::array<std::uint64_t, 7> masks{0,          0, 0, 1, 3, std::uint64_t{1} << 63,
                                                 ~kEndOfTurn};
        const int sender = roll(2) == 0 ? kAnySender : static_cast<int>(roll(kSenders));
        return {id_, sender, some_tag(), masks[roll(masks.size())]};
    }
    Segments split(const Region& whole) {
        Segments segments;
        std::size_t offset = 0;
        for (std::size_t left = roll(2) == 0 ? 1 : 1 + roll(4); left != 0; --left) {
            const std::size_t size =
                left == 1 ? whole.size - offset : roll(whole.size - offset + 1);
            segments.push_back(whole.part(offset, size).local());
            offset += size;
        }
        return segments;
    }

    // Messages and receives have the upper hand in turn, so that each has long queues.
    void step() {
        const std::size_t sends = id_ / 40 % 2 == 0 ? 60 : 20;
        const std::size_t choice = roll(100);
        if (choice < sends) return send_one();
        if (choice < 85) return receive_one();
        end_turn();
        if (choice < 92) return probe(choice % 2 == 0);
        choice < 96 || claims_.empty() ? cancel() : receive_claimed();
    }

    void send_one() {
        if (roll(5) == 0 || turn_ == model_.gone) {
            end_turn();
            do turn_ = static_cast<int>(roll(kSenders));
            while (turn_ == model_.gone);
        }
        Model::Message message{id_, turn_, some_tag(), some_length()};
        if (roll(3) == 0) message.data = dice_();
        const std::uint64_t* data = message.data ? &*message.data : nullptr;
        const Region source = sources_.part(id_ * kSlot, message.length);
        source.fill(id_);
        const DAT_EP_HANDLE ep = senders_[turn_].handle;
        if (message.length <= DAPPLE_TAG_INJECT_BYTES && roll(2) == 0) {
            ok(dapple_tag_inject(ep, source.data, source.size, message.tag, data));
            source.clear();
        } else {
            const bool is_suppressed = message.length < kLong && roll(3) == 0;
            Segments segments = split(source);
            ok(dapple_tag_send(ep, segments.size(), segments.data(), cookie(id_), message.tag, data,
                               is_suppressed ? DAT_COMPLETION_SUPPRESS_FLAG : kNoFlags));
            (is_suppressed ? suppressed_ : sends_)[id_] = message;
        }
        model_.send(message);
        is_in_turn_ = true;
    }

    Segments new_sink(int sender) {
        const Region sink = sinks_.part(id_ * kSlot, roll(4) == 0 ? some_length() : kSlot - 1);
        posted_[id_] = {sink, sender};
        return split(sink);
    }

    void receive_one() {
        const Model::Receive receive = some_receive();
        Segments segments = new_sink(receive.sender);
        ok(dapple_tag_recv(handles_[receive.sender], segments.size(), segments.data(), cookie(id_),
                           receive.tag, receive.ignore));
        model_.post(receive);
    }

    void probe(bool claims) {
        const Model::Receive wanted = some_receive();
        DAPPLE_TAG_MESSAGE found{};
        const DAT_RETURN status = (claims ? dapple_tag_claim : dapple_tag_probe)(
            handles_[wanted.sender], wanted.tag, wanted.ignore, &found);
        const auto message = model_.find(wanted);
        REQUIRE(status == (message != model_.messages.end() ? DAT_SUCCESS : DAT_QUEUE_EMPTY));
        if (status != DAT_SUCCESS) return;
        check(*message, found.ep_handle, found.tag, found.length, found.has_data, found.data);
        REQUIRE((found.claim != 0) == claims);
        if (!claims) return;
        claims_.emplace_back(found.claim, *message);
        model_.messages.erase(message);
    }

    void receive_claimed() {
        std::swap(claims_[roll(claims_.size())], claims_.back());
        const auto [claim, message] = claims_.back();
        claims_.pop_back();
        const int source = roll(2) == 0 ? kAnySender : message.sender;
        Segments segments = new_sink(source);
        const auto post = [&, claim = claim] {
            return dapple_tag_recv_claimed(handles_[source], segments.size(), segments.data(),
                                           cookie(id_), claim);
        };
        ok(post());
        fails(post(), DAT_INVALID_PARAMETER);
        model_.due[id_] = message;
        if (message.sender == model_.gone && message.length >= kLong) model_.due[id_].reset();
    }

    // Mostly one that was posted lately, which may have matched.
    void cancel() {
        const std::uint64_t id = id_ - std::min<std::uint64_t>(id_, roll(10));
        const auto posted = posted_.find(id);
        const int source = posted != posted_.end() ? posted->second.second : kAnySender;
        const bool is_waiting = model_.flush([&](const auto& receive) { return receive.id == id; });
        REQUIRE(dapple_tag_cancel(handles_[source], cookie(id)) ==
                (is_waiting ? DAT_SUCCESS : DAT_QUEUE_EMPTY));
    }

    void end_turn() {
        if (!std::exchange(is_in_turn_, false)) return;
        ok(dapple_tag_inject(senders_[turn_].handle, nullptr, 0, kEndOfTurn, nullptr));
        DAPPLE_TAG_MESSAGE last{};
        REQUIRE(eventually([&] {
            take_completions();
            return dapple_tag_claim(handles_[turn_], kEndOfTurn, 0, &last) == DAT_SUCCESS;
        }));
    }

    // Afterwards only long messages that have not matched are still being sent.
    void settle() {
        end_turn();
        const auto is_waiting = [&](const auto& send) {
            const auto is_it = [&](const Model::Message& one) { return one.id == send.first; };
            return send.second.length >= kLong &&
                   (std::ranges::any_of(model_.messages, is_it) ||
                    std::ranges::any_of(claims_, is_it, &Claim::second));
        };
        REQUIRE(eventually([&] {
            take_completions();
            return model_.due.empty() && std::ranges::all_of(sends_, is_waiting);
        }));
    }

    void lose_a_sender() {
        settle();
        const int sender = static_cast<int>(roll(kSenders));
        model_.lose(sender);
        ok(dat_ep_disconnect(senders_[sender].handle, DAT_CLOSE_ABRUPT_FLAG));
        receivers_[sender].expect_end();
    }

    void finish() {
        settle();
        // The model's messages are all that wait, and in its order.
        for (const Model::Message& message : model_.messages) {
            DAPPLE_TAG_MESSAGE found{};
            ok(dapple_tag_claim(handles_[kAnySender], 0, kAnyTag, &found));
            check(message, found.ep_handle, found.tag, found.length, found.has_data, found.data);
        }
        DAPPLE_TAG_MESSAGE more{};
        CHECK(dapple_tag_probe(handles_[kAnySender], 0, kAnyTag, &more) == DAT_QUEUE_EMPTY);
        for (const Model::Receive& receive : model_.receives) {
            ok(dapple_tag_cancel(handles_[receive.sender], cookie(receive.id)));
        }
    }

    void check(const Model::Message& message, DAT_EP_HANDLE ep, std::uint64_t tag,
               std::size_t length, DAT_BOOLEAN has_data, std::uint64_t data) const {
        INFO("the message of step ", message.id);
        REQUIRE(ep == handles_[message.sender]);
        REQUIRE(tag == message.tag);
        REQUIRE(length == message.length);
        REQUIRE((has_data == DAT_TRUE) == message.data.has_value());
        REQUIRE(data == message.data.value_or(0));
    }

    void on_sent(const Done& done, int sender) {
        auto send = sends_.extract(done.user_cookie.as_64);
        // One that has arrived is flushed if its sender had yet to hear of that.
        if (send.empty() && sender == model_.gone)
            send = suppressed_.extract(done.user_cookie.as_64);
        REQUIRE(!send.empty());
        REQUIRE(send.mapped().sender == sender);
        REQUIRE(done.tag == send.mapped().tag);
        REQUIRE(done.status == (sender == model_.gone ? DAT_DTO_ERR_FLUSHED : DAT_DTO_SUCCESS));
        sources_.part(send.key() * kSlot, send.mapped().length).clear();
    }

    void on_received(const Done& done, int source) {
        INFO("the receive of step ", done.user_cookie.as_64);
        const auto due = model_.due.extract(done.user_cookie.as_64);
        REQUIRE(!due.empty());
        const auto& [sink, posted_to] = posted_.at(due.key());
        REQUIRE(posted_to == source);
        REQUIRE(done.posted_to == handles_[source]);
        const std::optional<Model::Message>& message = due.mapped();
        if (!message) {
            REQUIRE(done.status == DAT_DTO_ERR_FLUSHED);
            return;
        }
        const std::size_t placed = std::min(message->length, sink.size);
        REQUIRE(done.status ==
                (placed < message->length ? DAT_DTO_ERR_LOCAL_LENGTH : DAT_DTO_SUCCESS));
        check(*message, done.ep_handle, done.tag, done.transfered_length, done.has_data, done.data);
        REQUIRE(sink.part(0, placed).holds(message->id));
        REQUIRE(sink.part(placed, 1).is_clear());
    }

    void take_completions() {
        DAT_EVENT event{};
        const auto has_one = [&](DAT_EVD_HANDLE evd) { return dat_evd_dequeue(evd, &event) == 0; };
        for (int i = 0; i < kSenders; ++i) {
            while (has_one(senders_[i].requests)) on_sent(done_of(event), i);
            while (has_one(receivers_[i].receives)) on_received(done_of(event), i);
        }
        while (has_one(group_evd_)) on_received(done_of(event), kAnySender);
    }

    using Claim = std::pair<std::uint64_t, Model::Message>;

    std::mt19937_64 dice_;
    const Region sources_;
    const Region sinks_;
    const DAT_EVD_HANDLE group_evd_;
    std::array<Endpoint, kSenders> senders_{};
    std::array<Endpoint, kSenders> receivers_{};
    std::array<DAPPLE_TAG_SOURCE, kSenders + 1> handles_{};

    Model model_;
    std::uint64_t id_ = 0;
    int turn_ = 0;
    bool is_in_turn_ = false;
    std::map<std::uint64_t, Model::Message> sends_;  // whose completions are to come
    std::map<std::uint64_t, Model::Message> suppressed_;
    std::map<std::uint64_t, std::pair<Region, int>> posted_;  // each receive's sink and source
    std::vector<Claim> claims_;
};

TEST_CASE("tagged: random traffic matches as the model says") {
    for (int seed = 1; seed <= rounds(10); ++seed) {
        const TaggedWalk walk(seed, device().emulated ? 200 : 400);
    }
}

}  // namespace
}  // namespace dapple::test::tags
