#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "verbs_adapter/ud_cm/protocol.h"

// Stations on a bad wire, in simulated time, for tests.
namespace dapple::verbs::ud_cm::simulation {

using namespace std::chrono_literals;

// As the settings have it when none is set.
inline constexpr Timing kUsualTiming{{800ms, 10}, {800ms, 10}, {200ms, 8}, 60s};

struct Conditions {
    double loss = 0;
    double copies = 0;                    // the chance that a packet arrives once more
    Clock::duration longest_delay = 2us;  // each packet's is random, so they overtake each other
    std::size_t queue_depth = 500;        // a packet that finds this many waiting is lost
    Clock::duration service_time = 0us;   // of a packet, at its destination
};

class Host;

class Fabric : NonMovable {
public:
    struct Sent {
        Deadline time;
        Packet packet;
    };

    explicit Fabric(std::uint32_t seed = 1, const Conditions& given = {});
    ~Fabric();

    Host& add_host(const Timing& timing = kUsualTiming);

    Deadline now() const noexcept { return now_; }
    void after(Clock::duration delay, std::function<void()> action);
    void run_for(Clock::duration span);
    void run_until_idle() { run_until(kNever); }

    std::size_t count(Kind kind) const;

    Conditions conditions;
    std::mt19937 random;
    std::function<bool(const Packet&)> drops;  // besides the random loss
    std::vector<Sent> sent;
    std::size_t overruns = 0;

private:
    friend class Host;

    void run_until(Deadline end);
    void carry(std::span<const std::byte> bytes);

    Deadline now_{};
    std::multimap<Deadline, std::function<void()>> events_;
    std::deque<Host> hosts_;  // by LID, from 1
};

// A program's end of a dialogue. Like the manager, it confirms a reply and lets go at the end.
class Side final : public handshake::Party, NonMovable {
public:
    void on_answer(const Message& message) noexcept override;
    void on_end(DAT_EVENT_NUMBER event, adapter::PrivateData given) noexcept override;

    std::unique_ptr<handshake::Dialogue> dialogue;
    bool datagram = false;
    std::vector<DAT_EVENT_NUMBER> events;
    std::vector<std::byte> data;  // the peer's
};

class Host final : public handshake::RequestObserver, Wire, NonMovable {
public:
    static constexpr std::uint16_t kPort = 45248;

    Host(Fabric& fabric, const Station& own, const Timing& timing);

    void listen() { listener = protocol.listen(kPort, *this); }
    Side& call(const Station& peer, std::vector<std::byte> data = {}, bool datagram = false);
    Side& accept(handshake::Request& request, std::vector<std::byte> data = {});
    // Takes the oldest of `requests`.
    std::unique_ptr<handshake::Request> take();

    const Station station;
    Protocol protocol;
    std::unique_ptr<adapter::Listener> listener;
    std::deque<std::unique_ptr<handshake::Request>> requests;
    std::function<void()> on_each_request;
    std::list<Side> sides;

private:
    friend class Fabric;

    void on_request(std::unique_ptr<handshake::Request> request) noexcept override;
    void send(const Station& peer, const Envelope& envelope,
              const Message& message) noexcept override;
    Deadline now() const noexcept override { return fabric_.now(); }
    void wake_at(Deadline time) noexcept override;

    void arrive(const Packet& packet);
    handshake::End new_end(bool datagram) noexcept;

    Fabric& fabric_;
    std::uint32_t last_queue_ = 1000;
    std::uint64_t alarms_ = 0;
    std::size_t waiting_ = 0;
    Deadline busy_until_{};
};

}  // namespace dapple::verbs::ud_cm::simulation
