// A program's whole life, again and again, with a different allocation, system call or verb failing
// each time. The call that meets the failure must say so and change nothing, so that a second try
// works. Under ASan, leaked memory fails the test too.

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "test/api/fixture.h"
#include "test/limits/saboteur.h"
#include "test/limits/usage.h"

namespace dapple::test {
namespace {

using saboteur::Target;

template <typename Call>
void insist(const Call& call, Where where = Where::current()) {
    const auto attempt = [&] {
        const saboteur::Exposure exposure;
        return call();
    };
    const DAT_RETURN status = attempt();
    if (status == DAT_SUCCESS) return;
    if (!saboteur::has_struck()) ok(status, where);
    fails(status, DAT_INSUFFICIENT_RESOURCES, where);
    ok(attempt(), where);
}

#define INSIST(call) insist([&] { return call; })

// One of everything. All of an endpoint's events share one EVD.
class Side {
public:
    Side() {
        INSIST(dat_ia_open(device().name, 4, &async_, &ia));
        DAT_IA_ATTR attributes{};
        DAT_PROVIDER_ATTR provider{};
        INSIST(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &attributes, DAT_PROVIDER_FIELD_ALL,
                            &provider));
        address = *attributes.ia_address_ptr;
        INSIST(dat_pz_create(ia, &pz_));

        DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;
        DAT_FD descriptor = -1;
        INSIST(dat_cno_fd_create(ia, &descriptor, &cno));
        constexpr int kStreams = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG |
                                 DAT_EVD_CONNECTION_FLAG | DAT_EVD_SOFTWARE_FLAG;
        INSIST(dat_evd_create(ia, 4, cno, static_cast<DAT_EVD_FLAGS>(kStreams), &ep.connections));
        ep.requests = ep.receives = ep.connections;

        INSIST(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory.data}, memory.size, pz_,
                              DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &memory.lmr, &memory.local_key,
                              &memory.remote_key, nullptr, nullptr));
        if (device().windows) INSIST(dat_rmr_create(pz_, &rmr));
    }
    Side(const Side&) = delete;
    ~Side() { INSIST(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG)); }

    void make_endpoint() {
        DAT_EP_PARAM wanted{.ep_attr = endpoint_attributes()};
        INSIST(dat_ep_create(ia, pz_, ep.receives, ep.requests, ep.connections, &wanted.ep_attr,
                             &ep.handle));
        wanted.ep_attr.max_recv_dtos *= 2;
        INSIST(dat_ep_modify(ep.handle, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &wanted));
    }

    void make_endpoint_with_srq() {
        DAT_SRQ_ATTR shape{4, 1, DAT_SRQ_LW_DEFAULT};
        const DAT_EP_ATTR attributes = endpoint_attributes();
        INSIST(dat_srq_create(ia, pz_, &shape, &srq));
        INSIST(dat_ep_create_with_srq(ia, pz_, ep.receives, ep.requests, ep.connections, srq,
                                      &attributes, &ep.handle));
        DAT_LMR_TRIPLET segment = memory.local();
        INSIST(dat_srq_post_recv(srq, 1, &segment, cookie(1)));
        INSIST(dat_srq_resize(srq, 64));
    }

    void resize_around_events() const {
        for (int i = 0; i < 3; ++i) INSIST(post_software(ep.connections, i));
        INSIST(dat_evd_resize(ep.connections, 5000));
        INSIST(dat_evd_resize(ep.connections, 8));
        for (int i = 0; i < 3; ++i) expect_software(ep.connections, i);
    }

    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    DAT_SOCK_ADDR address{};
    Endpoint ep{};
    DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
    DAT_SRQ_HANDLE srq = DAT_HANDLE_NULL;
    Region memory{{bytes_, sizeof bytes_}};

private:
    std::uint8_t bytes_[100]{};
    DAT_EVD_HANDLE async_ = DAT_HANDLE_NULL;
    DAT_PZ_HANDLE pz_ = DAT_HANDLE_NULL;
};

