#include "test/soak/conversation.h"

#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <utility>

#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

// A cookie is the conversation's number, then this bit, the round, and the place in the queue.
constexpr std::uint32_t kReceiveBit = 1U << 31;

struct Outcome {
    explicit Outcome(const DAT_EVENT& event) {
        if (event.event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
            const auto& bind = event.event_data.rmr_completion_event_data;
            cookie = bind.user_cookie.as_64;
            status = bind.status;
        } else {
            const auto& dto = event.event_data.dto_completion_event_data;
            cookie = dto.user_cookie.as_64;
            status = dto.status;
            ep = dto.ep_handle;
        }
    }

    std::uint64_t cookie;
    DAT_DTO_COMPLETION_STATUS status;
    std::optional<DAT_EP_HANDLE> ep;
};

}  // namespace

std::uint32_t Conversation::addressee(const DAT_EVENT& completion) {
    return Outcome(completion).cookie >> 32;
}

DAT_DTO_COOKIE Conversation::cookie(bool receive, std::uint32_t index) const {
    return {.as_64 = std::uint64_t{number_} << 32 | (receive ? kReceiveBit : 0) |
                     round_->number() << 16 | index};
}

Conversation::Conversation(const Site& site, Dispatchers evds, std::uint32_t number,
                           const Hello& hello, unsigned side, Counter* successes)
    : site_(site),
      script_(hello.seed, site.abilities),
      hello_(hello),
      number_(number),
      side_(side),
      peer_(side == 0 ? hello.callee : hello.caller),
      is_ordered_(evds.transfers == evds.connections),
      successes_(successes) {
    const auto depth = static_cast<DAT_COUNT>(script_.depth);
    const DAT_EP_ATTR attributes{
        .service_type = DAT_SERVICE_TYPE_RC,
        .max_message_size = kLongestMessage,
        .max_rdma_size = kLongestMessage,
        .max_recv_dtos = depth,
        .max_request_dtos = depth,
        .max_recv_iov = kMostSegments,
        .max_request_iov = kMostSegments,
        .max_rdma_read_in = 4,
        .max_rdma_read_out = 4,
        .srq_soft_hw = DAT_HW_DEFAULT,
        .max_rdma_read_iov = static_cast<DAT_COUNT>(site.abilities.read_segments),
        .max_rdma_write_iov = kMostSegments};
    if (script_.has_shared_queue[side]) {
        DAT_SRQ_ATTR shape{depth, kMostSegments, DAT_SRQ_LW_DEFAULT};
        require(dat_srq_create(site.ia, site.pz, &shape, &srq_), "dat_srq_create");
        require(dat_ep_create_with_srq(site.ia, site.pz, evds.transfers, evds.transfers,
                                       evds.connections, srq_, &attributes, &ep_),
                "dat_ep_create_with_srq");
    } else {
        require(dat_ep_create(site.ia, site.pz, evds.transfers, evds.transfers, evds.connections,
                              &attributes, &ep_),
                "dat_ep_create");
    }
    begin_round(0);
}

Conversation::~Conversation() {
    if (!ep_freed_) require(dat_ep_free(ep_), "dat_ep_free");
    if (srq_ != DAT_HANDLE_NULL) require(dat_srq_free(srq_), "dat_srq_free");
}

