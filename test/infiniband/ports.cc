#include "test/infiniband/ports.h"

#include <dlfcn.h>

#include <atomic>
#include <cstring>
#include <list>
#include <map>
#include <mutex>

namespace {

std::mutex journals_mutex;
std::map<const ibv_context*, dapple::test::Journal> journals;
const ibv_context* last_opened = nullptr;
std::atomic<const ibv_context*> frozen = nullptr;

template <typename Change>
void note(const ibv_context* context, const Change& change) {
    const std::lock_guard lock(journals_mutex);
    change(journals[context]);
}

// The rig's function, or else the library's.
template <typename Function>
Function* behind(Function& /*stand_in*/, const char* name) {
    void* found = ::dlsym(RTLD_NEXT, name);
    if (found == nullptr) found = ::dlsym(::dlopen("libibverbs.so.1", RTLD_NOW), name);
    return reinterpret_cast<Function*>(found);
}

}  // namespace

// DAT hides all this, so these stand in front of the rig.
#pragma GCC visibility push(default)

extern "C" ibv_context* ibv_open_device(ibv_device* device) {
    ibv_context* context = behind(ibv_open_device, __func__)(device);
    note(context, [](auto& journal) { journal = {}; });
    last_opened = context;
    return context;
}

extern "C" int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    note(qp->context, [&](auto& journal) {
        if ((attr_mask & IBV_QP_AV) != 0) journal.routes.push_back(attr->ah_attr);
        if ((attr_mask & IBV_QP_AV) != 0) journal.rates.push_back(attr->ah_attr.static_rate);
        if ((attr_mask & IBV_QP_PATH_MTU) != 0) journal.mtus.push_back(attr->path_mtu);
        if ((attr_mask & IBV_QP_PKEY_INDEX) != 0) journal.partitions.push_back(attr->pkey_index);
        if ((attr_mask & IBV_QP_QKEY) != 0) journal.datagram_keys.push_back(attr->qkey);
    });
    return behind(ibv_modify_qp, __func__)(qp, attr, attr_mask);
}

extern "C" ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
    note(pd->context, [&](auto& journal) { journal.routes.push_back(*attr); });
    return behind(ibv_create_ah, __func__)(pd, attr);
}

extern "C" ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    note(pd->context, [&](auto& journal) {
        journal.queue_sizes.push_back(qp_init_attr->cap);
        journal.completion_sizes.push_back(qp_init_attr->recv_cq->cqe);
    });
    return behind(ibv_create_qp, __func__)(pd, qp_init_attr);
}

extern "C" int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
    frozen.wait(channel->context);
    return behind(ibv_get_cq_event, __func__)(channel, cq, cq_context);
}

#pragma GCC visibility pop

namespace dapple::test {
namespace {

constexpr std::size_t kGrhBytes = 40;

Endpoint datagram_endpoint(const Node& node) {
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
    attributes.max_message_size = 256;
    attributes.max_rdma_size = attributes.max_rdma_read_in = attributes.max_rdma_read_out = 0;
    return node.endpoint(attributes);
}

Listener call(const Endpoint& client, Port& far, const void* address) {
    const Listener listener = far->listen();
    const sockaddr_in6 whole = far.address();
    ok(dial(client, address != nullptr ? address : &whole, listener.qualifier));
    return listener;
}

}  // namespace

Port::Port(const char* ia, unsigned lid, Settings settings) {
    std::list<Setting> scope;
    scope.emplace_back("DAT_TEST_LID", std::to_string(lid));
    for (const auto& [name, value] : settings) scope.emplace_back(name, value);
    node_.emplace(ia);
    context_ = last_opened;
}

Journal Port::journal() const {
    const std::lock_guard lock(journals_mutex);
    return journals[context_];
}

sockaddr_in6 Port::address() const {
    DAT_IA_ATTR attributes{};
    ok(dat_ia_query(node_->ia, nullptr, DAT_IA_FIELD_IA_ADDRESS_PTR, &attributes, 0, nullptr));
    sockaddr_in6 whole{};
    std::memcpy(&whole, attributes.ia_address_ptr, sizeof whole);
    return whole;
}

Port::Frozen::Frozen(const Port& port) { frozen = port.context_; }

Port::Frozen::~Frozen() {
    frozen = nullptr;
    frozen.notify_all();
}

DAT_RETURN dial(const Endpoint& ep, const void* address, DAT_CONN_QUAL qualifier,
                DAT_TIMEOUT timeout) {
    return dat_ep_connect(ep.handle, static_cast<DAT_IA_ADDRESS_PTR>(const_cast<void*>(address)),
                          qualifier, timeout, 0, nullptr, DAT_QOS_BEST_EFFORT,
                          DAT_CONNECT_DEFAULT_FLAG);
}

Link connect(Port& near, Port& far, const void* address) {
    const Link link{near->endpoint(), far->endpoint()};
    const Listener listener = call(link.client, far, address);
    ok(dat_cr_accept(listener.next_request(), link.server.handle, 0, nullptr));
    link.client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    link.server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ok(dat_psp_free(listener.psp));
    expect_message(near.node(), link.client, far.node(), link.server);
    expect_message(far.node(), link.server, near.node(), link.client);
    return link;
}

void exchange_datagrams(Port& near, Port& far, const void* address) {
    const Link link{datagram_endpoint(near.node()), datagram_endpoint(far.node())};
    const Listener listener = call(link.client, far, address);
    const DAT_EVENT request = expect_event(listener.evd, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
    ok(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, link.server.handle, 0,
                     nullptr));
    const auto cross = [](Port& from, const Endpoint& sender, Port& to, const Endpoint& receiver) {
        DAT_IB_ADDR_HANDLE way =
            extension_of(expect_event(sender.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED))
                .remote_ah;
        const Region sink = to->region(kGrhBytes + 100);
        ok(receiver.receive(sink));
        DAT_LMR_TRIPLET source = from->region_with(5, 100).local();
        ok(dat_ib_post_send_ud(sender.handle, 1, &source, &way, cookie(0), kNoFlags));
        expect_success(receiver.receives, 0);
        CHECK(sink.from(kGrhBytes).holds(5));
    };
    cross(near, link.client, far, link.server);
    cross(far, link.server, near, link.client);
}

}  // namespace dapple::test
