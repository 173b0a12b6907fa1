#include "test/api/fixture.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <ostream>
#include <string>
#include <utility>

namespace dapple::test {
namespace {

doctest::String name_of(DAT_RETURN status) {
    const char* type = "";
    const char* subtype = "";
    dat_strerror(status, &type, &subtype);
    return doctest::String(type) + " " + subtype;
}

DAT_COMPLETION_FLAGS as_flags(int flags) { return static_cast<DAT_COMPLETION_FLAGS>(flags); }

}  // namespace

void ok(DAT_RETURN status, Where where) {
    CALLED_FROM(where);
    INFO("got ", name_of(status));
    REQUIRE(status == DAT_SUCCESS);
}

void fails(DAT_RETURN status, DAT_RETURN_TYPE type, Where where) {
    CALLED_FROM(where);
    INFO("got ", name_of(status), ", wanted ", name_of(type));
    CHECK(DAT_GET_TYPE(status) == type);
}

DAT_EVENT next_event(DAT_EVD_HANDLE evd, Where where) {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    ok(dat_evd_wait(evd, kPatience, 1, &event, &more), where);
    CALLED_FROM(where);
    REQUIRE(event.evd_handle == evd);
    return event;
}

DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number, Where where) {
    const DAT_EVENT event = next_event(evd, where);
    CALLED_FROM(where);
    REQUIRE(int{event.event_number} == number);
    return event;
}

Completion expect_completion(DAT_EVD_HANDLE evd, std::uint64_t cookie, Where where) {
    const DAT_EVENT event = next_event(evd, where);
    const int number = event.event_number;
    CALLED_FROM(where);
    if (number != DAT_IB_DTO_EVENT) REQUIRE(number == DAT_DTO_COMPLETION_EVENT);
    REQUIRE(event.event_data.dto_completion_event_data.user_cookie.as_64 == cookie);
    return event.event_data.dto_completion_event_data;
}

Completion expect_success(DAT_EVD_HANDLE evd, std::uint64_t cookie, Where where) {
    const Completion completion = expect_completion(evd, cookie, where);
    CALLED_FROM(where);
    REQUIRE(completion.status == DAT_DTO_SUCCESS);
    return completion;
}

Completion expect_flush(DAT_EVD_HANDLE evd, std::uint64_t cookie, Where where) {
    const Completion completion = expect_completion(evd, cookie, where);
    CALLED_FROM(where);
    REQUIRE(completion.status == DAT_DTO_ERR_FLUSHED);
    return completion;
}

DAT_COUNT expect_async(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number, DAT_HANDLE object,
                       Where where) {
    const auto data = expect_event(evd, number, where).event_data.asynch_error_event_data;
    CALLED_FROM(where);
    REQUIRE(data.dat_handle == object);
    return data.reason;
}

void expect_software(DAT_EVD_HANDLE evd, std::uintptr_t value, Where where) {
    const DAT_EVENT event = expect_event(evd, DAT_SOFTWARE_EVENT, where);
    CALLED_FROM(where);
    REQUIRE(software_value(event) == value);
}

void expect_no_event(DAT_EVD_HANDLE evd, Where where) {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    const DAT_RETURN status = dat_evd_wait(evd, kMoment, 1, &event, &more);
    INFO("event ", event.event_number);
    fails(status, DAT_TIMEOUT_EXPIRED, where);
}

void expect_no_trigger(DAT_CNO_HANDLE cno, Where where) {
    DAT_EVD_HANDLE evd = &evd;
    CALLED_FROM(where);
    CHECK(dat_cno_wait(cno, kMoment, &evd) == DAT_QUEUE_EMPTY);
    CHECK(evd == nullptr);
}

std::uint64_t now_us() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * kSecond + time.tv_nsec / 1000;
}

void pause_for(DAT_TIMEOUT microseconds) { usleep(microseconds); }

bool eventually(const std::function<bool()>& condition) {
    const std::uint64_t deadline = now_us() + kPatience;
    while (!condition()) {
        if (now_us() > deadline) return false;
        pause_for(200);
    }
    return true;
}

int rounds(int usual) { return device().emulated ? (usual + 9) / 10 : usual; }

DAT_RETURN post_software(DAT_EVD_HANDLE evd, std::uintptr_t value) {
    DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
    event.event_data.software_event_data.pointer = reinterpret_cast<void*>(value);
    return dat_evd_post_se(evd, &event);
}

std::uintptr_t software_value(const DAT_EVENT& event) {
    return reinterpret_cast<std::uintptr_t>(event.event_data.software_event_data.pointer);
}

DAT_IB_EXTENSION_EVENT_DATA extension_of(const DAT_EVENT& event) {
    DAT_IB_EXTENSION_EVENT_DATA data{};
    static_assert(sizeof data <= sizeof event.event_extension_data);
    std::memcpy(&data, event.event_extension_data, sizeof data);
    return data;
}

