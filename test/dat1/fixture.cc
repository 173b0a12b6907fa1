#include "test/dat1/fixture.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace dapple::test {
namespace {

void require_equal(std::uint64_t actual, std::uint64_t expected, const char* what, Where where) {
    if (actual == expected) return;
    char text[128];
    std::snprintf(text, sizeof text, "%s is %#lx, not %#lx", what, actual, expected);
    ADD_FAIL_AT(where.file_name(), where.line(), std::string(text));
}

// Volatile keeps the loop from becoming a call to memcpy, which TSan intercepts.
__attribute__((no_sanitize("thread"))) void copy_unseen(volatile char* to,
                                                        const volatile char* from,
                                                        std::size_t length) {
    for (std::size_t i = 0; i < length; ++i) to[i] = from[i];
}

}  // namespace

void* in_libdat2(const char* symbol) {
    static void* const library = dlopen("libdat2.so.2", RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) FAIL("libdat2.so.2 is not loaded");
    return dlsym(library, symbol);
}

void ok(DAT_RETURN status, Where where) { require_equal(status, DAT_SUCCESS, "the status", where); }

DAT_EVENT expect_event(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number, Where where) {
    Fenced<DAT_EVENT> event;
    DAT_COUNT more = 0;
    ok(dat_evd_wait(evd, kPatience, 1, event.out(), &more), where);
    require_equal(event->event_number, number, "the event", where);
    CHECK(event->evd_handle == evd);
    return *event;
}

Completion expect_completion(DAT_EVD_HANDLE evd, std::uint64_t cookie,
                             DAT_DTO_COMPLETION_STATUS status, Where where) {
    const Completion completion =
        expect_event(evd, DAT_DTO_COMPLETION_EVENT, where).event_data.dto_completion_event_data;
    require_equal(completion.user_cookie.as_64, cookie, "the cookie", where);
    require_equal(completion.status, status, "the completion's status", where);
    return completion;
}

bool skips_without(bool feature, const char* what) {
    if (!feature) std::printf("SKIP DAT 1.2: the device has no %s\n", what);
    return !feature;
}

void Region::put(std::string_view text, std::size_t offset) const {
    copy_unseen(data + offset, text.data(), text.size());
}

std::string Region::text(std::size_t length, std::size_t offset) const {
    std::string result(length, '\0');
    copy_unseen(result.data(), data + offset, length);
    return result;
}

// Programs leave the padding as it comes.
DAT_LMR_TRIPLET Region::local(DAT_VLEN length, std::size_t offset) const {
    return {local_key, ~0U, reinterpret_cast<DAT_VADDR>(data + offset), length};
}

DAT_RMR_TRIPLET Region::remote(DAT_VLEN length, std::size_t offset) const {
    return {remote_key, ~0U, reinterpret_cast<DAT_VADDR>(data + offset), length};
}

void Endpoint::receive(DAT_LMR_TRIPLET sink, std::uint64_t id) const {
    ok(dat_ep_post_recv(handle, 1, &sink, cookie(id), kNoFlags));
}

void Endpoint::send(DAT_LMR_TRIPLET source, std::uint64_t id) const {
    ok(dat_ep_post_send(handle, 1, &source, cookie(id), kNoFlags));
}

DAT_CONNECTION_EVENT_DATA Endpoint::expect(DAT_EVENT_NUMBER number, Where where) const {
    const auto data = expect_event(connections, number, where).event_data.connect_event_data;
    CHECK(data.ep_handle == handle);
    return data;
}

DAT_RETURN Listener::call_from(const Endpoint& caller, std::string data) const {
    return dat_ep_connect(caller.handle, address, qualifier, kPatience, data.size(), data.data(),
                          DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

DAT_CR_ARRIVAL_EVENT_DATA Listener::next_request() const {
    return expect_event(evd, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
}

DAT_EP_ATTR endpoint_attributes() {
    return {.service_type = DAT_SERVICE_TYPE_RC,
            .max_message_size = k4GiB - 1,
            .max_rdma_size = 1 << 20,
            .qos = DAT_QOS_BEST_EFFORT,
            .recv_completion_flags = kNoFlags,
            .request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG,
            .max_recv_dtos = 32,
            .max_request_dtos = 64,
            .max_recv_iov = 3,
            .max_request_iov = 5,
            .max_rdma_read_in = 8,
            .max_rdma_read_out = 7,
            .srq_soft_hw = DAT_HW_DEFAULT,
            .max_rdma_read_iov = 1,
            .max_rdma_write_iov = 2};
}

char* ia_name() {
    static char fallback[] = "dapple-shm";
    char* name = std::getenv("DAT_TEST_IA");
    return name != nullptr && *name != '\0' ? name : fallback;
}

Node::Node() {
    ok(dat_ia_open(ia_name(), 8, &async, &ia));
    ok(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_NONE, nullptr));
    ok(dat_pz_create(ia, &pz));
    region.data = memory_.data();
    ok(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = region.data}, kRegionSize, pz,
                      DAT_MEM_PRIV_ALL_FLAG, &region.lmr, &region.local_key, &region.remote_key,
                      nullptr, nullptr));
}

Node::~Node() { CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS); }

DAT_EVD_HANDLE Node::evd(int flags, DAT_CNO_HANDLE cno) const {
    DAT_EVD_HANDLE result = DAT_HANDLE_NULL;
    ok(dat_evd_create(ia, 128, cno, static_cast<DAT_EVD_FLAGS>(flags), &result));
    return result;
}

DAT_SRQ_HANDLE Node::srq() const {
    DAT_SRQ_ATTR attributes{.max_recv_dtos = 16, .max_recv_iov = 2};
    DAT_SRQ_HANDLE result = DAT_HANDLE_NULL;
    ok(dat_srq_create(ia, pz, &attributes, &result));
    return result;
}

Endpoint Node::endpoint(DAT_SRQ_HANDLE shared) const {
    Endpoint ep{.receives = evd(DAT_EVD_DTO_FLAG),
                .requests = evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG),
                .connections = evd(DAT_EVD_CONNECTION_FLAG)};
    const DAT_EP_ATTR attributes = endpoint_attributes();
    ok(shared == nullptr ? dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections,
                                         &attributes, &ep.handle)
                         : dat_ep_create_with_srq(ia, pz, ep.receives, ep.requests, ep.connections,
                                                  shared, &attributes, &ep.handle));
    return ep;
}

Listener Node::listen() const {
    Listener listener{.evd = evd(DAT_EVD_CR_FLAG), .address = limits.ia_address_ptr};
    ok(dat_psp_create_any(ia, &listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                          &listener.psp));
    return listener;
}

void join(const Endpoint& active, const Listener& listener, const Endpoint& passive) {
    ok(listener.call_from(active));
    ok(dat_cr_accept(listener.next_request().cr_handle, passive.handle, 0, nullptr));
    active.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    passive.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
}

}  // namespace dapple::test
