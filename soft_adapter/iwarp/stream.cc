#include "soft_adapter/iwarp/stream.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/mapping.h"
#include "base/sanitizer.h"
#include "soft_adapter/iwarp/sockets/socket.h"

namespace dapple::soft::iwarp {

static_assert(FrameParser<>::kMostVectors > kMaxSegments);

namespace {

GroupTimers& timers_of(Context& context) noexcept { return context.engine.scheduler().timers(); }

}  // namespace

Stream::Stream(Context& context, ConnectedQueuePair& queue_pair, Fd socket, const Terms& terms)
    : context_(context),
      queue_pair_(queue_pair),
      group_(queue_pair.group()),
      poller_(group_.poller<StreamPoller>(Medium::tcp, context)),
      socket_(std::move(socket)),
      writer_(context.engine.keys(), *this, context.options, terms.crc),
      requester_(queue_pair, writer_, terms),
      acknowledger_(queue_pair, writer_),
      receiver_(queue_pair, requester_, acknowledger_, writer_, terms),
      backlog_(receiver_),
      parser_(backlog_, terms.crc),
      round_trip_(round_trip_time(socket_)),
      may_send_(terms.initiator),
      hold_timer_(timers_of(context), group_, [this] { on_hold_over(); }),
      last_call_timer_(timers_of(context), group_, [this] { on_last_call(); }),
      peer_timer_(timers_of(context), group_, [this] { check_peer(); }),
      doubt_timer_(timers_of(context), group_, [this] { on_doubt(); }),
      idle_timer_(timers_of(context), group_, [this] { check_idleness(); }) {
    tune_for_peer(socket_);
    poller_.add(*this, socket_.get(), EPOLLIN);
    note_activity();
    // A ready signal is awaited for as long as the peer's host answers, since it may be suspended.
    if (!may_send_ && !terms.ready.any()) hold_timer_.start(kResponderHold);
    // No second ack goes until the peer has answered in kind, so this one asks for every ack.
    if (terms.initiator && terms.offers_acks()) acknowledger_.update({.wants_acks = true});
}

Stream::~Stream() {
    if (socket_) poller_.remove(*this);
}

void Stream::on_hold_over() noexcept {
    may_send_ = true;
    flush();
}

void Stream::transmit() noexcept {
    SendQueue& requests = queue_pair_.requests();
    was_queried_ = false;
    // A reply: the peer will probably ack it, and then send another message that wants an ack.
    if (std::exchange(acked_at_once_, false)) peeks_left_ = 2;
    const bool is_closing = queue_pair_.is_closing();
    if (is_closing) requester_.ask_about_posted();
    // A full socket says when it has room.
    if (socket_full_) return;
    const bool is_small = !requests.empty() && requests[requests.size() - 1].length < kLongestHeld;
    if (!is_small || is_closing) return flush();
    if (held_posts_ != 0) {
        burst_.count_post();
        if (++held_posts_ < FrameWriter::kRequestRoom) return;
    } else if (!burst_.is_worth_holding(poller_.polls())) {
        return flush();
    } else if (try_to_hold()) {
        return settle();
    }
    // The rest of the burst can then wait for that answer.
    requester_.ask_about_posted();
    flush();
}

// The program may never call again, so posts wait only for an answer that is on its way.
bool Stream::try_to_hold() noexcept {
    if (!requester_.is_answer_due()) return false;
    // One that has come already would wake the service thread for nothing.
    if (read()) update_ack();
    if (!requester_.is_answer_due() || !writer_.is_idle() || !poller_.hold(*this, round_trip_)) {
        return false;
    }
    held_posts_ = 1;
    start_doubt();  // a peer that is stopped gives no answer
    return true;
}

void Stream::flush() noexcept {
    write();
    burst_.on_written();
    settle();
}

[[gnu::flatten, gnu::noinline]] void Stream::write() noexcept {
    if (std::exchange(held_posts_, 0) != 0) StreamPoller::release(*this);
    if (!may_send_ || output_failed_ || fault()) [[unlikely]] {
        return;
    }
    feed_writer();
    while (!writer_.is_idle() && !requester_.has_failed()) {
        if (!std::exchange(checking_peer_, true)) [[unlikely]] {
            peer_timer_.start(delivery_check_period(context_.options.peer_timeout));
        }
        const FrameWriter::Result result = writer_.write(socket_.get(), group_);
        socket_full_ = result == FrameWriter::Result::socket_full;
        output_failed_ = result == FrameWriter::Result::socket_failed;
        if (output_failed_) note_error(errno);
        if (result == FrameWriter::Result::key_revoked) own_fault_ = Fault::invalid_key;
        if (result != FrameWriter::Result::drained) break;
        feed_writer();
        socket_full_ = group_.is_spent() && !writer_.is_idle();
        if (socket_full_) break;
    }
    if (requester_.has_unasked()) start_doubt();
    // The peer may have said why before it went.
    if (output_failed_) [[unlikely]]
        read_last_words();
}

[[gnu::noinline]] void Stream::read_last_words() noexcept { read(); }

void Stream::feed_writer() noexcept {
    requester_.feed();
    update_ack();
}

void Stream::update_ack() noexcept {
    if (requester_.gets_acks()) {
        acknowledger_.update({.wants_acks = requester_.wants_acks(),
                              .wants_credit = requester_.wants_credit(),
                              .lacks_receive = is_waiting_for_receive()});
    }
}

void Stream::start_doubt() noexcept {
    if (requester_.confirmed() < renew_doubt_at_) [[likely]] {
        return;
    }
    renew_doubt_at_ = requester_.confirmed() + kMessagesToDispelDoubt;
    doubt_timer_.start(kLongestDoubt);
}

void Stream::on_doubt() noexcept {
    renew_doubt_at_ = 0;
    requester_.ask_about_all();
    if (!socket_full_) flush();
}

// A program that looks twice with no post between is waiting for its requests.
void Stream::on_queried() noexcept {
    if (!std::exchange(was_queried_, true) || !requester_.has_unasked()) return;
    requester_.ask_about_all();
    doubt_timer_.start({});
}

void Stream::on_written(const Outgoing& message) noexcept {
    if (message.role == Outgoing::Role::request) requester_.on_written();
    if (message.role == Outgoing::Role::response) receiver_.on_response_written();
}

bool Stream::read(bool may_peek) noexcept {
    receiver_.recheck_destination();
    bool any = false;
    Parser::Vectors storage;
    for (unsigned turn = 0; turn < kReadsPerTurn; ++turn) {
        if (input_ != Input::open || parser_.is_stopped() || receiver_.fault()) break;
        discard_peeked();
        const std::span<const iovec> vectors = parser_.prepare(storage);
        const bool peeks = std::exchange(may_peek, false) && vectors.size() == 1;
        if (peeks) storage[0].iov_len = std::min(storage[0].iov_len, kLongestPeek);
        const ssize_t size = vectors.size() == 1 ? ::recv(socket_.get(), vectors[0].iov_base,
                                                          vectors[0].iov_len, peeks ? MSG_PEEK : 0)
                                                 : ::readv(socket_.get(), vectors.data(),
                                                           static_cast<int>(vectors.size()));
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) break;
        any = true;
        sanitizer::acquired_from_peer();
        if (size <= 0) {
            input_ = size == 0 ? Input::ended : Input::failed;
            if (size < 0) note_error(errno);
            break;
        }
        if (peeks) {
            peeked_ = size;
            --peeks_left_;
        }
        group_.spend(size);
        const std::uint32_t messages = acknowledger_.messages();
        parser_.advance(size);
        if (acknowledger_.messages() != messages) {
            acked_at_once_ = acknowledger_.peer_wants_acks() && turn == 0 &&
                             static_cast<std::size_t>(size) < kLongestPeek;
        }
        // A short read has emptied the socket, and another would only delay the program.
        std::size_t room = 0;
        for (const iovec& vector : vectors) room += vector.iov_len;
        if (static_cast<std::size_t>(size) < room && !output_failed_) break;
    }
    if (!may_send_ && receiver_.has_heard()) {
        may_send_ = true;
        hold_timer_.cancel();
    }
    return any;
}