DAT_EVD_PARAM query_evd(DAT_EVD_HANDLE evd) {
    DAT_EVD_PARAM param{};
    ok(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
    return param;
}

DAT_CR_PARAM query_cr(DAT_CR_HANDLE cr) {
    DAT_CR_PARAM param{};
    ok(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
    return param;
}

void on_each_data_path(const std::function<void()>& body) {
    static constexpr const char* kVariable = "DAPPLE_SHM_DIRECT_COPY";
    body();
    if (!device().direct_copy || std::getenv(kVariable) != nullptr) return;

    const Setting setting(kVariable, "0");
    INFO("with DAPPLE_SHM_DIRECT_COPY=0");
    body();
}

OnOtherHost::OnOtherHost(bool go) {
    const char* path = go ? std::getenv("DAT_TEST_OTHER_HOST") : nullptr;
    if (path == nullptr) return;
    home_ = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    const int other = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(setns(other, CLONE_NEWNET) == 0);
    close(other);
}

OnOtherHost::~OnOtherHost() {
    if (home_ < 0) return;
    CHECK(setns(home_, CLONE_NEWNET) == 0);
    close(home_);
}

DAT_CR_HANDLE Listener::next_request(Where where) const {
    const DAT_EVENT event = expect_event(evd, DAT_CONNECTION_REQUEST_EVENT, where);
    const DAT_CR_ARRIVAL_EVENT_DATA& arrival = event.event_data.cr_arrival_event_data;
    CALLED_FROM(where);
    CHECK(arrival.sp_handle.psp_handle == psp);
    CHECK(arrival.conn_qual == qualifier);
    return arrival.cr_handle;
}

DAT_RETURN Endpoint::connect(const Listener& listener, DAT_COUNT size, void* data,
                             DAT_TIMEOUT timeout) const {
    const OnOtherHost visit(on_other_host);
    DAT_SOCK_ADDR address = listener.address;
    return dat_ep_connect(handle, &address, listener.qualifier, timeout, size, data,
                          DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

DAT_RETURN Endpoint::receive(const Region& sink, std::uint64_t id, int flags) const {
    DAT_LMR_TRIPLET segment = sink.local();
    return dat_ep_post_recv(handle, 1, &segment, cookie(id), as_flags(flags));
}

DAT_RETURN Endpoint::send(const Region& source, std::uint64_t id, int flags) const {
    DAT_LMR_TRIPLET segment = source.local();
    return dat_ep_post_send(handle, 1, &segment, cookie(id), as_flags(flags));
}

DAT_RETURN Endpoint::write(const Region& source, DAT_RMR_TRIPLET sink, std::uint64_t id,
                           int flags) const {
    DAT_LMR_TRIPLET segment = source.local();
    return dat_ep_post_rdma_write(handle, 1, &segment, cookie(id), &sink, as_flags(flags));
}

DAT_RETURN Endpoint::read(const Region& sink, DAT_RMR_TRIPLET source, std::uint64_t id,
                          int flags) const {
    DAT_LMR_TRIPLET segment = sink.local();
    return dat_ep_post_rdma_read(handle, 1, &segment, cookie(id), &source, as_flags(flags));
}

DAT_RETURN Endpoint::fetch_add(const Region& result, DAT_RMR_TRIPLET word, std::uint64_t addend,
                               std::uint64_t id) const {
    DAT_LMR_TRIPLET segment = result.local();
    return dat_ib_post_fetch_and_add(handle, addend, &segment, cookie(id), &word, kNoFlags);
}

DAT_RETURN Endpoint::bind(DAT_RMR_HANDLE rmr, const Region& range, int access, DAT_RMR_CONTEXT* key,
                          std::uint64_t id, int flags) const {
    const DAT_LMR_TRIPLET segment = range.local();
    return dat_rmr_bind(rmr, range.lmr, &segment, static_cast<DAT_MEM_PRIV_FLAGS>(access),
                        DAT_VA_TYPE_VA, handle, cookie(id), as_flags(flags), key);
}

DAT_EP_STATE Endpoint::state() const {
    DAT_EP_STATE result{};
    ok(dat_ep_get_status(handle, &result, nullptr, nullptr));
    return result;
}

DAT_EP_PARAM Endpoint::query() const {
    DAT_EP_PARAM param{};
    ok(dat_ep_query(handle, DAT_EP_FIELD_ALL, &param));
    return param;
}

DAT_CONNECTION_EVENT_DATA Endpoint::expect(int number, Where where) const {
    const auto data = expect_event(connections, number, where).event_data.connect_event_data;
    CALLED_FROM(where);
    REQUIRE(data.ep_handle == handle);
    return data;
}

void Endpoint::expect_end(Where where) const {
    const DAT_EVENT event = next_event(connections, where);
    CALLED_FROM(where);
    if (event.event_number != DAT_CONNECTION_EVENT_DISCONNECTED) {
        REQUIRE(event.event_number == DAT_CONNECTION_EVENT_BROKEN);
    }
    REQUIRE(event.event_data.connect_event_data.ep_handle == handle);
    REQUIRE(state() == DAT_EP_STATE_DISCONNECTED);
}

void Endpoint::expect_broken(Where where) const {
    if (device().vague_errors) return expect_end(where);
    expect(DAT_CONNECTION_EVENT_BROKEN, where);
}

void Endpoint::expect_refusal(std::uint64_t id, Where where) const {
    const Completion completion = expect_completion(requests, id, where);
    CALLED_FROM(where);
    if (!device().iwarp) {
        CHECK(completion.status == DAT_DTO_ERR_REMOTE_ACCESS);
    } else if (completion.operation != DAT_DTO_RDMA_WRITE) {
        CHECK(completion.status != DAT_DTO_SUCCESS);
    }
    expect_broken(where);
}

DAT_RMR_TRIPLET Endpoint::expose(DAT_RMR_HANDLE rmr, const Region& range, int access) const {
    DAT_RMR_TRIPLET window = range.remote();
    ok(bind(rmr, range, access, &window.rmr_context, 77));
    const DAT_EVENT event = expect_event(requests, DAT_RMR_BIND_COMPLETION_EVENT);
    const DAT_RMR_BIND_COMPLETION_EVENT_DATA& data = event.event_data.rmr_completion_event_data;
    REQUIRE(data.status == DAT_RMR_BIND_SUCCESS);
    CHECK(data.rmr_handle == rmr);
    CHECK(data.user_cookie.as_64 == 77);
    return window;
}

DAT_EP_ATTR endpoint_attributes() {
    const DAT_IA_ATTR& limits = device().limits;
    return {.service_type = DAT_SERVICE_TYPE_RC,
            .max_message_size = limits.max_message_size,
            .max_rdma_size = limits.max_rdma_size,
            .max_recv_dtos = 64,
            .max_request_dtos = 64,
            .max_recv_iov = 4,
            .max_request_iov = 4,
            .max_rdma_read_in = 4,
            .max_rdma_read_out = 4,
            .srq_soft_hw = DAT_HW_DEFAULT,
            .max_rdma_read_iov = std::min(4, limits.max_iov_segments_per_rdma_read),
            .max_rdma_write_iov = 4};
}

Node::Node(const char* name, bool on_other_host) : on_other_host_(on_other_host) {
    const OnOtherHost visit(on_other_host_);
    ok(dat_ia_open(const_cast<char*>(name), 16, &async, &ia));
    DAT_IA_ATTR attributes{};
    ok(dat_ia_query(ia, nullptr, DAT_IA_FIELD_IA_ADDRESS_PTR, &attributes, 0, nullptr));
    address = *attributes.ia_address_ptr;
    pz = zone();
}

Node::~Node() {
    if (ia != DAT_HANDLE_NULL) CHECK(close(DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
}

DAT_RETURN Node::close(DAT_CLOSE_FLAGS flags) {
    const DAT_RETURN status = dat_ia_close(ia, flags);
    if (status == DAT_SUCCESS) ia = DAT_HANDLE_NULL;
    return status;
}

DAT_PZ_HANDLE Node::zone() const {
    DAT_PZ_HANDLE result = DAT_HANDLE_NULL;
    ok(dat_pz_create(ia, &result));
    return result;
}

DAT_CNO_HANDLE Node::cno() const {
    DAT_CNO_HANDLE result = DAT_HANDLE_NULL;
    ok(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &result));
    return result;
}

DAT_EVD_HANDLE Node::evd(int flags, DAT_COUNT length, DAT_CNO_HANDLE cno) const {
    DAT_EVD_HANDLE result = DAT_HANDLE_NULL;
    ok(dat_evd_create(ia, length, cno, static_cast<DAT_EVD_FLAGS>(flags), &result));
    return result;
}

DAT_RMR_HANDLE Node::rmr() const {
    DAT_RMR_HANDLE result = DAT_HANDLE_NULL;
    ok(dat_rmr_create(pz, &result));
    return result;
}

DAT_SRQ_HANDLE Node::srq(DAT_COUNT depth) const {
    DAT_SRQ_ATTR attributes{depth, 2, DAT_SRQ_LW_DEFAULT};
    DAT_SRQ_HANDLE result = DAT_HANDLE_NULL;
    ok(dat_srq_create(ia, pz, &attributes, &result));
    return result;
}

Endpoint Node::endpoint(const DAT_EP_ATTR& attributes, DAT_SRQ_HANDLE srq) const {
    Endpoint ep{.receives = evd(DAT_EVD_DTO_FLAG),
                .requests = evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG),
                .connections = evd(DAT_EVD_CONNECTION_FLAG, 16),
                .on_other_host = on_other_host_};
    ok(srq == DAT_HANDLE_NULL
           ? dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections, &attributes,
                           &ep.handle)
           : dat_ep_create_with_srq(ia, pz, ep.receives, ep.requests, ep.connections, srq,
                                    &attributes, &ep.handle));
    return ep;
}

Endpoint Node::endpoint_on(DAT_EVD_HANDLE merged) const {
    Endpoint ep{DAT_HANDLE_NULL, merged, merged, merged, on_other_host_};
    const DAT_EP_ATTR attributes = endpoint_attributes();
    ok(dat_ep_create(ia, pz, merged, merged, merged, &attributes, &ep.handle));
    return ep;
}

Listener Node::listen(DAT_PSP_FLAGS flags, DAT_COUNT length) const {
    const OnOtherHost visit(on_other_host_);
    Listener listener{.evd = evd(DAT_EVD_CR_FLAG, length), .address = address};
    ok(dat_psp_create_any(ia, &listener.qualifier, listener.evd, flags, &listener.psp));
    return listener;
}

Listener Node::vacant_listener() const {
    // Below the ephemeral ports, and apart from those of another run of the suite.
    static unsigned next = getpid() * 61;
    const OnOtherHost visit(on_other_host_);
    Listener listener{.evd = evd(DAT_EVD_CR_FLAG, 16), .address = address};
    DAT_PSP_HANDLE probe = DAT_HANDLE_NULL;
    DAT_RETURN status = DAT_SUCCESS;
    do {
        listener.qualifier = 20000 + next++ % 12000;
        status =
            dat_psp_create(ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &probe);
    } while (DAT_GET_TYPE(status) == DAT_CONN_QUAL_IN_USE);
    ok(status);
    ok(dat_psp_free(probe));
    return listener;
}

Bytes Node::allocate(std::size_t size) { return {memory_.emplace_back(size).data(), size}; }

Region Node::region(std::size_t size, int access, DAT_PZ_HANDLE in) {
    return enrol(allocate(size), access, in);
}

Region Node::region_with(unsigned pattern, std::size_t size) {
    const Region result = region(size);
    result.fill(pattern);
    return result;
}

Region Node::enrol(Bytes bytes, int access, DAT_PZ_HANDLE in) const {
    Region result{bytes};
    ok(try_enrol(result, DAT_MEM_TYPE_VIRTUAL, {.for_va = bytes.data}, access, in));
    return result;
}

DAT_RETURN Node::try_enrol(Region& region, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION what,
                           int access, DAT_PZ_HANDLE in) const {
    DAT_VLEN size = 0;
    DAT_VADDR start = 0;
    return dat_lmr_create(ia, type, what, region.size, in != DAT_HANDLE_NULL ? in : pz,
                          static_cast<DAT_MEM_PRIV_FLAGS>(access), DAT_VA_TYPE_VA, &region.lmr,
                          &region.local_key, &region.remote_key, &size, &start);
}

void expect_message(Node& from, const Endpoint& sender, Node& to, const Endpoint& receiver,
                    Where where) {
    const Region source = from.region_with(99, 200);
    const Region sink = to.region(200);
    ok(receiver.receive(sink, 901), where);
    ok(sender.send(source, 902), where);
    expect_success(sender.requests, 902, where);
    expect_success(receiver.receives, 901, where);
    CALLED_FROM(where);
    CHECK(sink.holds(99));
    ok(dat_lmr_free(source.lmr), where);
    ok(dat_lmr_free(sink.lmr), where);
}

void Nodes::join(const Endpoint& active, const Endpoint& passive, Where where) const {
    const Listener listener = far.listen();
    ok(active.connect(listener), where);
    ok(dat_cr_accept(listener.next_request(where), passive.handle, 0, nullptr), where);
    active.expect(DAT_CONNECTION_EVENT_ESTABLISHED, where);
    passive.expect(DAT_CONNECTION_EVENT_ESTABLISHED, where);
    ok(dat_psp_free(listener.psp), where);
    ok(dat_evd_free(listener.evd), where);
}

void Nodes::expect_traffic(const Endpoint& active, const Endpoint& passive, Where where) {
    expect_message(near, active, far, passive, where);
    expect_message(far, passive, near, active, where);
}

Pair::Pair(const DAT_EP_ATTR& attributes)
    : client(near.endpoint(attributes)), server(far.endpoint(attributes)) {
    join(client, server);
}

}  // namespace dapple::test
