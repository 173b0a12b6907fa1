// Connections and data through DAT 1.2, between two of its programs and with one of 2.0's.

#include <netinet/in.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <new>
#include <utility>

#include "test/dat1/fixture.h"

namespace {
thread_local unsigned allocations = 0;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// A sanitizer owns malloc, but its builds of the libraries use the program's operator new.
void* operator new(std::size_t size) {
    ++allocations;
    if (void* memory = std::malloc(size)) return memory;
    throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
    ++allocations;
    return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#else
// The libraries have an operator new of their own, which calls this.
extern "C" void* glibc_malloc(std::size_t size) asm("__libc_malloc");
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
    ++allocations;
    return glibc_malloc(size);
}
#endif

namespace dapple::test {
namespace {

constexpr std::uint64_t kWideCookie = 0xFEDC'BA98'7654'3210;

std::string start_of(const void* data, DAT_COUNT size, std::size_t length) {
    return std::string(static_cast<const char*>(data), size).substr(0, length);  // some pad it
}

DAT_EP_STATE state_of(const Endpoint& ep) {
    DAT_EP_STATE state{};
    ok(dat_ep_get_status(ep.handle, &state, nullptr, nullptr));
    return state;
}

// Whatever the client has posted has then taken effect.
void settle(Pair& pair) {
    ok(dat_ep_post_recv(pair.server.handle, 0, nullptr, cookie(99), kNoFlags));
    ok(dat_ep_post_send(pair.client.handle, 0, nullptr, cookie(98), kNoFlags));
    CHECK(expect_completion(pair.server.receives, 99).transfered_length == 0);
    expect_completion(pair.client.requests, 98);
}

TEST_CASE_FIXTURE(Pair, "a send succeeds only in its receive, and a refused write fails") {
    const bool is_iwarp = std::string_view(ia_name()).find("siw") != std::string_view::npos;
    if (skips_without(!is_iwarp, "acknowledgements")) return;
    near.region.put("late");
    client.send(near.region.local(4), 1);
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    CHECK(DAT_GET_TYPE(dat_evd_wait(client.requests, 20'000, 1, &event, &more)) ==
          DAT_TIMEOUT_EXPIRED);
    server.receive(far.region.local(4), 2);
    expect_completion(client.requests, 1);
    expect_completion(server.receives, 2);
    CHECK(far.region.text(4) == "late");

    DAT_LMR_TRIPLET source = near.region.local(4);
    const DAT_RMR_TRIPLET beyond = far.region.remote(4, Node::kRegionSize);
    ok(dat_ep_post_rdma_write(client.handle, 1, &source, cookie(3), &beyond, kNoFlags));
    expect_completion(client.requests, 3, DAT_DTO_ERR_REMOTE_ACCESS);
}

TEST_CASE("a request and its answer carry their private data") {
    const Node near, far;
    const Listener listener = far.listen();
    const Endpoint client = near.endpoint(), server = far.endpoint();
    ok(listener.call_from(client, "question"));

    const DAT_CR_ARRIVAL_EVENT_DATA request = listener.next_request();
    CHECK(request.sp_handle.psp_handle == listener.psp);
    CHECK(request.conn_qual == listener.qualifier);
    CHECK(request.local_ia_address_ptr->sa_family == AF_INET);
    Fenced<DAT_CR_PARAM> param;
    ok(dat_cr_query(request.cr_handle, DAT_CR_FIELD_ALL, param.out()));
    CHECK(start_of(param->private_data, param->private_data_size, 8) == "question");

    char answer[] = "answer";
    ok(dat_cr_accept(request.cr_handle, server.handle, 6, answer));
    const auto established = client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK(start_of(established.private_data, established.private_data_size, 6) == answer);
    server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);

    Fenced<DAT_EP_PARAM> ep;
    ok(dat_ep_query(client.handle, DAT_EP_FIELD_ALL, ep.out()));
    CHECK(ep->ep_state == DAT_EP_STATE_CONNECTED);
    CHECK(ep->remote_port_qual == listener.qualifier);
    CHECK(ep->remote_ia_address_ptr->sa_family == AF_INET);
}

TEST_CASE_FIXTURE(Pair, "a duplicate's request is handed off, and rejected with no data") {
    const Endpoint second = near.endpoint();
    const Listener other = far.listen();
    ok(dat_ep_dup_connect(second.handle, client.handle, kPatience, 0, nullptr,
                          DAT_QOS_BEST_EFFORT));
    ok(dat_cr_handoff(listener.next_request().cr_handle, other.qualifier));
    DAT_CR_HANDLE request = other.next_request().cr_handle;
    ok(dat_cr_reject(request));
    const auto rejection = second.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
    const auto* padding = static_cast<const char*>(rejection.private_data);  // as RoCE adds
    CHECK(std::count(padding, padding + rejection.private_data_size, 0) ==
          rejection.private_data_size);
    CHECK(dat_cr_reject(request) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_CR));
}

TEST_CASE_FIXTURE(Pair, "a disconnect flushes receives, and the endpoint is used again") {
    client.receive(near.region.local(8), 1);
    DAT_COUNT held = 0;
    DAT_BOOLEAN receives_idle{}, requests_idle{};
    ok(dat_ep_recv_query(client.handle, &held, nullptr));
    ok(dat_ep_get_status(client.handle, nullptr, &receives_idle, &requests_idle));
    CHECK(held == 1);
    CHECK(receives_idle == DAT_FALSE);
    CHECK(requests_idle == DAT_TRUE);

    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_completion(client.receives, 1, DAT_DTO_ERR_FLUSHED);
    CHECK(state_of(client) == DAT_EP_STATE_DISCONNECTED);

    ok(dat_ep_reset(client.handle));
    CHECK(dat_ep_post_send(client.handle, 0, nullptr, cookie(0), kNoFlags) ==
          failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED));
    join(client, listener, far.endpoint());
    CHECK(state_of(client) == DAT_EP_STATE_CONNECTED);
}

TEST_CASE_FIXTURE(Pair, "a send gathers, and a receive scatters") {
    near.region.put("abcdefghij");
    std::array from = {near.region.local(3, 7), near.region.local(0), near.region.local(4, 1)};
    std::array to = {far.region.local(2, 100), far.region.local(50)};
    const auto untouched = from;
    ok(dat_ep_post_recv(server.handle, to.size(), to.data(), cookie(kWideCookie), kNoFlags));
    ok(dat_ep_post_send(client.handle, from.size(), from.data(), cookie(2), kNoFlags));
    CHECK(std::memcmp(&from, &untouched, sizeof from) == 0);

    const Completion received = expect_completion(server.receives, kWideCookie);
    CHECK(received.ep_handle == server.handle);
    CHECK(received.transfered_length == 7);
    CHECK(expect_completion(client.requests, 2).transfered_length == 7);
    CHECK(far.region.text(2, 100) + far.region.text(5) == "hijbcde");
}

TEST_CASE_FIXTURE(Pair, "RDMA writes and reads go where the remote triplet says") {
    near.region.put("written");
    far.region.put("fetched", 300);
    std::array from = {near.region.local(4), near.region.local(3, 4)};
    const DAT_RMR_TRIPLET sink = far.region.remote(7, 200);
    ok(dat_ep_post_rdma_write(client.handle, from.size(), from.data(), cookie(1), &sink,
                              DAT_COMPLETION_SUPPRESS_FLAG));
    DAT_LMR_TRIPLET into = near.region.local(7, 50);
    const DAT_RMR_TRIPLET source = far.region.remote(k4GiB - 1, 300);
    ok(dat_ep_post_rdma_read(client.handle, 1, &into, cookie(2), &source, kNoFlags));
    CHECK(expect_completion(client.requests, 2).transfered_length == 7);
    settle(*this);
    CHECK(near.region.text(7, 50) == "fetched");
    CHECK(far.region.text(7, 200) == "written");
}

TEST_CASE("a message arrives in an SRQ's receive") {
    const Node near, far;
    DAT_SRQ_HANDLE shared = far.srq();
    std::array to = {far.region.local(3, 10), far.region.local(3)};
    ok(dat_srq_post_recv(shared, to.size(), to.data(), cookie(kWideCookie)));
    const Endpoint client = near.endpoint(), server = far.endpoint(shared);
    join(client, far.listen(), server);
    near.region.put("shared");
    client.send(near.region.local(6));
    CHECK(expect_completion(server.receives, kWideCookie).transfered_length == 6);
    CHECK(far.region.text(3, 10) + far.region.text(3) == "shared");
}

TEST_CASE_FIXTURE(Pair, "a length of 4 GiB or more is refused, never cut short") {
    DAT_SRQ_HANDLE shared = near.srq();
    DAT_LMR_TRIPLET good = near.region.local(8);
    const DAT_RMR_TRIPLET target = far.region.remote(16);
    for (const DAT_VLEN length : {k4GiB, k4GiB + 8, ~DAT_VLEN{0}}) {
        std::array list = {good, near.region.local(length)};
        const DAT_RMR_TRIPLET vast = far.region.remote(length);
        CHECK(dat_ep_post_send(client.handle, 2, list.data(), cookie(1), kNoFlags) == kTooLong);
        CHECK(dat_ep_post_recv(client.handle, 2, list.data(), cookie(1), kNoFlags) == kTooLong);
        CHECK(dat_srq_post_recv(shared, 2, list.data(), cookie(1)) == kTooLong);
        for (const auto post : {dat_ep_post_rdma_write, dat_ep_post_rdma_read}) {
            CHECK(post(client.handle, 1, &list[1], cookie(1), &target, kNoFlags) == kTooLong);
            CHECK(post(client.handle, 1, &good, cookie(1), &vast, kNoFlags) == kTooLong);
        }
    }
    settle(*this);  // so nothing was posted
}

TEST_CASE_FIXTURE(Pair, "a bad list of segments is refused") {
    std::vector<DAT_LMR_TRIPLET> list(1000, near.region.local(1));
    for (const auto post : {dat_ep_post_send, dat_ep_post_recv}) {
        for (const DAT_COUNT count : {-1, 6, 256, 257, 1000}) {
            CHECK(post(client.handle, count, list.data(), cookie(0), kNoFlags) == bad_argument(2));
        }
        CHECK(post(client.handle, 1, nullptr, cookie(0), kNoFlags) == bad_argument(3));
        CHECK(post(nullptr, 1, list.data(), cookie(0), kNoFlags) ==
              failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP));
    }
    for (const auto post : {dat_ep_post_rdma_write, dat_ep_post_rdma_read}) {
        CHECK(post(client.handle, 1, list.data(), cookie(0), nullptr, kNoFlags) == bad_argument(5));
    }
}

TEST_CASE_FIXTURE(Pair, "an RMR is bound by its LMR's key alone") {
    if (skips_without(far.limits.max_rmrs != 0, "memory windows")) return;
    DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
    ok(dat_rmr_create(far.pz, &rmr));
    DAT_RMR_TRIPLET window = far.region.remote(6, 40);
    const auto bind = [&](const DAT_LMR_TRIPLET* range, DAT_RMR_CONTEXT* key) {
        return dat_rmr_bind(rmr, range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, server.handle,
                            cookie(kWideCookie), kNoFlags, key);
    };
    DAT_LMR_TRIPLET range = far.region.local(6, 40);
    CHECK(bind(nullptr, &window.rmr_context) == bad_argument(2));
    CHECK(bind(&range, nullptr) == bad_argument(7));
    ok(bind(&range, &window.rmr_context));
    const auto bound = expect_event(server.requests, DAT_RMR_BIND_COMPLETION_EVENT)
                           .event_data.rmr_completion_event_data;
    CHECK(bound.rmr_handle == rmr);
    CHECK(bound.user_cookie.as_64 == kWideCookie);
    CHECK(bound.status == DAT_RMR_BIND_SUCCESS);

    DAT_RMR_CONTEXT unused = 0;
    range.segment_length += k4GiB;
    CHECK(bind(&range, &unused) == kTooLong);
    range = far.region.local(6);
    ++range.lmr_context;
    CHECK(bind(&range, &unused) == bad_argument(2));

    Fenced<DAT_RMR_PARAM> param;
    ok(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, param.out()));
    CHECK(param->ia_handle == far.ia);
    CHECK(param->pz_handle == far.pz);
    CHECK(param->lmr_triplet.lmr_context == far.region.local_key);
    CHECK(param->lmr_triplet.virtual_address == window.target_address);
    CHECK(param->lmr_triplet.segment_length == 6);
    CHECK(param->mem_priv == DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
    CHECK(param->rmr_context == window.rmr_context);

    near.region.put("window");
    DAT_LMR_TRIPLET from = near.region.local(6);
    ok(dat_ep_post_rdma_write(client.handle, 1, &from, cookie(1), &window, kNoFlags));
    expect_completion(client.requests, 1);
    settle(*this);
    CHECK(far.region.text(6, 40) == "window");

    CHECK(dat_lmr_free(far.region.lmr) == failure(DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE));
    ok(dat_rmr_free(rmr));
    ok(dat_lmr_free(far.region.lmr));
}

TEST_CASE_FIXTURE(Pair, "the data path allocates nothing") {
    DAT_LMR_TRIPLET local = near.region.local(8), sink = far.region.local(8, 100);
    const DAT_RMR_TRIPLET remote = far.region.remote(8);
    const auto round = [&] {
        DAT_EVENT event;
        DAT_COUNT more = 0;
        DAT_RETURN status = dat_ep_post_recv(server.handle, 1, &sink, cookie(0), kNoFlags);
        status |= dat_ep_post_send(client.handle, 1, &local, cookie(0), kNoFlags);
        status |= dat_evd_wait(server.receives, kPatience, 1, &event, &more);
        status |= dat_ep_post_rdma_write(client.handle, 1, &local, cookie(0), &remote, kNoFlags);
        status |= dat_ep_post_rdma_read(client.handle, 1, &local, cookie(0), &remote, kNoFlags);
        status |= dat_evd_wait(client.requests, kPatience, 3, &event, &more);
        status |= dat_evd_dequeue(client.requests, &event);
        return status | dat_evd_dequeue(client.requests, &event);
    };
    // An adapter's lists grow to their working size at moments of their own.
    int allocating_rounds = 0;
    for (int i = 0; i < 50; ++i) {
        const unsigned before = allocations;
        ok(round());
        allocating_rounds += allocations != before;
    }
    CHECK(allocating_rounds < 10);

    const unsigned before = allocations;
    near.evd(DAT_EVD_SOFTWARE_FLAG);
    CHECK_MESSAGE(allocations > before, "the libraries' allocations are not counted");
}

// dat2_peer.c, in a process of its own.
class Dat2Peer {
public:
    explicit Dat2Peer(const Listener& listener) {
        const auto& address = *reinterpret_cast<const sockaddr_in*>(listener.address);
        std::string program = "test/dat1/dat2_peer";
        std::string host = std::to_string(address.sin_addr.s_addr);
        std::string qualifier = std::to_string(listener.qualifier);
        char* arguments[] = {program.data(), ia_name(), host.data(), qualifier.data(), nullptr};
        REQUIRE(posix_spawn(&pid_, arguments[0], nullptr, nullptr, arguments, environ) == 0);
    }
    Dat2Peer(const Dat2Peer&) = delete;
    ~Dat2Peer() {
        if (pid_ != 0 && kill(pid_, SIGKILL) == 0) succeeded();
    }

