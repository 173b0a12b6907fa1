#include "dapl/tagged/connection.h"

#include <algorithm>
#include <chrono>

namespace dapple::tagged {
namespace {

using adapter::Diagnosis;

// A peer that goes away may break a lane just before we hear how its EP ended.
constexpr std::chrono::milliseconds kWaitForEnd{50};
// A peer that has disconnected has closed its lanes too, and their last messages may be on the way.
constexpr std::chrono::seconds kWaitForLanes{1};

}  // namespace

Connection::Connection(Ia& ia, const Channel::Settings& settings, OnEnd on_end)
    : on_end_(std::move(on_end)),
      review_(ia.reactor(), [this] { review(); }),
      patience_(ia.reactor(), [this] { end_ ? settle() : break_off(); }),
      channel_(ia, settings, {lanes_[0], lanes_[1], review_}) {}

bool Connection::are_both(LaneEnd::State state) const noexcept {
    return std::ranges::all_of(lanes_, [&](const LaneEnd& lane) { return lane.state == state; });
}

// Connecting.

void Connection::connect(adapter::QueuePair& own, const adapter::Destination& peer,
                         PrivateData data, Deadline deadline) {
    own_ = &own;
    dialled_ = peer;
    own.connect(peer, with_offer(data), deadline);
}

void Connection::accept(adapter::QueuePair& own, adapter::ConnectionRequest& request,
                        const std::shared_ptr<Doorway>& doorway, PrivateData data) {
    own_ = &own;
    dialled_.reset();  // a connect may have failed to start
    try {
        if (!doorway) {
            is_refused_.store(true, std::memory_order_relaxed);
            return own.accept(request, data);
        }
        token_ = invitation_.emplace(doorway, static_cast<Guest&>(*this)).token();
        own.accept(request, encode(Answer{data, token_}));
    } catch (...) {
        is_refused_.store(false, std::memory_order_relaxed);
        invitation_.reset();
        throw;
    }
}

PrivateData Connection::on_established(PrivateData data) noexcept {
    const auto answer = dialled_ ? find_answer(data) : std::nullopt;
    if (!answer && !invitation_) {
        refuse();
        return data;
    }
    if (answer) token_ = answer->token;
    phase_ = Phase::opening_lanes;
    review_.raise();
    return answer ? answer->data : data;
}

void Connection::refuse() noexcept {
    is_refused_.store(true, std::memory_order_relaxed);
    phase_ = Phase::running;
    give_up_idle_lanes();
    channel_.close();
}

void Connection::on_lane_request(const Greeting& greeting,
                                 std::unique_ptr<adapter::ConnectionRequest> request) noexcept {
    LaneEnd& lane = lanes_[static_cast<std::size_t>(greeting.lane)];
    if (lane.state != LaneEnd::State::idle) return;
    lane.request = std::move(request);
    peer_terms_ = greeting.terms;
    review_.raise();
}

void Connection::open_lanes() noexcept try {
    for (LaneEnd& lane : lanes_) {
        if (lane.state == LaneEnd::State::idle && (dialled_ || lane.request)) open(lane);
    }
} catch (const std::exception& error) {
    failure_.emplace().blame_this_process(error);
    break_off();
}

// The state changes first, since the adapter may report the outcome before it returns.
void Connection::open(LaneEnd& lane) {
    const std::vector<std::byte> greeting = encode(Greeting{token_, lane.name, channel_.terms()});
    lane.state = LaneEnd::State::connecting;
    try {
        if (dialled_) return lane.queue_pair().connect(*dialled_, greeting, kNever);
        lane.queue_pair().accept(*std::exchange(lane.request, {}), greeting);
    } catch (...) {
        lane.state = LaneEnd::State::closed;
        throw;
    }
}

void Connection::LaneEnd::on_established(std::uint16_t /*local_port*/, PrivateData data) noexcept {
    state = State::open;
    if (const auto greeting = find_greeting(data); greeting && greeting->token == owner.token_) {
        owner.peer_terms_ = greeting->terms;
    }
    owner.review_.raise();
}

// An observer may not call the adapter, so each step waits for this.
void Connection::review() noexcept {
    using enum LaneEnd::State;
    if (has_left_) return;
    if (std::ranges::count(lanes_, idle, &LaneEnd::state) == 0) invitation_.reset();
    if (end_) return close_lanes(end_->event != DAT_CONNECTION_EVENT_DISCONNECTED);

    std::optional<adapter::Cause> fault = channel_.fault();
    if (are_both(LaneEnd::State::open) && !peer_terms_) fault = adapter::Cause::bad_frame;
    if (fault) {
        failure_ = Diagnosis{.cause = *fault, .detail = ENOMEM};
        return break_off();
    }

    if (phase_ == Phase::opening_lanes) open_lanes();
    if (phase_ == Phase::opening_lanes && are_both(LaneEnd::State::open) && peer_terms_) {
        phase_ = Phase::running;
        channel_.start(*peer_terms_);
    }
    if (!wants_to_close_) return;
    if (phase_ == Phase::running && channel_.await_drain()) {
        phase_ = Phase::closing_lanes;
        for (LaneEnd& lane : lanes_) {
            if (lane.state == LaneEnd::State::open) lane.queue_pair().disconnect(true);
        }
    }
    if (phase_ != Phase::closing && are_both(closed)) {
        phase_ = Phase::closing;
        own_->disconnect(true);
    }
}

// Closing.

// The EP's own queue pair goes last in a graceful close, so that the peer hears of the end after
// all the messages. Otherwise it goes first, so that the peer knows why a lane has broken.
void Connection::disconnect(bool graceful) noexcept {
    if (graceful && !is_refused()) {
        wants_to_close_ = true;
        return review_.raise();
    }
    phase_ = Phase::closing;
    own_->disconnect(graceful);
    close_lanes(true);
}

void Connection::break_off() noexcept {
    if (has_left_ || !failure_) return;
    is_broken_ = true;
    disconnect(false);
}

void Connection::close_lanes(bool even_open_ones) noexcept {
    for (LaneEnd& lane : lanes_) {
        if (lane.state == LaneEnd::State::connecting ||
            (lane.state == LaneEnd::State::open && even_open_ones)) {
            lane.queue_pair().disconnect(false);
        }
    }
}

void Connection::give_up_idle_lanes() noexcept {
    for (LaneEnd& lane : lanes_) {
        if (lane.state == LaneEnd::State::idle) lane.state = LaneEnd::State::closed;
        lane.request.reset();
    }
}

void Connection::report_close() noexcept {
    for (LaneEnd& lane : lanes_) lane.queue_pair().report_close();
}

void Connection::settle() noexcept {
    if (end_ && !has_left_) close_lanes(true);
}

void Connection::on_closed(DAT_EVENT_NUMBER event, PrivateData data,
                           const Diagnosis& why) noexcept {
    end_ = {event, why};
    if (is_broken_ && failure_) {
        end_ = {DAT_CONNECTION_EVENT_BROKEN, *failure_};
        end_->why.transport = why.transport;
    }
    phase_ = Phase::closing;
    give_up_idle_lanes();
    patience_.start(kWaitForLanes);
    review_.raise();
    finish_if_over(data);
}

void Connection::LaneEnd::on_closed(DAT_EVENT_NUMBER event, PrivateData /*data*/,
                                    const Diagnosis& why) noexcept {
    state = State::closed;
    if (event != DAT_CONNECTION_EVENT_DISCONNECTED && !owner.end_ && !owner.failure_) {
        owner.failure_ = why;
        owner.patience_.start(kWaitForEnd);
    }
    owner.review_.raise();
    owner.finish_if_over();
}

// Only a rejection has data, and then no lane has started.
void Connection::finish_if_over(PrivateData data) noexcept {
    if (has_left_ || !are_both(LaneEnd::State::closed)) return;
    channel_.close();
    if (!end_) return;
    const End end = *end_;
    patience_.cancel();
    on_end_(end.event, data, end.why);
}

}  // namespace dapple::tagged
