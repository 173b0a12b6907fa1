#include "verbs_adapter/ud_cm/simulation.h"

#include <algorithm>
#include <array>
#include <utility>

namespace dapple::verbs::ud_cm::simulation {

Fabric::Fabric(std::uint32_t seed, const Conditions& given) : conditions(given), random(seed) {}

// A host sends as it is destroyed, so all go while the fabric is still whole.
Fabric::~Fabric() {
    while (!hosts_.empty()) hosts_.pop_back();
}

Host& Fabric::add_host(const Timing& timing) {
    const auto lid = static_cast<std::uint16_t>(hosts_.size() + 1);
    return hosts_.emplace_back(*this, Station{.lid = lid, .queue = 17, .gid = {0xfe, 0x80}},
                               timing);
}

void Fabric::after(Clock::duration delay, std::function<void()> action) {
    events_.emplace(now_ + delay, std::move(action));
}

void Fabric::run_for(Clock::duration span) {
    const Deadline end = now_ + span;
    run_until(end);
    now_ = end;
}

void Fabric::run_until(Deadline end) {
    while (!events_.empty() && events_.begin()->first <= end) {
        const auto event = events_.extract(events_.begin());
        now_ = event.key();
        event.mapped()();
    }
}

std::size_t Fabric::count(Kind kind) const {
    return std::ranges::count(sent, kind, [](const Sent& one) { return one.packet.message.kind; });
}

void Fabric::carry(std::span<const std::byte> bytes) {
    const Packet packet = decode(bytes).value();
    sent.push_back({now_, packet});
    const Label& destination = packet.envelope.destination;
    if (destination.lid > hosts_.size() || (drops && drops(packet))) return;

    const auto happens = [&](double chance) { return std::bernoulli_distribution(chance)(random); };
    std::uniform_int_distribution<Clock::rep> delay(0, conditions.longest_delay.count());
    do {
        if (happens(conditions.loss)) continue;
        after(Clock::duration(delay(random)),
              [this, packet] { hosts_[packet.envelope.destination.lid - 1].arrive(packet); });
    } while (happens(conditions.copies));
}

void Side::on_answer(const Message& message) noexcept {
    if (message.kind == Kind::reply) {
        data = message.data;
        dialogue->confirm();
    }
    events.push_back(DAT_CONNECTION_EVENT_ESTABLISHED);
    if (datagram) dialogue.reset();
}

void Side::on_end(DAT_EVENT_NUMBER event, adapter::PrivateData given) noexcept {
    events.push_back(event);
    if (!given.empty()) data.assign(given.begin(), given.end());
    dialogue.reset();
}

Host::Host(Fabric& fabric, const Station& own, const Timing& timing)
    : station(own), protocol(*this, own, timing, fabric.random()), fabric_(fabric) {}

handshake::End Host::new_end(bool datagram) noexcept {
    return {.queue = ++last_queue_, .lid = station.lid, .mtu = 4, .datagram = datagram};
}

Side& Host::call(const Station& peer, std::vector<std::byte> data, bool datagram) {
    Side& side = sides.emplace_back();
    side.datagram = datagram;
    side.dialogue =
        protocol.call(peer, kPort, {Kind::request, new_end(datagram), std::move(data)}, side);
    return side;
}

Side& Host::accept(handshake::Request& request, std::vector<std::byte> data) {
    Side& side = sides.emplace_back();
    side.datagram = request.is_datagram();
    side.data = request.message().data;
    side.dialogue = request.answer({Kind::reply, new_end(side.datagram), std::move(data)}, side);
    return side;
}

std::unique_ptr<handshake::Request> Host::take() {
    auto request = std::move(requests.at(0));
    requests.pop_front();
    return request;
}

void Host::on_request(std::unique_ptr<handshake::Request> request) noexcept {
    requests.push_back(std::move(request));
    if (on_each_request) on_each_request();
}

void Host::send(const Station& /*peer*/, const Envelope& envelope,
                const Message& message) noexcept {
    std::array<std::byte, kMostPacketBytes> bytes{};
    fabric_.carry(std::span(bytes).first(encode(envelope, message, bytes)));
}

void Host::wake_at(Deadline time) noexcept {
    fabric_.after(time - now(), [this, alarm = ++alarms_] {
        if (alarm == alarms_) protocol.on_time();
    });
}

void Host::arrive(const Packet& packet) {
    if (waiting_ == fabric_.conditions.queue_depth) {
        ++fabric_.overruns;
        return;
    }
    ++waiting_;
    busy_until_ = std::max(busy_until_, now()) + fabric_.conditions.service_time;
    fabric_.after(busy_until_ - now(), [this, packet] {
        --waiting_;
        protocol.receive(packet);
    });
}

}  // namespace dapple::verbs::ud_cm::simulation
