#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "test/soak/endpoint.h"
#include "test/soak/episode.h"
#include "test/soak/shared.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

// What the sender does between its sends and its exit.
enum class Farewell : std::uint8_t {
    none,
    disconnect_early,  // gracefully, before it takes the completions
    disconnect,        // gracefully, and it waits for the event
    disconnect_abruptly,
    close_ia,
};

struct ExitPlan {
    ExitPlan(Dice dice, std::uint32_t longest) {
        using enum Farewell;
        // Longer than any grace that a provider might give a closed connection's messages.
        constexpr std::uint32_t kLongPauseUs = 1'500'000;
        const std::uint32_t limit = std::min(longest, dice.among({64U, 8192U, 8192U, longest}));
        std::uint32_t end = 0;
        for (unsigned count = 1 + dice.below(Endpoint::kDepth); count > 0; --count) {
            messages.push_back(Message::choose(dice, end, limit));
            end = messages.back().end();
        }
        answer = {end, dice.magnitude(12) % (longest + 1)};
        answers_awaited = dice.one_in(2) ? messages.size() : dice.below(messages.size());
        receives_ahead = dice.one_in(3) ? messages.size() : 1 + dice.magnitude(3);
        pause_before = dice.below(messages.size());
        pause_us = dice.one_in(16) ? kLongPauseUs : dice.magnitude(15);
        farewell = dice.among(
            {none, none, none, disconnect_early, disconnect, disconnect_abruptly, close_ia});
    }

    std::uint32_t bytes() const { return answer.offset + answer.length + 1; }

    std::vector<Message> messages;  // each has the same place in both sides' memory
    Extent answer{};
    std::uint32_t answers_awaited;  // the others find no receive
    std::uint32_t receives_ahead;
    std::uint32_t pause_before;  // the message at which the receiver is busy for a while
    std::uint32_t pause_us;
    Farewell farewell;
};

void send_and_exit(const Site& blank, const ExitPlan& plan, const Rendezvous& rendezvous) {
    const OpenSite site(blank);
    Buffer memory(site, plan.bytes(), DAT_MEM_PRIV_ALL_FLAG);
    const Endpoint ep(site);
    for (std::uint32_t i = 0; i < plan.answers_awaited; ++i) {
        ep.receive(memory.segment(plan.answer));
    }
    ep.connect(rendezvous);

    for (const Message& message : plan.messages) {
        memory.put(message);
        ep.send(memory.segment(message.extent));
    }
    if (plan.farewell == Farewell::disconnect_early) ep.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
    for (auto count = plan.messages.size(); count > 0; --count) ep.finish_request("a send");

    if (plan.farewell == Farewell::disconnect) {
        ep.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
        ep.await_end();
    } else if (plan.farewell == Farewell::disconnect_abruptly) {
        ep.disconnect(DAT_CLOSE_ABRUPT_FLAG);
    } else if (plan.farewell == Farewell::close_ia) {
        require(dat_ia_close(site.ia, DAT_CLOSE_ABRUPT_FLAG), "dat_ia_close");
    }
    // Under TSan, _exit() would give the library's threads another second.
    ::syscall(SYS_exit_group, 0);
}

void receive_and_answer(const Site& blank, const ExitPlan& plan, Rendezvous& rendezvous) {
    const OpenSite site(blank);
    Buffer memory(site, plan.bytes(), DAT_MEM_PRIV_ALL_FLAG);
    const Endpoint ep(site);
    ep.accept(rendezvous);

    const std::uint32_t count = plan.messages.size();
    for (std::uint32_t posted = 0, taken = 0; taken < count; ++taken) {
        if (taken == plan.pause_before) ::usleep(plan.pause_us);
        for (; posted < std::min(count, taken + plan.receives_ahead); ++posted) {
            ep.receive(memory.segment(plan.messages[posted].extent));
        }
        // The sender exits by itself only when every send has succeeded.
        const Message& message = plan.messages[taken];
        const DAT_DTO_COMPLETION_EVENT_DATA arrival = ep.next_receive();
        if (arrival.status != DAT_DTO_SUCCESS) {
            fail(text("message %u of %u was never received: status %d, farewell %d, pause %u us",
                      taken, count, arrival.status, static_cast<int>(plan.farewell),
                      plan.pause_us));
        }
        if (arrival.transfered_length != message.extent.length ||
            memory.first_difference(message)) {
            fail(text("a wrong byte or length in message %u of %u", taken, count));
        }
        site.ledger.totals.operations.add();
        site.ledger.totals.bytes.add(message.extent.length);
        ep.send(memory.segment(plan.answer));
    }
    ep.await_end();
}

}  // namespace

void play_exit(const Site& blank, Dice dice) {
    const ExitPlan plan(dice, blank.options.longest);
    const Shared<Rendezvous> rendezvous;
    Child receiver("the peer of a sender that exits",
                   [&] { receive_and_answer(blank, plan, *rendezvous); });
    Child sender("the sender that exits", [&] { send_and_exit(blank, plan, *rendezvous); });
    await_both(blank, receiver, sender);
    blank.ledger.totals.exits.add();
}

}  // namespace dapple::soak