// At once, since a socket that closes with bytes unread resets its connection.
void Stream::discard_peeked() noexcept {
    if (peeked_ == 0) return;
    std::array<std::byte, kLongestPeek> bytes;
    const ssize_t size = std::exchange(peeked_, 0);
    if (::recv(socket_.get(), bytes.data(), size, 0) != size) input_ = Input::failed;
}

// When a read takes the second small segment since we last wrote, Linux sends an ACK in a packet of
// its own. If the bytes are only peeked at until our ack has gone, that packet serves for both.
[[gnu::flatten]] bool Stream::on_ready(std::uint32_t events) noexcept {
    const bool got_input = read(peeks_left_ != 0);
    if (!got_input && events == EPOLLIN && !receiver_.fault()) return false;
    if ((events & EPOLLERR) != 0) note_error(take_error(socket_));
    if ((events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) note_peer_closed();
    if (!socket_full_ || (events & EPOLLOUT) != 0) write();
    discard_peeked();
    settle();
    return true;
}

// The kernel tells an error only once, and afterwards the stream seems to have ended well. EPIPE
// means that it did: the peer closed first, and then refused what we sent.
[[gnu::cold]] void Stream::note_error(int error) noexcept {
    if (error == 0 || error == EPIPE) return;
    was_cut_off_ = true;
    fell_silent_ |= error != ECONNRESET;
}

[[gnu::cold]] void Stream::note_peer_closed() noexcept {
    if (!std::exchange(peer_has_closed_, true)) start_last_call();
}

// A peer that gets no acks may have told its program that the waiting sends succeeded. They are
// kept for long, but not for ever, since our program may want nothing but the closing event.
void Stream::start_last_call() noexcept {
    const bool may_have_succeeded = !requester_.gets_acks() && !was_cut_off_;
    last_call_timer_.start(may_have_succeeded ? context_.options.peer_timeout : kLastCall);
}

// What is still unread may be on its way to receives that are posted.
void Stream::on_last_call() noexcept {
    out_of_time_ = is_waiting_for_receive();
    if (!out_of_time_) start_last_call();
    settle();
}

void Stream::on_receive_posted() noexcept {
    if (!is_waiting_for_receive() && !acknowledger_.peer_wants_credit()) return;
    receiver_.recheck_destination();
    backlog_.replay();
    if (parser_.is_stopped() && !receiver_.fault()) parser_.advance(0);
    // The peer is being served, so it gets more time.
    if (peer_has_closed_) start_last_call();
    if (!socket_full_) write();
    settle();
}

void Stream::drain() noexcept {
    if (!socket_full_) write();  // held back, but posted before the disconnect
    read();
    settle();
}

bool Stream::is_waiting_for_receive() const noexcept {
    return !backlog_.empty() || parser_.is_stopped();
}

std::optional<Fault> Stream::fault() const noexcept {
    if (own_fault_) return own_fault_;
    return parser_.fault() ? parser_.fault() : receiver_.fault();
}

std::optional<DAT_EVENT_NUMBER> Stream::ending() const noexcept {
    if (fault() || receiver_.was_terminated() || requester_.has_failed() ||
        input_ == Input::failed) {
        return DAT_CONNECTION_EVENT_BROKEN;
    }
    const bool input_is_over = is_waiting_for_receive() ? out_of_time_ : input_ == Input::ended;
    if (!graceful_ && !input_is_over) return std::nullopt;
    return was_cut_off_ ? DAT_CONNECTION_EVENT_BROKEN : DAT_CONNECTION_EVENT_DISCONNECTED;
}

// A process that ends with bytes unread resets its connections, however it ends.
[[gnu::cold]] adapter::Cause Stream::cause_of_end() const noexcept {
    using enum adapter::Cause;
    if (receiver_.was_terminated()) {
        const Fault reason = receiver_.peers_reason();
        if (is_protection_fault(reason)) return key_refused_by_peer;
        if (is_buffer_fault(reason)) return request_refused_by_peer;
        return reason == Fault::bad_crc ? bad_crc : peer_failed;
    }
    if (fell_silent_) return peer_silent;
    const auto found = fault();
    if (!found) return was_cut_off_ ? peer_left : unknown;
    if (is_protection_fault(*found)) return key_refused_here;
    if (own_fault_) return peer_died;  // within a frame
    return *found == Fault::bad_crc ? bad_crc : bad_frame;
}

void Stream::settle() noexcept {
    const bool cut_short = input_ == Input::ended && !parser_.is_between_frames();
    if (cut_short && !fault()) own_fault_ = Fault::stream_catastrophe;
    graceful_ = queue_pair_.is_ready_to_close();
    if (const auto event = ending()) [[unlikely]] {
        queue_pair_.close(*event);
        return;
    }
    if (input_ == Input::ended || output_failed_) note_peer_closed();
    note_activity();

    std::uint32_t interest = socket_full_ && !output_failed_ ? std::uint32_t{EPOLLOUT} : 0;
    if (input_ == Input::open && !parser_.is_stopped()) {
        interest |= EPOLLIN;
    } else {
        // A hang-up is reported whatever is asked, so once it is known, ask for just one more
        // report.
        interest |= peer_has_closed_ ? EPOLLONESHOT : EPOLLRDHUP;
    }
    poller_.change(*this, interest);
}

void Stream::note_activity() noexcept {
    was_active_ = true;
    if (!std::exchange(holds_memory_, true)) start_idle_check();
}

// All streams check at the same moments, so that one wake-up serves them.
void Stream::start_idle_check() noexcept {
    idle_timer_.start(kIdleCheckPeriod - Clock::now().time_since_epoch() % kIdleCheckPeriod);
}

void Stream::check_idleness() noexcept {
    holds_memory_ = std::exchange(was_active_, false);
    if (holds_memory_) {
        start_idle_check();
        return;
    }
    writer_.shed_memory();
    Mapping::discard_private(parser_.spare_bytes());
    // Now rather than later, so that an idle process is not woken again.
    peer_timer_.cancel();
    check_peer();
}

void Stream::check_peer() noexcept {
    round_trip_ = round_trip_time(socket_);
    const Delivery delivery = check_delivery(socket_, context_.options.peer_timeout);
    checking_peer_ = delivery == Delivery::under_way;
    if (checking_peer_) peer_timer_.start(delivery_check_period(context_.options.peer_timeout));
    if (delivery == Delivery::hopeless) {
        note_error(ETIMEDOUT);
        input_ = Input::failed;
        settle();
    }
}

void Stream::shut(bool broken) noexcept try {
    poller_.remove(*this);
    Fd socket = std::move(socket_);
    if (input_ == Input::failed) return;
    // A Terminate is never answered with another.
    std::optional<Fault> reason;
    if (broken && !receiver_.was_terminated()) reason = fault().value_or(Fault::local_catastrophe);
    // The peer's requests before the one that we refuse should succeed, so they get their
    // responses.
    if (receiver_.fault() && !socket_full_ && !output_failed_ && !requester_.has_failed())
        writer_.write(socket.get(), group_);
    std::optional<Header> ack;
    if (requester_.gets_acks()) ack = acknowledger_.final_ack();
    context_.closer.close(std::move(socket), writer_.last_words(ack, reason), graceful_);
} catch (const std::exception&) {
    return;  // the socket has closed with less ceremony
}

}  // namespace dapple::soft::iwarp
