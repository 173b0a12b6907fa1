// Making, querying and changing each kind of object through DAT 1.2.

#include <bit>

#include "test/dat1/fixture.h"

namespace dapple::test {
namespace {

DAT_HANDLE_TYPE type_of(DAT_HANDLE handle) {
    DAT_HANDLE_TYPE type{};
    ok(dat_get_handle_type(handle, &type));
    return type;
}

DAT_EP_PARAM query(const Endpoint& ep) {
    Fenced<DAT_EP_PARAM> param;
    ok(dat_ep_query(ep.handle, DAT_EP_FIELD_ALL, param.out()));
    return *param;
}

void post_software(DAT_EVD_HANDLE evd, void* pointer) {
    const DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT,
                          .event_data = {.software_event_data = {pointer}}};
    ok(dat_evd_post_se(evd, &event));
}

TEST_CASE_FIXTURE(Node, "an IA is 1.2's, and its objects keep a context and tell their type") {
    Fenced<DAT_IA_ATTR> attributes;
    Fenced<DAT_PROVIDER_ATTR> provider;
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    ok(dat_ia_query(ia, &evd, DAT_IA_ALL, attributes.out(), DAT_PROVIDER_FIELD_ALL,
                    provider.out()));
    CHECK(evd == async);
    CHECK(attributes->ia_address_ptr->sa_family == AF_INET);
    CHECK(attributes->max_mtu_size >= 1 << 20);
    CHECK(provider->dapl_version_major == 1);
    CHECK(provider->dapl_version_minor == 2);
    CHECK(provider->provider_name == std::string(ia_name()));

    CHECK(type_of(ia) == DAT_HANDLE_TYPE_IA);
    CHECK(type_of(region.lmr) == DAT_HANDLE_TYPE_LMR);
    DAT_CONTEXT context{};
    ok(dat_set_consumer_context(pz, cookie(~0ULL - 1)));
    ok(dat_get_consumer_context(pz, &context));
    CHECK(context.as_64 == ~0ULL - 1);

    Fenced<DAT_PZ_PARAM> zone;
    ok(dat_pz_query(pz, DAT_PZ_FIELD_ALL, zone.out()));
    CHECK(zone->ia_handle == ia);
}

TEST_CASE_FIXTURE(Node, "dat_ia_query checks its masks, and fills only what is asked for") {
    Fenced<DAT_IA_ATTR> attributes;
    Fenced<DAT_PROVIDER_ATTR> provider;
    ok(dat_ia_query(ia, nullptr, 0, attributes.out(), 0, provider.out()));
    CHECK(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL + 1, attributes.out(), 0, nullptr) ==
          bad_argument(3));
    CHECK(attributes.is_untouched());
    CHECK(provider.is_untouched());
    CHECK(dat_ia_query(ia, nullptr, 1, nullptr, 0, nullptr) == bad_argument(4));
    CHECK(dat_ia_query(ia, nullptr, 0, nullptr, 1, nullptr) == bad_argument(6));
    // Programs give the IA's mask for both.
    ok(dat_ia_query(ia, nullptr, DAT_IA_ALL, attributes.out(), DAT_IA_ALL, provider.out()));
}

TEST_CASE_FIXTURE(Node, "failures have 1.2's subtypes") {
    CHECK(dat_pz_free(nullptr) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_PZ));
    CHECK(dat_evd_free(nullptr) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1));
    CHECK(dat_pz_create(ia, nullptr) == bad_argument(2));
    CHECK(dat_pz_free(pz) == failure(DAT_INVALID_STATE, DAT_INVALID_STATE_PZ_IN_USE));
    DAT_LMR_TRIPLET segment = region.local(1);
    ++segment.lmr_context;
    CHECK(dat_ep_post_recv(endpoint().handle, 1, &segment, cookie(0), kNoFlags) ==
          failure(DAT_PROTECTION_VIOLATION, DAT_PROTECTION_WRITE));

    ok(dat_lmr_free(region.lmr));
    CHECK(dat_lmr_free(region.lmr) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_LMR));
}

