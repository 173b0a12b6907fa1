#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <vector>

#include "test/soak/episode.h"
#include "test/soak/flow.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

// What the first two threads' connections have in common. The third's shares nothing.
enum class Sharing : std::uint8_t { nothing, evd, srq };

// The threads of one IA, each with a connection of its own. The thread that makes it disturbs them.
class Crew {
public:
    Crew(const Site& site, Sharing sharing);
    Crew(const Crew&) = delete;
    ~Crew();

    void run(Dice dice);

private:
    enum class Tie : std::uint8_t { never, now, before };

    struct Member {
        DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
        std::optional<Flow> flow;
        Counter bursts;
        std::atomic<Tie> tie = Tie::never;  // relaxed: it only chooses a counter
    };

    bool shares(unsigned index, Sharing what) const { return index < 2 && sharing_ == what; }

    void be_member(unsigned index, Dice dice);
    void take_until(unsigned index, Dice& dice, const std::function<bool()>& condition);
    void count_burst(unsigned index);

    void tie_and_part(Dice& dice);
    void disturb(Dice& dice);
    void await_bursts();
    void await(const std::function<bool()>& condition) const;

    const Site& site_;
    const Sharing sharing_;
    DAT_SRQ_HANDLE srq_ = DAT_HANDLE_NULL;
    std::optional<Inbox> shared_inbox_;
    std::array<Member, kFlowThreads> members_;
    // Relaxed, as Counter is. Joining the threads orders what follows.
    std::atomic<bool> is_ending_ = false;
};

Crew::Crew(const Site& site, Sharing sharing) : site_(site), sharing_(sharing) {
    if (sharing == Sharing::srq) {
        DAT_SRQ_ATTR attributes{Endpoint::kDepth, 1, DAT_SRQ_LW_DEFAULT};
        require(dat_srq_create(site.ia, site.pz, &attributes, &srq_), "dat_srq_create");
        shared_inbox_.emplace(site).open(nullptr, srq_);
    }
    for (unsigned index = 0; Member & member : members_) {
        member.evd = index == 1 && sharing == Sharing::evd
                         ? members_[0].evd
                         : create_evd(site, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, 512);
        member.flow.emplace(
            site, Queues{member.evd, member.evd},
            Queues{member.evd, member.evd, shares(index, Sharing::srq) ? srq_ : nullptr});
        ++index;
    }
}

Crew::~Crew() {
    Dice dice(0);
    for (Member& member : members_) member.flow->close();
    for (unsigned index = 0; index < kFlowThreads; ++index) {
        take_until(index, dice, [&] { return members_[index].flow->is_quiet(); });
    }
    if (srq_ != DAT_HANDLE_NULL) require(dat_srq_free(srq_), "dat_srq_free");
    for (unsigned index = shares(0, Sharing::evd) ? 1 : 0; index < kFlowThreads; ++index) {
        DAT_EVENT event{};
        if (dat_evd_dequeue(members_[index].evd, &event) != DAT_QUEUE_EMPTY) {
            fail("a doubled completion, after the end");
        }
        require(dat_evd_free(members_[index].evd), "dat_evd_free");
    }
}

void Crew::run(Dice dice) {
    std::vector<std::jthread> threads;
    threads.reserve(kFlowThreads);
    for (unsigned index = 0; index < kFlowThreads; ++index) {
        threads.emplace_back(&Crew::be_member, this, index, dice.branch(index));
    }
    for (unsigned ties = 1 + dice.below(3); ties > 0; --ties) {
        disturb(dice);
        tie_and_part(dice);
    }
    disturb(dice);
    is_ending_.store(true, std::memory_order_relaxed);
}

// ---- The members ----

void Crew::be_member(unsigned index, Dice dice) {
    Dice timing = dice.branch(0);
    const Flow::Await take = [&](const auto& condition) { take_until(index, timing, condition); };
    while (!is_ending_.load(std::memory_order_relaxed)) {
        members_[index].flow->burst(dice, take);
        count_burst(index);
    }
}

