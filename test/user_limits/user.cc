#include "test/user_limits/user.h"

#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <list>
#include <vector>

namespace dapple::test {
namespace {

// One that no account has, and no other run of this test: the kernel counts descriptors by user.
void leave_root() {
    const uid_t user = 2'000'000'000 + getpid();
    if (geteuid() != 0) return;
    if (setgid(user) != 0) {
        REQUIRE(errno == EINVAL);  // this is only a user namespace's root
        return;
    }
    REQUIRE(setgroups(0, nullptr) == 0);
    REQUIRE(setuid(user) == 0);
    // Changing user has cleared both.
    prctl(PR_SET_DUMPABLE, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

DAT_EVENT next_in_a_crowd(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    ok(dat_evd_wait(evd, 4 * kPatience, 1, &event, &more));
    return event;
}

void run_rank(const Channel& launcher, int rank, int ranks) {
    // Those of the ranks before this one.
    for (int fd = STDERR_FILENO + 1; fd < launcher.fd; ++fd) close(fd);

    Node node;
    const DAT_EVD_HANDLE events = node.evd(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, 4 * ranks);
    const DAT_EVD_HANDLE messages = node.evd(DAT_EVD_DTO_FLAG, 2 * ranks);
    Listener own{.evd = events, .address = node.address};
    ok(dat_psp_create_any(node.ia, &own.qualifier, events, DAT_PSP_CONSUMER_FLAG, &own.psp));
    launcher.tell(own);
    std::vector<Listener> lower(rank);
    for (Listener& listener : lower) listener = launcher.hear<Listener>();

    const Region greeting = node.region(8);
    greeting.set_word(rank);
    const Region words = node.region(std::size_t{8} * ranks);
    DAT_EP_ATTR shallow = endpoint_attributes();
    shallow.max_recv_dtos = shallow.max_request_dtos = 1;
    std::vector<Endpoint> endpoints(ranks - 1);
    for (std::size_t i = 0; i < endpoints.size(); ++i) {
        ok(dat_ep_create(node.ia, node.pz, messages, messages, events, &shallow,
                         &endpoints[i].handle));
        ok(endpoints[i].receive(words.part(8 * i, 8), i));
    }
    launcher.tell(true);
    launcher.hear<bool>();

    std::size_t used = 0;
    for (const Listener& listener : lower) {
        ok(endpoints[used++].connect(listener, 0, nullptr, 4 * kPatience));
    }
    for (int established = 0; established < ranks - 1;) {
        const DAT_EVENT event = next_in_a_crowd(events);
        if (event.event_number == DAT_CONNECTION_REQUEST_EVENT) {
            const DAT_CR_HANDLE request = event.event_data.cr_arrival_event_data.cr_handle;
            ok(dat_cr_accept(request, endpoints.at(used++).handle, 0, nullptr));
        } else {
            REQUIRE(event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
            ++established;
        }
    }
    launcher.tell(true);
    launcher.hear<bool>();

    for (const Endpoint& ep : endpoints) ok(ep.send(greeting, 0, DAT_COMPLETION_SUPPRESS_FLAG));
    std::vector<bool> heard(ranks);
    heard[rank] = true;
    for (int left = ranks - 1; left > 0; --left) {
        const Completion arrival = next_in_a_crowd(messages).event_data.dto_completion_event_data;
        REQUIRE(arrival.status == DAT_DTO_SUCCESS);
        const std::uint64_t sender = words.part(8 * arrival.user_cookie.as_64, 8).word();
        REQUIRE_FALSE(heard.at(sender));
        heard[sender] = true;
    }
    launcher.tell(true);
    launcher.hear<bool>();
    _exit(0);
}

}  // namespace

void impose(Limit limit) {
    const rlimit both{limit.value, limit.value};
    REQUIRE(setrlimit(static_cast<__rlimit_resource>(limit.resource), &both) == 0);
}

void as_ordinary_user(std::initializer_list<Limit> limits, const std::function<void()>& body) {
    Child child([&](const Channel& parent) {
        leave_root();
        for (const Limit limit : limits) impose(limit);
        body();
        parent.tell(true);
    });
    child.hear<bool>();
    CHECK(child.succeeded());
}

bool lacks_shared_memory() {
    return skips(std::strstr(device().name, "tcp") != nullptr, "this IA has no shared memory");
}

void run_all_to_all(int ranks) {
    std::list<Child> job;
    std::vector<Listener> listeners;
    for (int rank = 0; rank < ranks; ++rank) {
        const Child& child = job.emplace_back(
            [rank, ranks](const Channel& launcher) { run_rank(launcher, rank, ranks); });
        const auto own = child.hear<Listener>();
        for (const Listener& listener : listeners) child.tell(listener);
        listeners.push_back(own);
    }
    for (const char* stage : {"starting", "connecting", "exchanging"}) {
        INFO(doctest::String(stage));
        for (const Child& child : job) child.hear<bool>();
        for (const Child& child : job) child.tell(true);
    }
    for (Child& child : job) REQUIRE(child.succeeded());
}

}  // namespace dapple::test