void Conversation::connect(DAT_CONN_QUAL qualifier) {
    DAT_SOCK_ADDR address = site_.address;
    require(dat_ep_connect(ep_, &address, qualifier, DAT_TIMEOUT_INFINITE, sizeof hello_, &hello_,
                           DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
            "dat_ep_connect");
    if (script_.ending != Ending::withdrawn) return;
    if (const auto pause = Dice(hello_.seed).magnitude(10); pause > 8) ::usleep(pause);
    disconnect(DAT_CLOSE_ABRUPT_FLAG);
}

void Conversation::accept(DAT_CR_HANDLE request) {
    require(dat_cr_accept(request, ep_, sizeof hello_.seed, &hello_.seed), "dat_cr_accept");
}

void Conversation::begin_round(unsigned number) {
    round_.emplace(site_, script_, number, side_);
    requests_ = receives_ = {};
    Dice dice = script_.private_dice(number, side_).branch(0);
    // With one receive at a time, most messages come before theirs.
    receives_ahead_ = dice.one_in(4) ? 1 : script_.depth;
    cut_ = script_.ending == Ending::graceful ? round_->requests()
                                              : dice.below(round_->requests() + 1);
    post_receives();
}

void Conversation::post_receives() {
    for (; receives_.posted < round_->receives() && receives_.outstanding() < receives_ahead_;
         ++receives_.posted) {
        round_->post_receive(receives_.posted, ep_, srq_, cookie(true, receives_.posted));
    }
}

void Conversation::post_requests() {
    const std::uint32_t end =
        round_->is_invited() ? round_->requests() : round_->opening_requests();
    for (end_if_due();
         !disconnected_ && requests_.posted < end && requests_.outstanding() < script_.depth;
         end_if_due()) {
        round_->post_request(requests_.posted, ep_, cookie(false, requests_.posted));
        ++requests_.posted;
    }
}

bool Conversation::is_ender() const {
    return script_.ender == side_ || script_.ending == Ending::both_abrupt;
}

// The peer's invitation shows that it is in the last round too, and so expects the end.
void Conversation::end_if_due() {
    if (disconnected_ || !is_ender() || !is_in_last_round() || !round_->is_invited() ||
        requests_.posted < cut_) {
        return;
    }
    switch (script_.ending) {
        case Ending::graceful:
            return disconnect(DAT_CLOSE_GRACEFUL_FLAG);
        case Ending::ep_freed:
            require(dat_ep_free(ep_), "dat_ep_free");
            disconnected_ = ep_freed_ = true;
            return;
        case Ending::revoked:
            if (!revoked_ && requests_.ended >= round_->opening_requests()) {
                round_->revoke();
                revoked_ = true;
            }
            // The peer may have had no more use for the memory.
            if (is_round_complete()) disconnect(DAT_CLOSE_ABRUPT_FLAG);
            return;
        default:
            return disconnect(DAT_CLOSE_ABRUPT_FLAG);
    }
}

void Conversation::disconnect(DAT_CLOSE_FLAGS flags) {
    require(dat_ep_disconnect(ep_, flags), "dat_ep_disconnect");
    disconnected_ = true;
}

bool Conversation::is_round_complete() const {
    return requests_.ended == round_->requests() && receives_.ended == round_->receives() &&
           !requests_.has_failed && !receives_.has_failed;
}

Conversation::State Conversation::advance() {
    if (closed_ || ep_freed_) {
        audit();
        return State::over;
    }
    if (Clock::now() - last_event_ > site_.options.patience) fail("it has stalled");
    // The failure tells only one end's side of it.
    if (Clock::now() - last_event_ > site_.options.patience / 2 && !std::exchange(warned_, true)) {
        std::fprintf(stderr, "soak: connection %#" PRIx64 ", side %u, round %u is slow\n  %s\n",
                     hello_.seed, side_, round_->number(), describe().c_str());
    }
    if (!established_) return State::waiting;

    if (is_round_complete() && !is_in_last_round()) begin_round(round_->number() + 1);
    post_receives();
    post_requests();
    return ep_freed_ ? State::busy : State::waiting;
}

bool Conversation::anything_goes() const {
    return is_orphaned() || (script_.ending == Ending::withdrawn && side_ == 1) ||
           (script_.ending == Ending::revoked && is_in_last_round());
}

bool Conversation::may_be_flushed(bool receive) const {
    if (script_.ending == Ending::rejected || script_.ending == Ending::withdrawn) return true;
    if (!is_in_last_round()) return false;
    // What was posted before a graceful disconnect is carried out, and arrives.
    return script_.ending != Ending::graceful || receive == is_ender();
}

bool Conversation::expects(DAT_EVENT_NUMBER ending) const {
    if (anything_goes()) return true;
    if (script_.ending == Ending::rejected) return ending == DAT_CONNECTION_EVENT_PEER_REJECTED;
    const bool peer_ends_it = script_.ending == Ending::both_abrupt || !is_ender();
    return ending == DAT_CONNECTION_EVENT_DISCONNECTED &&
           (disconnected_ || (peer_ends_it && established_ && is_in_last_round()));
}

void Conversation::pass_suppressed(std::uint32_t end) {
    for (; requests_.ended < end; ++requests_.ended) {
        if (!round_->is_suppressed(requests_.ended) || requests_.has_failed) {
            fail(text("a lost completion, of request %u", requests_.ended));
        }
        count_success(requests_.ended, nullptr);
    }
}

void Conversation::count_success(std::uint32_t request, const DAT_EVENT* event) {
    round_->check_request(request, event);
    // A bind, which comes before the invitation, needs nothing of the peer.
    if (request + 1 < round_->opening_requests()) return;
    site_.ledger.delivery(hello_.seed, side_)
        .note_success(hello_.seed, {round_->number(), request});
    check_delivery(side_);
}

void Conversation::check_delivery(unsigned sender) const {
    const auto lost = site_.ledger.delivery(hello_.seed, sender).lost(hello_.seed);
    if (!lost) return;
    const Step step = script_.turn(lost->round, sender).steps[lost->step];
    fail(text("%s: side %u, round %u, step %u%s",
              step.kind == Kind::write ? "a write succeeded and is not in place"
                                       : "a message succeeded and was never received",
              sender, lost->round, lost->step,
              (step.flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0 ? ", suppressed" : ""));
}

void Conversation::on_completion(const DAT_EVENT& event) {
    last_event_ = Clock::now();
    const Outcome outcome(event);
    const bool receive = (outcome.cookie & kReceiveBit) != 0;
    const std::uint32_t index = outcome.cookie & 0xFFFF;
    Queue& queue = receive ? receives_ : requests_;
    const auto fail_for = [&](const char* what) {
        fail(text("%s, of %s %u with status %d", what, receive ? "receive" : "request", index,
                  outcome.status));
    };
    if (outcome.cookie != cookie(receive, index).as_64 || index < queue.ended) {
        fail_for("a doubled or late completion");
    }
    if (index >= queue.posted || outcome.ep.value_or(ep_) != ep_) fail_for("a false completion");
    if (!receive) pass_suppressed(index);
    if (index != queue.ended) fail(text("a lost completion, of receive %u", queue.ended));
    ++queue.ended;

    if (outcome.status != DAT_DTO_SUCCESS) {
        const bool flushed = outcome.status == DAT_DTO_ERR_FLUSHED;
        if (!anything_goes() && !(flushed && may_be_flushed(receive))) {
            fail_for("a failure without cause");
        }
        queue.has_failed = true;
        site_.ledger.totals.failed_operations.add();
        return;
    }
    if (queue.has_failed) fail_for("a success after a failure");
    if (is_ordered_ && (!established_ || closed_)) fail_for("a success outside the connection");
    if (successes_ != nullptr) successes_->add();
    if (receive) return round_->check_receive(index, event);
    if (round_->is_suppressed(index)) fail_for("a suppressed completion");
    count_success(index, &event);
}

void Conversation::on_connection_event(const DAT_EVENT& event) {
    last_event_ = Clock::now();
    const DAT_EVENT_NUMBER number = event.event_number;
    const bool opens = number == DAT_CONNECTION_EVENT_ESTABLISHED;
    if (closed_ ||
        (opens ? established_ || script_.ending == Ending::rejected : !expects(number))) {
        fail(text("connection event %#x without cause", number));
    }
    const auto& data = event.event_data.connect_event_data;
    if (side_ == 0 && (opens || number == DAT_CONNECTION_EVENT_PEER_REJECTED) &&
        (data.private_data_size < DAT_COUNT{sizeof hello_.seed} ||
         std::memcmp(data.private_data, &hello_.seed, sizeof hello_.seed) != 0)) {
        fail("a wrong byte in the private data");
    }
    (opens ? established_ : closed_) = true;
}

// All flushes are queued by the time that the connection's end is told.
void Conversation::audit() {
    pass_suppressed(requests_.posted);
    // A shared queue keeps the receives that no message has drawn.
    const bool owed = srq_ == DAT_HANDLE_NULL || (!anything_goes() && !may_be_flushed(true));
    if (owed && receives_.outstanding() != 0) {
        fail(text("a lost completion, of receive %u", receives_.ended));
    }
    site_.ledger.delivery(hello_.seed, 1 - side_)
        .note_missing(hello_.seed, round_->first_missing());
    check_delivery(1 - side_);

    Ledger::Totals& totals = site_.ledger.totals;
    if (side_ == 0 && established_) totals.connections.add();
    if (is_orphaned()) {
        (established_ ? totals.orphaned_connections : totals.orphaned_handshakes).add();
    }
}

std::string Conversation::describe() const {
    return text(
        "peer %u, ending %d by side %u after %u rounds, depth %u, shared queues %d%d; "
        "established %d, invited %d, disconnected %d, orphaned %d; "
        "of %u requests %u posted and %u ended; of %u receives %u and %u; %.1f s old",
        peer_.worker, static_cast<int>(script_.ending), script_.ender, script_.rounds,
        script_.depth, script_.has_shared_queue[0], script_.has_shared_queue[1], established_,
        round_->is_invited(), disconnected_, is_orphaned(), round_->requests(), requests_.posted,
        requests_.ended, round_->receives(), receives_.posted, receives_.ended,
        std::chrono::duration<double>(Clock::now() - start_).count());
}

void Conversation::fail(const std::string& what) const { round_->fail(what + "\n  " + describe()); }

}  // namespace dapple::soak
