// How MPIs connect their ranks.

#include <cstdio>
#include <list>

#include "test/api/peer.h"
#include "test/mpi/all_to_all.h"

namespace dapple::test {
namespace {

constexpr int kDtosAndConnections = DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG;

// Connections whose completions share one EVD at each end.
struct Mesh : Nodes {
    static constexpr std::size_t kSize = 300;

    struct Link {
        Endpoint active;
        Endpoint passive;
    };

    // It reports with a status, so that any thread may call it.
    DAT_RETURN connect(Link& link) const {
        const DAT_EP_ATTR attributes = attributes_;
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        const auto await = [&](DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
            return dat_evd_wait(evd, kPatience, 1, &event, &more) == DAT_SUCCESS &&
                   event.event_number == number;
        };
        const bool joined = dat_ep_create(near.ia, near.pz, sent, sent, callers_, &attributes,
                                          &link.active.handle) == DAT_SUCCESS &&
                            dat_ep_create(far.ia, far.pz, received, received, answerers_,
                                          &attributes, &link.passive.handle) == DAT_SUCCESS &&
                            link.active.connect(listener_) == DAT_SUCCESS &&
                            await(listener_.evd, DAT_CONNECTION_REQUEST_EVENT) &&
                            dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle,
                                          link.passive.handle, 0, nullptr) == DAT_SUCCESS &&
                            await(callers_, DAT_CONNECTION_EVENT_ESTABLISHED) &&
                            await(answerers_, DAT_CONNECTION_EVENT_ESTABLISHED);
        return joined ? DAT_SUCCESS : DAT_INTERNAL_ERROR;
    }

    void start_message(const Link& link, unsigned number) const {
        const std::size_t offset = number % kMostLinks * kSize;
        sources_.part(offset, kSize).fill(number);
        ok(link.passive.receive(sinks_.part(offset, kSize), number));
        ok(link.active.send(sources_.part(offset, kSize), number));
    }

    // Takes one message's completions, whichever connection they are from.
    void finish_message() const {
        REQUIRE(completion_on(sent).status == DAT_DTO_SUCCESS);
        const Completion arrival = completion_on(received);
        REQUIRE(arrival.status == DAT_DTO_SUCCESS);
        const std::uint64_t number = arrival.user_cookie.as_64;
        REQUIRE(sinks_.part(number % kMostLinks * kSize, kSize).holds(number));
    }

    static constexpr unsigned kMostLinks = 40;
    const unsigned link_count = device().emulated ? 8 : kMostLinks;
    const DAT_EVD_HANDLE sent = near.evd(DAT_EVD_DTO_FLAG, 2);
    const DAT_EVD_HANDLE received = far.evd(DAT_EVD_DTO_FLAG, 2);

private:
    static Completion completion_on(DAT_EVD_HANDLE evd) {
        return expect_event(evd, DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data;
    }

    const DAT_EP_ATTR attributes_ = endpoint_attributes();
    const Listener listener_ = far.listen();
    const DAT_EVD_HANDLE callers_ = near.evd(DAT_EVD_CONNECTION_FLAG);
    const DAT_EVD_HANDLE answerers_ = far.evd(DAT_EVD_CONNECTION_FLAG);
    const Region sources_ = near.region(kMostLinks * kSize);
    const Region sinks_ = far.region(kMostLinks * kSize);
};

TEST_CASE_FIXTURE(Mesh, "a second thread connects endpoints on demand while the first sends") {
    std::vector<Link> links(link_count);
    ok(connect(links[0]));
    unsigned number = 0;
    for (unsigned ready = 1; ready < link_count; ++ready) {
        const Task connector([&] { return connect(links[ready]); });
        do {
            for (unsigned i = 0; i < ready; ++i) start_message(links[i], number++);
            for (unsigned i = 0; i < ready; ++i) finish_message();
        } while (!connector.finished());
        ok(connector.result());
    }
    start_message(links.back(), number);
    finish_message();
}

TEST_CASE_FIXTURE(Mesh, "EVDs grow as peers are added, with messages under way") {
    std::vector<Link> links(link_count);
    unsigned number = 0;
    for (unsigned ready = 0; ready < link_count; ++ready) {
        for (unsigned i = 0; i < ready; ++i) start_message(links[i], number++);
        for (const DAT_EVD_HANDLE evd : {sent, received}) {
            const auto length = static_cast<DAT_COUNT>(128 * (ready + 1));
            ok(dat_evd_resize(evd, length));
            CHECK(query_evd(evd).evd_qlen >= length);
        }
        ok(connect(links[ready]));
        start_message(links[ready], number++);
        for (unsigned i = 0; i <= ready; ++i) finish_message();
    }
    expect_no_event(received);
    expect_no_event(far.async);
}

// A rank that takes requests and connection events on one EVD, as Open MPI does.
struct Caller {
    explicit Caller(const Node& node)
        : listener{.evd = node.evd(DAT_EVD_CR_FLAG | kDtosAndConnections), .address = node.address},
          outgoing(node.endpoint()),
          incoming(node.endpoint()) {
        const OnOtherHost visit(outgoing.on_other_host);
        ok(dat_psp_create_any(node.ia, &listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                              &listener.psp));
    }

    Listener listener;
    Endpoint outgoing;
    Endpoint incoming;
};

TEST_CASE_FIXTURE(Nodes, "both sides connect to each other at once") {
    for (int round = 0; round < 2 * rounds(10); ++round) {
        const Caller first(near);
        const Caller second(far);
        const Task other([&] { return second.outgoing.connect(first.listener); });
        ok(first.outgoing.connect(second.listener));
        ok(other.result());
        const DAT_CR_HANDLE at_first = first.listener.next_request();
        const DAT_CR_HANDLE at_second = second.listener.next_request();

        // Some MPIs keep both connections, and others let the lower rank's win.
        const bool keeps_both = round % 2 == 0;
        ok(keeps_both ? dat_cr_accept(at_first, first.incoming.handle, 0, nullptr)
                      : dat_cr_reject(at_first, 0, nullptr));
        ok(dat_cr_accept(at_second, second.incoming.handle, 0, nullptr));
        first.outgoing.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        second.incoming.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_traffic(first.outgoing, second.incoming);
        second.outgoing.expect(keeps_both ? DAT_CONNECTION_EVENT_ESTABLISHED
                                          : DAT_CONNECTION_EVENT_PEER_REJECTED);
        if (!keeps_both) continue;
        first.incoming.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_traffic(first.incoming, second.outgoing);
    }
}

TEST_CASE("64 processes that poll connect all-to-all and exchange checked messages within 30 s") {
    if (device().emulated) {
        std::puts("SKIP 64 processes: they do not fit in the emulated guest");
        return;
    }
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    Job job{.ranks = 12};
#else
    Job job{.ranks = Job::kMostRanks};
#endif
    const std::uint64_t start = now_us();
    std::list<Peer> ranks;
    for (int rank = 0; rank < job.ranks; ++rank) {
        job.listeners[rank] = ranks.emplace_back("rank").hear<Listener>();
    }
    for (const Peer& rank : ranks) {
        rank.tell(job);
        ++job.rank;
    }
    for (const Peer& rank : ranks) rank.hear<bool>();
    for (const Peer& rank : ranks) rank.tell(true);
    for (Peer& rank : ranks) CHECK(rank.succeeded());
    CHECK(now_us() - start < 30 * kSecond);
}

}  // namespace
}  // namespace dapple::test