TEST_CASE_FIXTURE(Node, "an LMR is made and queried with 1.2's arguments") {
    char id[DAT_LMR_COOKIE_SIZE] = "shared";
    const DAT_REGION_DESCRIPTION where{.for_shared_memory = {region.data + 8, &id}};
    Region made{};
    DAT_VLEN size = 0;
    DAT_VADDR address = 0;
    ok(dat_lmr_create(ia, DAT_MEM_TYPE_SHARED_VIRTUAL, where, 100, pz, DAT_MEM_PRIV_ALL_FLAG,
                      &made.lmr, &made.local_key, &made.remote_key, &size, &address));
    CHECK(size == 100);
    CHECK(address == region.local(0, 8).virtual_address);

    Fenced<DAT_LMR_PARAM> param;
    ok(dat_lmr_query(made.lmr, DAT_LMR_FIELD_ALL, param.out()));
    CHECK(param->ia_handle == ia);
    CHECK(param->mem_type == DAT_MEM_TYPE_SHARED_VIRTUAL);
    CHECK(*param->region_desc.for_shared_memory.shared_memory_id == std::string("shared"));
    CHECK(param->length == 100);
    CHECK(param->pz_handle == pz);
    CHECK(param->mem_priv == DAT_MEM_PRIV_ALL_FLAG);
    CHECK(param->lmr_context == made.local_key);
    CHECK(param->rmr_context == made.remote_key);
    CHECK(param->registered_size == size);
    CHECK(param->registered_address == address);
    CHECK(dat_lmr_query(made.lmr, DAT_LMR_FIELD_ALL, nullptr) == bad_argument(3));
    CHECK(dat_lmr_query(pz, DAT_LMR_FIELD_ALL, param.out()) ==
          failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_LMR));

    const auto create = [&](void* start, DAT_LMR_HANDLE* out) {
        return dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = start}, 8, pz,
                              DAT_MEM_PRIV_ALL_FLAG, out, nullptr, nullptr, nullptr, nullptr);
    };
    CHECK(create(nullptr, &made.lmr) == bad_argument(3));
    CHECK(create(region.data, nullptr) == bad_argument(7));
}

TEST_CASE_FIXTURE(Node, "a list to synchronise is checked to its end, however long") {
    for (const auto call : {dat_lmr_sync_rdma_read, dat_lmr_sync_rdma_write}) {
        std::vector<DAT_LMR_TRIPLET> list(600, region.local(8, 16));
        ok(call(ia, list.data(), list.size()));
        ok(call(ia, nullptr, 0));
        CHECK(call(ia, nullptr, 1) == bad_argument(2));
        CHECK(call(pz, list.data(), 0) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
        for (const std::size_t bad : {0, 255, 256, 599}) {
            list[bad].segment_length = kRegionSize;
            CHECK(call(ia, list.data(), list.size()) == bad_argument(2));
            ok(call(ia, list.data(), bad));
            list[bad].segment_length = k4GiB + 8;
            CHECK(call(ia, list.data(), list.size()) == kTooLong);
            list[bad].segment_length = 8;
        }
    }
}

TEST_CASE_FIXTURE(Node, "an EVD carries software events, and is resized and switched") {
    DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG);
    Fenced<DAT_EVENT> event;
    DAT_COUNT more = 0;
    CHECK(dat_evd_dequeue(queue, event.out()) == DAT_QUEUE_EMPTY);
    CHECK(dat_evd_wait(queue, 1, 1, event.out(), &more) == failure(DAT_TIMEOUT_EXPIRED));
    CHECK(event.is_untouched());

    for (void* pointer : {ia, pz, async}) post_software(queue, pointer);
    CHECK(dat_evd_dequeue(queue, nullptr) == bad_argument(2));
    CHECK(dat_evd_wait(queue, 0, 1, nullptr, &more) == bad_argument(4));
    CHECK(dat_evd_post_se(queue, nullptr) == bad_argument(2));
    ok(dat_evd_resize(queue, 1000));
    ok(dat_evd_wait(queue, 0, 3, event.out(), &more));
    CHECK(more == 2);
    CHECK(event->event_data.software_event_data.pointer == ia);
    ok(dat_evd_dequeue(queue, event.out()));
    CHECK(event->event_number == DAT_SOFTWARE_EVENT);
    CHECK(event->evd_handle == queue);
    CHECK(event->event_data.software_event_data.pointer == pz);
    event.out()->event_number = DAT_DTO_COMPLETION_EVENT;
    CHECK(dat_evd_post_se(queue, event.out()) == bad_argument(2));

    const auto has_state = [&](unsigned state) {
        Fenced<DAT_EVD_PARAM> param;
        ok(dat_evd_query(queue, DAT_EVD_FIELD_ALL, param.out()));
        CHECK(param->evd_qlen >= 1000);
        return (param->evd_state & state) == state;
    };
    ok(dat_evd_disable(queue));
    ok(dat_evd_set_unwaitable(queue));
    CHECK(has_state(DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_UNWAITABLE));
    CHECK(dat_evd_wait(queue, 0, 1, event.out(), &more) ==
          failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE));
    ok(dat_evd_enable(queue));
    ok(dat_evd_clear_unwaitable(queue));
    CHECK(has_state(DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE));
    ok(dat_evd_free(queue));
}

