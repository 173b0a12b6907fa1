#include "soft_adapter/shm/dialer.h"

#include <cstdio>

namespace dapple::soft::shm {

using adapter::Cause;

Dialer::Dialer(Hub& hub, std::uint16_t port, const Greeting& greeting, Handlers handlers)
    : hub_(hub),
      port_(port),
      number_(hub.reserve_number()),
      greeting_(greeting),
      handlers_(std::move(handlers)),
      timer_(hub.engine().reactor(), [this] { retry(); }),
      shortage_(hub.retries(), [this] { send_files(); }) {
    greeting_.channel = number_.value();
    greeting_.identity = hub.identity();
    attempt();
}

void Dialer::attempt() {
    socket_ = new_socket();
    const Dialled outcome = dial(socket_, port_);
    if (outcome == Dialled::busy) redial_.renew_patience();
    diagnosis_.cause =
        outcome == Dialled::nobody_there ? Cause::not_listening : Cause::not_accepted;

    // Anybody can bind our name, so nothing is sent until we know who did.
    if (const auto pid = outcome == Dialled::connected ? own_users_peer(socket_) : std::nullopt) {
        listener_ = *pid;
        watch_.emplace(hub_.engine().reactor(), socket_.get(), [this] { on_readable(); });
        if (send_greeting(socket_, greeting_) == Sent::done) return;
        watch_.reset();
        diagnosis_.cause = Cause::turned_away;
    } else if (outcome == Dialled::connected) {
        diagnosis_.cause = Cause::not_listening;
    }
    const auto pause = redial_.next_pause();
    out_of_patience_ = !pause;
    timer_.start(pause.value_or(Clock::duration{}));
}

void Dialer::retry() noexcept try {
    if (!out_of_patience_) {
        attempt();
    } else {
        give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
} catch (const std::exception& error) {
    fail(error);
}

void Dialer::on_readable() noexcept try {
    if (auto message = receive_greeting(socket_)) {
        take(*message);
    } else {
        refuse(Cause::turned_away);
    }
} catch (const std::exception& error) {
    fail(error);
}

void Dialer::take(Received& message) {
    const Greeting& greeting = message.greeting;
    if (!greeting.has_our_layout()) {
        std::snprintf(diagnosis_.words.data(), diagnosis_.words.size(),
                      "layout %u and this process %u", unsigned{greeting.version},
                      unsigned{kLayoutVersion});
        refuse(Cause::other_layout);
    } else if (stage_ == Stage::called && greeting.kind == Greeting::Kind::ready) {
        stage_ = Stage::invited;
        turn_.emplace(hub_.calls_out(), greeting.identity, [this] { send_files(); });
        if (turn_->has_come()) send_files();
    } else if (stage_ == Stage::sent_files && greeting.kind == Greeting::Kind::files) {
        stage_ = Stage::introduced;
        turn_.reset();
        peer_ = hub_.peer_for(listener_, message.files[page_file], message.files[keys_file],
                              std::move(message.region_file));
    } else if (stage_ == Stage::introduced && greeting.kind == Greeting::Kind::accept) {
        finish(greeting);
    } else if (stage_ == Stage::introduced && greeting.kind == Greeting::Kind::reject) {
        give_up(DAT_CONNECTION_EVENT_PEER_REJECTED, greeting.private_data());
    } else {
        refuse(Cause::turned_away);
    }
}

// If the listener has gone, the socket will say so.
void Dialer::send_files() noexcept try {
    segment_ = SharedFile::create("dapple-rings", sizeof(Segment), Mapping::Mode::read_write);
    const Fd rings = std::move(segment_.file);
    const Sent sent = send_attachments(
        socket_,
        {hub_.page_descriptor().get(), hub_.engine().keys().descriptor().get(), rings.get()},
        hub_.region_file());
    if (sent == Sent::too_many_in_flight) {
        shortage_.wait();
    } else {
        stage_ = Stage::sent_files;
    }
} catch (const std::exception& error) {
    fail(error);
}

void Dialer::finish(const Greeting& acceptance) {
    watch_.reset();
    const auto connected = std::move(handlers_.connected);  // it outlives this dialer
    connected(std::move(number_),
              {std::move(socket_), std::move(segment_.memory), std::move(peer_), 0,
               acceptance.channel, acceptance.origin},
              acceptance.private_data());
}

void Dialer::fail(const std::exception& error) noexcept {
    diagnosis_.blame_this_process(error);
    give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void Dialer::refuse(Cause cause) noexcept {
    diagnosis_.cause = cause;
    give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void Dialer::give_up(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    const auto refused = std::move(handlers_.refused);  // it outlives this dialer
    refused(event, data);
}

}  // namespace dapple::soft::shm