    bool succeeded() {
        int status = -1;
        waitpid(std::exchange(pid_, 0), &status, 0);
        return status == 0;
    }

private:
    pid_t pid_ = 0;
};

TEST_CASE_FIXTURE(Node, "a DAT 2.0 process is a peer like any other") {
    const Listener listener = listen();
    Dat2Peer peer(listener);
    DAT_CR_HANDLE request = listener.next_request().cr_handle;
    DAT_CR_PARAM param{};
    ok(dat_cr_query(request, DAT_CR_FIELD_ALL, &param));
    DAT2_RMR_TRIPLET offered{};
    std::memcpy(&offered, param.private_data, sizeof offered);

    const Endpoint ep = endpoint();
    ok(dat_ep_post_recv(ep.handle, 0, nullptr, cookie(1), kNoFlags));
    ep.receive(region.local(64, 100), 2);
    DAT2_RMR_TRIPLET ours{region.remote(0).target_address, 8, region.remote_key};
    ok(dat_cr_accept(request, ep.handle, sizeof ours, &ours));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);

    // Its write with immediate data, which 1.2 has no event for, takes a receive as a send would.
    expect_completion(ep.receives, 1);
    CHECK(region.text(8) == "2.0 here");
    CHECK(expect_completion(ep.receives, 2).transfered_length == 3);
    CHECK(region.text(3, 100) == "2.0");

    const DAT_RMR_TRIPLET theirs{offered.rmr_context, 0, offered.virtual_address, 8};
    DAT_LMR_TRIPLET fetched = region.local(8, 200), written = region.local(8, 300);
    ok(dat_ep_post_rdma_read(ep.handle, 1, &fetched, cookie(3), &theirs, kNoFlags));
    expect_completion(ep.requests, 3);
    CHECK(region.text(8, 200) == "2.0 here");
    region.put("1.2 here", 300);
    ok(dat_ep_post_rdma_write(ep.handle, 1, &written, cookie(4), &theirs, kNoFlags));
    ep.send(region.local(3, 300));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(peer.succeeded());
}

}  // namespace
}  // namespace dapple::test