TEST_CASE_FIXTURE(Node, "a CNO wakes a waiter, and gives back its agent") {
    DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;
    ok(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
    Fenced<DAT_CNO_PARAM> param;
    ok(dat_cno_query(cno, DAT_CNO_FIELD_ALL, param.out()));
    CHECK(param->ia_handle == ia);
    CHECK(param->agent.instance_data == nullptr);
    CHECK((param->agent.proxy_agent_func == nullptr));

    DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG);
    DAT_EVD_HANDLE woken_by = DAT_HANDLE_NULL;
    ok(dat_evd_modify_cno(queue, cno));
    post_software(queue, nullptr);
    ok(dat_cno_wait(cno, kPatience, &woken_by));
    CHECK(woken_by == queue);
    ok(dat_evd_free(queue));

    const DAT_AGENT_FUNC agent = [](void*, DAT_EVD_HANDLE) {};
    ok(dat_cno_modify_agent(cno, {&woken_by, agent}));
    ok(dat_cno_query(cno, DAT_CNO_FIELD_AGENT, param.out()));
    CHECK(param->agent.instance_data == &woken_by);
    CHECK((param->agent.proxy_agent_func == agent));
    ok(dat_cno_free(cno));
}

TEST_CASE_FIXTURE(Node, "an endpoint gives back what it was made with") {
    const Endpoint ep = endpoint();
    const DAT_EP_PARAM param = query(ep);
    CHECK(param.ia_handle == ia);
    CHECK(param.ep_state == DAT_EP_STATE_UNCONNECTED);
    CHECK(param.pz_handle == pz);
    CHECK(param.recv_evd_handle == ep.receives);
    CHECK(param.request_evd_handle == ep.requests);
    CHECK(param.connect_evd_handle == ep.connections);
    CHECK(param.srq_handle == nullptr);

    // 2.0's view shows each field in its place, where a round trip would hide a swap.
    DAT2_EP_PARAM inner{};
    ok(DAT2(ep_query)(ep.handle, DAT2_EP_FIELD_ALL, &inner));
    const DAT_EP_ATTR wanted = endpoint_attributes();
#define CHECK_FIELD(field)                      \
    CHECK(param.ep_attr.field == wanted.field); \
    CHECK(std::uint64_t(inner.ep_attr.field) == std::uint64_t(wanted.field))
    CHECK_FIELD(service_type);
    CHECK_FIELD(max_message_size);
    CHECK_FIELD(max_rdma_size);
    CHECK_FIELD(qos);
    CHECK_FIELD(recv_completion_flags);
    CHECK_FIELD(request_completion_flags);
    CHECK_FIELD(max_recv_dtos);
    CHECK_FIELD(max_request_dtos);
    CHECK_FIELD(max_recv_iov);
    CHECK_FIELD(max_request_iov);
    CHECK_FIELD(max_rdma_read_in);
    CHECK_FIELD(max_rdma_read_out);
    CHECK_FIELD(srq_soft_hw);
    CHECK_FIELD(max_rdma_read_iov);
    CHECK_FIELD(max_rdma_write_iov);
#undef CHECK_FIELD

    Endpoint plain{};
    ok(dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections, nullptr, &plain.handle));
    CHECK(query(plain).ep_attr.max_message_size == limits.max_message_size);
    ok(dat_ep_free(plain.handle));
}