// A thread that is alone at its EVD also sleeps there, and is not woken by the clock, so a lost
// wake-up stalls it. Two that share an EVD poll it, since DAT allows only one waiter.
void Crew::take_until(unsigned index, Dice& dice, const std::function<bool()>& condition) {
    const Taker taker{index, !shares(index, Sharing::evd)};
    DAT_EVD_HANDLE evd = members_[index].evd;
    const auto deadline = Clock::now() + site_.options.patience;
    for (unsigned polls = dice.magnitude(8); !condition();) {
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        const bool sleeps = polls == 0 && taker.is_alone;
        const DAT_RETURN status = sleeps ? dat_evd_wait(evd, site_.timeout(), 1, &event, &more)
                                         : dat_evd_dequeue(evd, &event);
        if (status == DAT_SUCCESS) {
            dispatch(event, taker);
        } else if (Clock::now() > deadline) {
            fail(text("thread %u has stalled", index));
        } else if (status != DAT_QUEUE_EMPTY && DAT_GET_TYPE(status) != DAT_INTERRUPTED_CALL) {
            require(status, "taking a completion");
        } else if (polls == 0) {
            ::sched_yield();
        } else {
            --polls;
        }
    }
}

void Crew::count_burst(unsigned index) {
    Ledger::Totals& totals = site_.ledger.totals;
    const Tie tie = members_[index].tie.load(std::memory_order_relaxed);
    Counter& arrangement = tie == Tie::now               ? totals.bursts_while_tied
                           : tie == Tie::before          ? totals.bursts_after_parting
                           : shares(index, Sharing::evd) ? totals.bursts_on_one_evd
                           : shares(index, Sharing::srq) ? totals.bursts_on_one_srq
                                                         : totals.bursts_apart;
    arrangement.add();
    members_[index].bursts.add();
}

// ---- The thread that disturbs them ----

void Crew::await(const std::function<bool()>& condition) const {
    const auto deadline = Clock::now() + 2 * site_.options.patience;
    for (; !condition(); ::usleep(50)) {
        if (Clock::now() > deadline) fail("work on another thread's EVD has stalled");
    }
}

// So that each arrangement has seen a whole burst of each member's.
void Crew::await_bursts() {
    for (const Member& member : members_) {
        await([&, goal = member.bursts.get() + 2] { return member.bursts.get() >= goal; });
    }
}

void Crew::disturb(Dice& dice) {
    for (unsigned count = 1 + dice.below(4); count > 0; --count) {
        const Buffer passing(site_, 1 + dice.magnitude(20), DAT_MEM_PRIV_ALL_FLAG);
        if (!site_.abilities.windows) continue;
        members_[dice.below(kFlowThreads)].flow->write_through_window(
            dice, [this](const auto& condition) { await(condition); });
        site_.ledger.totals.foreign_binds.add();
    }
    await_bursts();
}

// Each end of a new connection uses the EVDs of two members, who take its completions.
void Crew::tie_and_part(Dice& dice) {
    Member& one = members_[dice.below(2)];
    Member& other = members_[sharing_ == Sharing::nothing ? 1 + (&one - members_.data()) : 2];
    const Flow::Await sleep = [this](const auto& condition) { await(condition); };
    const auto mark = [&](Tie tie) {
        for (Member* member : {&one, &other}) member->tie.store(tie, std::memory_order_relaxed);
    };

    Flow flow(site_, {other.evd, one.evd}, {other.evd, one.evd});
    mark(Tie::now);
    for (unsigned bursts = 1 + dice.below(3); bursts > 0; --bursts) flow.burst(dice, sleep);
    disturb(dice);
    flow.revoke_under_writes(dice, sleep);
    site_.ledger.totals.tie_revocations.add();
    flow.close();
    mark(Tie::before);
    await([&] { return flow.is_quiet(); });
    site_.ledger.totals.ties.add();
}

}  // namespace

// Every episode has every arrangement, so that the shortest run has them too.
void play_domains(const Site& blank, Dice dice) {
    Child process("the threads in progress domains", [&] {
        if (dice.one_in(2)) ::setenv("DAPPLE_SPIN_US", "0", 0);
        if (dice.one_in(4)) ::setenv("DAPPLE_SHM_DIRECT_COPY", "0", 0);
        const OpenSite site(blank);
        for (const Sharing sharing : {Sharing::nothing, Sharing::evd, Sharing::srq}) {
            if (sharing == Sharing::srq && !site.abilities.shared_queues) continue;
            Crew(site, sharing).run(dice.branch(kFlowThreads + static_cast<unsigned>(sharing)));
        }
        site.ledger.totals.domain_episodes.add();
    });
    await("an episode to end", 10 * blank.options.patience, [&] { return process.has_finished(); });
}

}  // namespace dapple::soak