// A failure on a service thread has no call to fail. It ends the attempt with an event instead.
bool try_to_join(const Side& client, const Side& server, const Listener& listener) {
    INSIST(client.ep.connect(listener));
    DAT_EVENT request{};
    DAT_EVENT outcome{};
    bool accepted = false;
    REQUIRE(eventually([&] {
        if (dat_evd_dequeue(listener.evd, &request) == DAT_SUCCESS) {
            // A caller tries again when its request is dropped, as it is if the accept fails late.
            if (accepted) {
                server.ep.expect(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
                ok(dat_ep_reset(server.ep.handle));
            }
            const DAT_CR_HANDLE cr = request.event_data.cr_arrival_event_data.cr_handle;
            INSIST(dat_cr_accept(cr, server.ep.handle, 0, nullptr));
            accepted = true;
        }
        return dat_evd_dequeue(client.ep.connections, &outcome) == DAT_SUCCESS;
    }));
    const auto is_established = [](const DAT_EVENT& event) {
        return event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED;
    };
    const bool server_is_up = accepted && is_established(next_event(server.ep.connections));
    if (server_is_up && is_established(outcome)) return true;

    REQUIRE(saboteur::has_struck());
    if (server_is_up) server.ep.expect_end();
    if (is_established(outcome)) client.ep.expect_end();
    ok(dat_ep_reset(client.ep.handle));
    ok(dat_ep_reset(server.ep.handle));
    return false;
}

void live_a_life() {
    Side client;
    Side server;
    client.make_endpoint();
    server.make_endpoint_with_srq();
    Listener listener{.address = server.address};
    INSIST(dat_evd_create(server.ia, 1, nullptr, DAT_EVD_CR_FLAG, &listener.evd));
    INSIST(dat_psp_create_any(server.ia, &listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                              &listener.psp));
    if (!try_to_join(client, server, listener)) REQUIRE(try_to_join(client, server, listener));
    client.resize_around_events();

    if (device().windows) {
        DAT_RMR_CONTEXT key = 0;
        INSIST(client.ep.bind(client.rmr, client.memory, DAT_MEM_PRIV_REMOTE_READ_FLAG, &key));
        expect_event(client.ep.requests, DAT_RMR_BIND_COMPLETION_EVENT);
    }
    client.memory.fill(1);
    INSIST(client.ep.send(client.memory, 2));
    expect_success(server.ep.receives, 1);
    expect_success(client.ep.requests, 2);
    CHECK(server.memory.holds(1));

    INSIST(dat_ep_disconnect(client.ep.handle, DAT_CLOSE_GRACEFUL_FLAG));
    client.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    server.ep.expect_end();
    INSIST(dat_ep_reset(client.ep.handle));
    INSIST(dat_ep_free(server.ep.handle));
}

void fail_each_in_turn(Target target, int at_least, int stride = 1) {
    // A host's dat.conf would add a thousand allocations of one kind.
    setenv("DAT_OVERRIDE", "/dev/null", 0);
    live_a_life();  // whatever a process sets up once
    const Census before = Census::take();
    for (int spared = 0;; spared += stride) {
        INFO("call number ", spared);
        saboteur::aim(target, spared);
        live_a_life();
        const char* victim = saboteur::stand_down();
        if (victim == nullptr) {
            std::printf("%d calls failed in turn\n", spared / stride);
            CHECK(spared >= at_least);
            return;
        }
        INFO(doctest::String(victim), " failed");
        REQUIRE(eventually([&] { return Census::take() == before; }));
    }
}

TEST_CASE("the census counts an IA's thread until the close returns, and no longer") {
    live_a_life();
    const std::size_t before = Census::take().threads;
    for (int round = 0; round < rounds(200); ++round) {
        {
            const Node node;
            REQUIRE(Census::take().threads == before + 1);
        }
        REQUIRE(Census::take().threads == before);
    }
}

TEST_CASE("each allocation fails in turn") {
    // All of them take minutes in the guest.
    const bool samples = device().emulated && std::getenv("DAT_TEST_THOROUGH") == nullptr;
    fail_each_in_turn(Target::memory, 50, samples ? 17 : 1);
}

TEST_CASE("each descriptor, mapping and thread fails in turn") {
    fail_each_in_turn(Target::system, 10);
}

TEST_CASE("each verb fails in turn") {
    if (device().emulated) {
        fail_each_in_turn(Target::verbs, 20);
    } else {
        std::puts("SKIP failing verbs: this IA calls none");
    }
}

TEST_CASE("the limit on open files is named when it is the cause") {
    live_a_life();
    rlimit usual{};
    REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);

    // Each step lets the open go one descriptor further, until it works.
    for (rlim_t spare = 0;; ++spare) {
        INFO("with room for ", spare);
        const Complaints complaints;
        const int first_free = dup(STDERR_FILENO);
        close(first_free);
        const rlimit low{first_free + spare, usual.rlim_max};
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
        setrlimit(RLIMIT_NOFILE, &low);
        const DAT_RETURN status = dat_ia_open(device().name, 4, &async, &ia);
        setrlimit(RLIMIT_NOFILE, &usual);
        if (status == DAT_SUCCESS) {
            CHECK(spare != 0);
            ok(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
            break;
        }
        INFO(doctest::String(complaints.text().c_str()));
        fails(status, DAT_INSUFFICIENT_RESOURCES);
        REQUIRE(complaints.count("ulimit -n") != 0);
    }
}

}  // namespace
}  // namespace dapple::test