TEST_CASE_FIXTURE(Node, "each bit of dat_ep_modify's mask changes its own field") {
    const Endpoint ep = endpoint();
    DAT_EP_PARAM wanted{.recv_evd_handle = evd(DAT_EVD_DTO_FLAG),
                        .request_evd_handle = evd(DAT_EVD_DTO_FLAG),
                        .connect_evd_handle = evd(DAT_EVD_CONNECTION_FLAG),
                        .ep_attr = {.max_message_size = k4GiB, .max_recv_dtos = 9}};
    ok(dat_pz_create(ia, &wanted.pz_handle));

    const std::pair<DAT_EP_PARAM_MASK, DAT_HANDLE DAT_EP_PARAM::*> fields[] = {
        {DAT_EP_FIELD_PZ_HANDLE, &DAT_EP_PARAM::pz_handle},
        {DAT_EP_FIELD_RECV_EVD_HANDLE, &DAT_EP_PARAM::recv_evd_handle},
        {DAT_EP_FIELD_REQUEST_EVD_HANDLE, &DAT_EP_PARAM::request_evd_handle},
        {DAT_EP_FIELD_CONNECT_EVD_HANDLE, &DAT_EP_PARAM::connect_evd_handle}};
    for (const auto& [bit, changed] : fields) {
        ok(dat_ep_modify(ep.handle, bit, &wanted));
        const DAT_EP_PARAM now = query(ep);
        for (const auto& [other, field] : fields) {
            CHECK((now.*field == wanted.*field) == (other <= bit));
        }
    }
    ok(dat_ep_modify(ep.handle, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &wanted));
    CHECK(query(ep).ep_attr.max_recv_dtos == 9);
    CHECK(query(ep).ep_attr.max_request_dtos == endpoint_attributes().max_request_dtos);

    CHECK(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE, nullptr) == bad_argument(3));
    for (const DAT_EP_PARAM_MASK fixed :
         {DAT_EP_FIELD_EP_STATE, DAT_EP_FIELD_REMOTE_PORT_QUAL, DAT_EP_FIELD_SRQ_HANDLE}) {
        CHECK(dat_ep_modify(ep.handle, fixed, &wanted) == bad_argument(2));
    }
    ok(dat_ep_modify(ep.handle, ~DAT_EP_FIELD_ALL, &wanted));
    CHECK(query(ep).ep_attr.max_request_dtos == endpoint_attributes().max_request_dtos);
}

template <typename Mask, typename Parameters>
Parameters query_for_every_bit(DAT_RETURN (*call)(DAT_HANDLE, Mask, Parameters*),
                               DAT_HANDLE handle) {
    Parameters parameters{};
    ok(call(handle, static_cast<Mask>(-1), &parameters));
    return parameters;
}

// MVAPICH2 does it to an endpoint when two ranks connect to each other at once.
TEST_CASE_FIXTURE(Node, "a query's mask may have bits that name no field") {
    DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;
    ok(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
    CHECK(query_for_every_bit(dat_ep_query, endpoint().handle).ia_handle == ia);
    CHECK(query_for_every_bit(dat_lmr_query, region.lmr).ia_handle == ia);
    CHECK(query_for_every_bit(dat_srq_query, srq()).ia_handle == ia);
    CHECK(query_for_every_bit(dat_cno_query, cno).ia_handle == ia);
    CHECK(query_for_every_bit(dat_pz_query, pz).ia_handle == ia);
    CHECK(query_for_every_bit(dat_evd_query, async).ia_handle == ia);
    CHECK(query_for_every_bit(dat_psp_query, listen().psp).ia_handle == ia);
}

TEST_CASE_FIXTURE(Node, "attributes that 2.0 cannot hold, or would misread, are refused") {
    const Endpoint ep = endpoint();
    DAT_SRQ_HANDLE shared = srq();
    const auto refused = [&](const DAT_EP_ATTR& attributes, DAT_EP_PARAM_MASK field) {
        DAT_EP_HANDLE made = DAT_HANDLE_NULL;
        const DAT_EP_PARAM param{.ep_attr = attributes};
        CHECK(dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections, &attributes, &made) ==
              bad_argument(6));
        CHECK(dat_ep_create_with_srq(ia, pz, ep.receives, ep.requests, ep.connections, shared,
                                     &attributes, &made) == bad_argument(7));
        CHECK(dat_ep_modify(ep.handle, field, &param) == bad_argument(3));
    };
    refused({.max_message_size = k4GiB}, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE);
    refused({.max_rdma_size = k4GiB + 1}, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE);
    refused({.service_type = std::bit_cast<DAT_SERVICE_TYPE>(DAT2_IB_SERVICE_TYPE_UD)},
            DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE);
    CHECK(query(ep).ep_attr.max_rdma_size == endpoint_attributes().max_rdma_size);
}

TEST_CASE_FIXTURE(Node, "an SRQ has 1.2's state, and its watermark raises an async event") {
    DAT_SRQ_HANDLE shared = srq();
    DAT_LMR_TRIPLET segment = region.local(8);
    ok(dat_srq_post_recv(shared, 1, &segment, cookie(0)));
    ok(dat_srq_resize(shared, 32));
    ok(dat_srq_set_lw(shared, 4));

    const auto alarm = expect_event(async, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR);
    CHECK(alarm.event_data.asynch_error_event_data.dat_handle == shared);
    CHECK(alarm.event_data.asynch_error_event_data.reason == DAT_SRQ_LOW_WATERMARK_EVENT);

    Fenced<DAT_SRQ_PARAM> param;
    ok(dat_srq_query(shared, DAT_SRQ_FIELD_ALL, param.out()));
    CHECK(param->ia_handle == ia);
    CHECK(param->srq_state == DAT_SRQ_STATE_OPERATIONAL);
    CHECK(param->pz_handle == pz);
    CHECK(param->max_recv_dtos == 32);
    CHECK(param->max_recv_iov == 2);
    CHECK(param->available_dto_count == 1);

    const Endpoint ep = endpoint(shared);
    CHECK(query(ep).srq_handle == shared);
    ok(dat_ep_set_watermark(ep.handle, 5, DAT_HW_DEFAULT));
    CHECK(query(ep).ep_attr.srq_soft_hw == 5);
    CHECK(dat_srq_free(shared) == failure(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE));
    ok(dat_ep_free(ep.handle));
    ok(dat_srq_free(shared));
}

TEST_CASE_FIXTURE(Node, "service points listen on the qualifier that they report") {
    Listener listener = listen();
    Fenced<DAT_PSP_PARAM> psp;
    ok(dat_psp_query(listener.psp, DAT_PSP_FIELD_ALL, psp.out()));
    CHECK(psp->conn_qual == listener.qualifier);
    CHECK(psp->evd_handle == listener.evd);
    DAT_PSP_HANDLE second = DAT_HANDLE_NULL;
    CHECK(DAT_GET_TYPE(dat_psp_create(ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                                      &second)) == DAT_CONN_QUAL_IN_USE);
    ok(dat_psp_free(listener.psp));

    const Endpoint ep = endpoint();
    DAT_RSP_HANDLE reserved = DAT_HANDLE_NULL;
    ok(dat_rsp_create(ia, listener.qualifier, ep.handle, listener.evd, &reserved));
    Fenced<DAT_RSP_PARAM> rsp;
    ok(dat_rsp_query(reserved, DAT_RSP_FIELD_ALL, rsp.out()));
    CHECK(rsp->conn_qual == listener.qualifier);
    CHECK(rsp->ep_handle == ep.handle);
    CHECK(query(ep).ep_state == DAT_EP_STATE_RESERVED);
    ok(dat_rsp_free(reserved));
}

}  // namespace
}  // namespace dapple::test
