// Handles, pointers and values that no call may trust.

#include <netinet/in.h>

#include <array>
#include <cstring>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

// One object of each kind, indexed by DAT_HANDLE_TYPE. Null for a kind that the device lacks.
using Handles = std::array<DAT_HANDLE, DAT_HANDLE_TYPE_EXTENSION_BASE>;

// Good arguments for every call, so that a test can spoil one at a time.
struct World : Pair {
    World() {
        live = make_one_of_each();
        ia = far.ia;
        pz = far.pz;
        cno = live[DAT_HANDLE_TYPE_CNO];
        cr = live[DAT_HANDLE_TYPE_CR];
        rmr = live[DAT_HANDLE_TYPE_RMR];
        srq = live[DAT_HANDLE_TYPE_SRQ];
        ep = server.handle;
    }

    Handles make_one_of_each() {
        Handles made{};
        const Listener listener = far.listen();
        ok(near.endpoint().connect(listener));
        made[DAT_HANDLE_TYPE_CR] = listener.next_request();
        made[DAT_HANDLE_TYPE_PSP] = listener.psp;
        made[DAT_HANDLE_TYPE_EP] = far.endpoint().handle;
        made[DAT_HANDLE_TYPE_EVD] = far.evd(DAT_EVD_SOFTWARE_FLAG);
        made[DAT_HANDLE_TYPE_IA] = far.ia;
        made[DAT_HANDLE_TYPE_LMR] = far.region(8).lmr;
        made[DAT_HANDLE_TYPE_PZ] = far.zone();
        made[DAT_HANDLE_TYPE_CNO] = far.cno();
        if (device().windows) made[DAT_HANDLE_TYPE_RMR] = far.rmr();
        if (device().shared_queues) made[DAT_HANDLE_TYPE_SRQ] = far.srq(4);
        ok(dat_rsp_create(far.ia, far.vacant_listener().qualifier, far.endpoint().handle,
                          listener.evd, &made[DAT_HANDLE_TYPE_RSP]));
        DAT_SOCK_ADDR common = with_port(far.vacant_listener().qualifier);
        ok(dat_csp_create(far.ia, &comm, &common, listener.evd, &made[DAT_HANDLE_TYPE_CSP]));
        return made;
    }

    Handles make_freed() {
        Handles made = make_one_of_each();
        made[DAT_HANDLE_TYPE_IA] = Node().ia;
        ok(dat_cr_reject(made[DAT_HANDLE_TYPE_CR], 0, nullptr));
        ok(dat_psp_free(made[DAT_HANDLE_TYPE_PSP]));
        ok(dat_rsp_free(made[DAT_HANDLE_TYPE_RSP]));
        ok(dat_csp_free(made[DAT_HANDLE_TYPE_CSP]));
        ok(dat_ep_free(made[DAT_HANDLE_TYPE_EP]));
        ok(dat_evd_free(made[DAT_HANDLE_TYPE_EVD]));
        ok(dat_lmr_free(made[DAT_HANDLE_TYPE_LMR]));
        ok(dat_pz_free(made[DAT_HANDLE_TYPE_PZ]));
        ok(dat_cno_free(made[DAT_HANDLE_TYPE_CNO]));
        if (device().windows) ok(dat_rmr_free(made[DAT_HANDLE_TYPE_RMR]));
        if (device().shared_queues) ok(dat_srq_free(made[DAT_HANDLE_TYPE_SRQ]));
        return made;
    }

    DAT_SOCK_ADDR with_port(std::uint16_t port) const {
        DAT_SOCK_ADDR result = far.address;
        port = htons(port);
        std::memcpy(result.sa_data, &port, sizeof port);
        return result;
    }

    DAT_RETURN create_lmr(DAT_IA_HANDLE in_ia, DAT_PZ_HANDLE in_pz, DAT_LMR_HANDLE* lmr,
                          int access = kEveryAccess, int type = DAT_MEM_TYPE_VIRTUAL) {
        return dat_lmr_create(in_ia, static_cast<DAT_MEM_TYPE>(type), {.for_va = region.data}, 8,
                              in_pz, static_cast<DAT_MEM_PRIV_FLAGS>(access), DAT_VA_TYPE_VA, lmr,
                              &key, &key, &size, &size);
    }
    DAT_RETURN create_lmr_from(DAT_LMR_HANDLE lmr) {
        Region result = region;
        return far.try_enrol(result, DAT_MEM_TYPE_LMR, {.for_lmr_handle = lmr}, kEveryAccess);
    }
    DAT_RETURN bind(DAT_RMR_HANDLE window, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range,
                    DAT_EP_HANDLE on) {
        return dat_rmr_bind(window, lmr, range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, on, id,
                            kNoFlags, &key);
    }
    DAT_RETURN connect(DAT_EP_HANDLE from, DAT_SOCK_ADDR* to) const {
        return dat_ep_connect(from, to, vacant, kSecond, 0, nullptr, DAT_QOS_BEST_EFFORT,
                              DAT_CONNECT_DEFAULT_FLAG);
    }
    DAT_RETURN modify(DAT_EP_PARAM_MASK mask, DAT_HANDLE DAT_EP_PARAM::*field, DAT_HANDLE value) {
        ep_param.*field = value;
        return dat_ep_modify(idle, mask, &ep_param);
    }

    // Nothing that was refused has had an effect.
    void expect_unharmed() {
        for (const DAT_HANDLE handle : live) {
            if (handle != DAT_HANDLE_NULL) ok(dat_get_handle_type(handle, &kind));
        }
        CHECK(Endpoint{idle}.state() == DAT_EP_STATE_UNCONNECTED);
        expect_no_event(any);
        expect_traffic(client, server);
    }

    DAT_COMM comm{AF_INET, SOCK_STREAM, IPPROTO_TCP};
    Handles live{};
    DAT_HANDLE ia, pz, cno, cr, rmr, srq, ep;
    DAT_EVD_HANDLE any = far.evd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_DTO_FLAG |
                                 DAT_EVD_CONNECTION_FLAG | DAT_EVD_RMR_BIND_FLAG);
    DAT_EP_HANDLE idle = far.endpoint().handle;
    Region region = far.region(8);
    DAT_LMR_TRIPLET local = region.local();
    DAT_RMR_TRIPLET remote = near.region(8).remote();
    DAT_CONN_QUAL vacant = far.vacant_listener().qualifier;
    DAT_SOCK_ADDR address = with_port(vacant);
    DAT_EP_ATTR ep_attr = endpoint_attributes();
    DAT_SRQ_ATTR srq_attr{4, 1, 0};
    DAT_EVD_HANDLE no_evd = DAT_HANDLE_NULL;
    DAT_CONTEXT id{};
    DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
    DAT_IB_ADDR_HANDLE destination{};

    // Outputs.
    DAT_HANDLE out{};
    DAT_HANDLE_TYPE kind{};
    DAT_COUNT count{};
    DAT_UINT32 key{};
    DAT_UINT64 size{};
    DAT_UINT64 counters[DCNT_IA_ALL_COUNTERS]{};
    DAT_EP_PARAM ep_param{};
    DAT_IA_ATTR ia_attr{};
    alignas(8) char room[1024]{};
    template <typename T>
    T* param() {
        return reinterpret_cast<T*>(room);
    }
};

enum class Null : bool { refused, allowed };

// A call in which `h` stands for the handle under test.
struct HandleCall {
    DAT_HANDLE_TYPE kind;
    Null null;
    const char* text;
    DAT_RETURN (*call)(World& w, DAT_HANDLE h);
};

#define CALL(kind, null, ...)                                                   \
    {                                                                           \
        DAT_HANDLE_TYPE_##kind, Null::null, #__VA_ARGS__,                       \
            []([[maybe_unused]] World& w, DAT_HANDLE h) { return __VA_ARGS__; } \
    }
#define TAKES(kind, ...) CALL(kind, refused, __VA_ARGS__)
#define MAY_TAKE(kind, ...) CALL(kind, allowed, __VA_ARGS__)

constexpr HandleCall kHandleCalls[] = {
    TAKES(IA, dat_ia_query(h, &w.out, DAT_IA_FIELD_ALL, &w.ia_attr, 0, nullptr)),
    TAKES(IA, dat_ia_close(h, DAT_CLOSE_ABRUPT_FLAG)),
    TAKES(IA, dat_pz_create(h, &w.out)),
    TAKES(IA, w.create_lmr(h, w.pz, &w.out)),
    TAKES(IA, dat_lmr_sync_rdma_read(h, &w.local, 1)),
    TAKES(IA, dat_lmr_sync_rdma_write(h, &w.local, 1)),
    TAKES(IA, dat_evd_create(h, 8, nullptr, DAT_EVD_DTO_FLAG, &w.out)),
    TAKES(IA, dat_cno_create(h, DAT_OS_WAIT_PROXY_AGENT_NULL, &w.out)),
    TAKES(IA, dat_cno_fd_create(h, &w.count, &w.out)),
    TAKES(IA, dat_ep_create(h, w.pz, w.any, w.any, w.any, nullptr, &w.out)),
    TAKES(IA, dat_ep_create_with_srq(h, w.pz, w.any, w.any, w.any, w.srq, &w.ep_attr, &w.out)),
    TAKES(IA, dat_psp_create(h, w.vacant, w.any, DAT_PSP_CONSUMER_FLAG, &w.out)),
    TAKES(IA, dat_psp_create_any(h, &w.size, w.any, DAT_PSP_CONSUMER_FLAG, &w.out)),
    TAKES(IA, dat_rsp_create(h, w.vacant, w.idle, w.any, &w.out)),
    TAKES(IA, dat_csp_create(h, &w.comm, &w.address, w.any, &w.out)),
    TAKES(IA, dat_srq_create(h, w.pz, &w.srq_attr, &w.out)),
    TAKES(IA, dat_ib_start_counter(h, DCNT_IA_CM)),
    TAKES(IA, dat_ib_stop_counter(h, DCNT_IA_CM)),
    TAKES(IA, dat_ib_close_query(h)),

    TAKES(PZ, dat_pz_query(h, DAT_PZ_FIELD_ALL, w.param<DAT_PZ_PARAM>())),
    TAKES(PZ, dat_pz_free(h)),
    TAKES(PZ, w.create_lmr(w.ia, h, &w.out)),
    TAKES(PZ, dat_rmr_create(h, &w.out)),
    TAKES(PZ, dat_rmr_create_for_ep(h, &w.out)),
    TAKES(PZ, dat_srq_create(w.ia, h, &w.srq_attr, &w.out)),
    MAY_TAKE(PZ, dat_ep_create(w.ia, h, w.any, w.any, w.any, nullptr, &w.out)),
    MAY_TAKE(PZ, w.modify(DAT_EP_FIELD_PZ_HANDLE, &DAT_EP_PARAM::pz_handle, h)),

    TAKES(LMR, dat_lmr_query(h, DAT_LMR_FIELD_ALL, w.param<DAT_LMR_PARAM>())),
    TAKES(LMR, dat_lmr_free(h)),
    TAKES(LMR, w.create_lmr_from(h)),
    MAY_TAKE(LMR, w.bind(w.rmr, h, &w.local, w.ep)),

    TAKES(RMR, dat_rmr_query(h, DAT_RMR_FIELD_ALL, w.param<DAT_RMR_PARAM>())),
    TAKES(RMR, w.bind(h, w.region.lmr, &w.local, w.ep)),
    TAKES(RMR, dat_rmr_free(h)),

    TAKES(EVD, dat_evd_query(h, DAT_EVD_FIELD_ALL, w.param<DAT_EVD_PARAM>())),
    TAKES(EVD, dat_evd_dequeue(h, &w.event)),
    TAKES(EVD, dat_evd_wait(h, 0, 1, &w.event, &w.count)),
    TAKES(EVD, dat_evd_post_se(h, &w.event)),
    TAKES(EVD, dat_evd_resize(h, 8)),
    TAKES(EVD, dat_evd_set_unwaitable(h)),
    TAKES(EVD, dat_evd_clear_unwaitable(h)),
    TAKES(EVD, dat_evd_modify_cno(h, w.cno)),
    TAKES(EVD, dat_evd_enable(h)),
    TAKES(EVD, dat_evd_disable(h)),
    TAKES(EVD, dat_evd_free(h)),
    TAKES(EVD, dat_psp_create(w.ia, w.vacant, h, DAT_PSP_CONSUMER_FLAG, &w.out)),
    TAKES(EVD, dat_psp_create_any(w.ia, &w.size, h, DAT_PSP_CONSUMER_FLAG, &w.out)),
    TAKES(EVD, dat_rsp_create(w.ia, w.vacant, w.idle, h, &w.out)),
    TAKES(EVD, dat_csp_create(w.ia, &w.comm, &w.address, h, &w.out)),
    MAY_TAKE(EVD, dat_ep_create(w.ia, w.pz, h, w.any, w.any, nullptr, &w.out)),
    MAY_TAKE(EVD, dat_ep_create(w.ia, w.pz, w.any, h, w.any, nullptr, &w.out)),
    MAY_TAKE(EVD, dat_ep_create(w.ia, w.pz, w.any, w.any, h, nullptr, &w.out)),
    MAY_TAKE(EVD, w.modify(DAT_EP_FIELD_RECV_EVD_HANDLE, &DAT_EP_PARAM::recv_evd_handle, h)),

    TAKES(CNO, dat_cno_query(h, DAT_CNO_FIELD_ALL, w.param<DAT_CNO_PARAM>())),
    TAKES(CNO, dat_cno_modify_agent(h, DAT_OS_WAIT_PROXY_AGENT_NULL)),
    TAKES(CNO, dat_cno_wait(h, 0, &w.out)),
    TAKES(CNO, dat_cno_trigger(h, &w.out)),
    TAKES(CNO, dat_cno_free(h)),
    MAY_TAKE(CNO, dat_evd_create(w.ia, 8, h, DAT_EVD_DTO_FLAG, &w.out)),
    MAY_TAKE(CNO, dat_evd_modify_cno(w.any, h)),

    TAKES(EP, dat_ep_query(h, DAT_EP_FIELD_ALL, &w.ep_param)),
    TAKES(EP, dat_ep_modify(h, DAT_EP_FIELD_EP_ATTR_QOS, &w.ep_param)),
    TAKES(EP, dat_ep_get_status(h, w.param<DAT_EP_STATE>(), nullptr, nullptr)),
    TAKES(EP, dat_ep_recv_query(h, &w.count, &w.count)),
    TAKES(EP, dat_ep_set_watermark(h, 1, 2)),
    TAKES(EP, dat_ep_free(h)),
    TAKES(EP, w.connect(h, &w.address)),
    TAKES(EP, dat_ep_dup_connect(h, w.ep, kSecond, 0, nullptr, DAT_QOS_BEST_EFFORT)),
    TAKES(EP, dat_ep_dup_connect(w.idle, h, kSecond, 0, nullptr, DAT_QOS_BEST_EFFORT)),
    TAKES(EP, dat_ep_common_connect(h, &w.address, kSecond, 0, nullptr)),
    TAKES(EP, dat_ep_disconnect(h, DAT_CLOSE_ABRUPT_FLAG)),
    TAKES(EP, dat_ep_reset(h)),
    TAKES(EP, dat_rsp_create(w.ia, w.vacant, h, w.any, &w.out)),
    TAKES(EP, dat_cr_accept(w.cr, h, 0, nullptr)),
    TAKES(EP, w.bind(w.rmr, w.region.lmr, &w.local, h)),
    TAKES(EP, dat_ep_post_send(h, 1, &w.local, w.id, kNoFlags)),
    TAKES(EP, dat_ep_post_send_with_invalidate(h, 1, &w.local, w.id, kNoFlags, DAT_FALSE, 0)),
    TAKES(EP, dat_ep_post_recv(h, 1, &w.local, w.id, kNoFlags)),
    TAKES(EP, dat_ep_post_rdma_write(h, 1, &w.local, w.id, &w.remote, kNoFlags)),
    TAKES(EP, dat_ep_post_rdma_read(h, 1, &w.local, w.id, &w.remote, kNoFlags)),
    TAKES(EP, dat_ep_post_rdma_read_to_rmr(h, &w.remote, w.id, &w.remote, kNoFlags)),
    TAKES(EP, dat_ib_post_fetch_and_add(h, 1, &w.local, w.id, &w.remote, 0)),
    TAKES(EP, dat_ib_post_cmp_and_swap(h, 1, 2, &w.local, w.id, &w.remote, 0)),
    TAKES(EP, dat_ib_post_rdma_write_immed(h, 1, &w.local, w.id, &w.remote, 1, 0)),
    TAKES(EP, dat_ib_post_send_ud(h, 1, &w.local, &w.destination, w.id, 0)),
    TAKES(EP, dat_ib_ud_cm_free(h, w.id)),
    TAKES(EP, dat_ib_ud_ah_free(h, &w.destination)),

    TAKES(PSP, dat_psp_query(h, DAT_PSP_FIELD_ALL, w.param<DAT_PSP_PARAM>())),
    TAKES(PSP, dat_psp_free(h)),
    TAKES(RSP, dat_rsp_query(h, DAT_RSP_FIELD_ALL, w.param<DAT_RSP_PARAM>())),
    TAKES(RSP, dat_rsp_free(h)),
    TAKES(CSP, dat_csp_query(h, DAT_CSP_FIELD_ALL, w.param<DAT_CSP_PARAM>())),
    TAKES(CSP, dat_csp_free(h)),

    TAKES(CR, dat_cr_query(h, DAT_CR_FIELD_ALL, w.param<DAT_CR_PARAM>())),
    TAKES(CR, dat_cr_accept(h, w.idle, 0, nullptr)),
    TAKES(CR, dat_cr_reject(h, 0, nullptr)),
    TAKES(CR, dat_cr_handoff(h, w.vacant)),

    TAKES(SRQ, dat_srq_query(h, DAT_SRQ_FIELD_ALL, w.param<DAT_SRQ_PARAM>())),
    TAKES(SRQ, dat_srq_post_recv(h, 1, &w.local, w.id)),
    TAKES(SRQ, dat_srq_resize(h, 8)),
    TAKES(SRQ, dat_srq_set_lw(h, 1)),
    TAKES(SRQ, dat_srq_free(h)),
    TAKES(SRQ, dat_ep_create_with_srq(w.ia, w.pz, w.any, w.any, w.any, h, &w.ep_attr, &w.out)),
};

// A call with one bad pointer, count, mask or flag.
struct BadCall {
    const char* text;
    DAT_RETURN (*call)(World& w);
};

#define BAD(...)                                            \
    {                                                       \
#__VA_ARGS__, [](World & w) { return __VA_ARGS__; } \
    }

constexpr BadCall kBadCalls[] = {
    BAD(dat_ia_open(nullptr, 8, &w.no_evd, &w.out)),
    BAD(dat_ia_open(device().name, 8, nullptr, &w.out)),
    BAD(dat_ia_open(device().name, 8, &w.no_evd, nullptr)),
    BAD(dat_ia_open(device().name, -1, &w.no_evd, &w.out)),
    BAD(dat_ia_query(w.ia, &w.out, DAT_IA_FIELD_ALL, nullptr, 0, nullptr)),
    BAD(dat_ia_query(w.ia, &w.out, 0, nullptr, DAT_PROVIDER_FIELD_ALL, nullptr)),
    BAD(dat_get_consumer_context(w.pz, nullptr)),
    BAD(dat_get_handle_type(w.pz, nullptr)),

    BAD(dat_pz_create(w.ia, nullptr)),
    BAD(dat_pz_query(w.pz, DAT_PZ_FIELD_ALL, nullptr)),
    BAD(w.create_lmr(w.ia, w.pz, nullptr)),
    BAD(w.create_lmr(w.ia, w.pz, &w.out, kEveryAccess, 3)),
    BAD(dat_lmr_query(w.region.lmr, DAT_LMR_FIELD_ALL, nullptr)),

    BAD(dat_evd_create(w.ia, 8, nullptr, DAT_EVD_DTO_FLAG, nullptr)),
    BAD(dat_evd_create(w.ia, 0, nullptr, DAT_EVD_DTO_FLAG, &w.out)),
    BAD(dat_evd_create(w.ia, -1, nullptr, DAT_EVD_DTO_FLAG, &w.out)),
    BAD(dat_evd_create(w.ia, 8, nullptr, static_cast<DAT_EVD_FLAGS>(2), &w.out)),
    BAD(dat_evd_query(w.any, DAT_EVD_FIELD_ALL, nullptr)),
    BAD(dat_evd_dequeue(w.any, nullptr)),
    BAD(dat_evd_wait(w.any, 0, 1, nullptr, &w.count)),
    BAD(dat_evd_wait(w.any, 0, 0, &w.event, &w.count)),
    BAD(dat_evd_wait(w.any, 0, query_evd(w.any).evd_qlen + 1, &w.event, &w.count)),
    BAD(dat_evd_post_se(w.any, nullptr)),
    BAD(dat_evd_post_se(w.any, w.param<DAT_EVENT>())),
    BAD(dat_evd_resize(w.any, 0)),
    BAD(dat_evd_resize(w.any, -1)),

    BAD(dat_cno_create(w.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, nullptr)),
    BAD(dat_cno_fd_create(w.ia, nullptr, &w.out)),
    BAD(dat_cno_fd_create(w.ia, &w.count, nullptr)),
    BAD(dat_cno_query(w.cno, DAT_CNO_FIELD_ALL, nullptr)),
    BAD(dat_cno_wait(w.cno, 0, nullptr)),
    BAD(dat_cno_trigger(w.cno, nullptr)),

    BAD(dat_ep_create(w.ia, w.pz, w.any, w.any, w.any, nullptr, nullptr)),
    BAD(dat_ep_query(w.ep, DAT_EP_FIELD_ALL, nullptr)),
    BAD(dat_ep_modify(w.idle, DAT_EP_FIELD_EP_ATTR_QOS, nullptr)),
    BAD(dat_ep_modify(w.idle, DAT_EP_FIELD_ALL + 1, &w.ep_param)),
    BAD(dat_ep_set_watermark(w.ep, -5, DAT_WATERMARK_INFINITE)),
    BAD(dat_ep_set_watermark(w.ep, DAT_WATERMARK_INFINITE, -5)),
    BAD(w.connect(w.idle, nullptr)),
    BAD(dat_ep_common_connect(w.idle, nullptr, kSecond, 0, nullptr)),
    BAD(dat_ep_post_rdma_write(w.ep, 1, &w.local, w.id, nullptr, kNoFlags)),
    BAD(dat_ep_post_rdma_read(w.ep, 1, &w.local, w.id, nullptr, kNoFlags)),
    BAD(dat_ep_post_rdma_read_to_rmr(w.ep, nullptr, w.id, &w.remote, kNoFlags)),

    BAD(dat_psp_create(w.ia, w.vacant, w.any, DAT_PSP_CONSUMER_FLAG, nullptr)),
    BAD(dat_psp_create_any(w.ia, nullptr, w.any, DAT_PSP_CONSUMER_FLAG, &w.out)),
    BAD(dat_psp_create_any(w.ia, &w.size, w.any, DAT_PSP_CONSUMER_FLAG, nullptr)),
    BAD(dat_psp_query(w.live[DAT_HANDLE_TYPE_PSP], DAT_PSP_FIELD_ALL, nullptr)),
    BAD(dat_rsp_create(w.ia, w.vacant, w.idle, w.any, nullptr)),
    BAD(dat_rsp_query(w.live[DAT_HANDLE_TYPE_RSP], DAT_RSP_FIELD_ALL, nullptr)),
    BAD(dat_csp_create(w.ia, nullptr, &w.address, w.any, &w.out)),
    BAD(dat_csp_create(w.ia, &w.comm, nullptr, w.any, &w.out)),
    BAD(dat_csp_create(w.ia, &w.comm, &w.address, w.any, nullptr)),
    BAD(dat_csp_query(w.live[DAT_HANDLE_TYPE_CSP], DAT_CSP_FIELD_ALL, nullptr)),
    BAD(dat_cr_query(w.cr, DAT_CR_FIELD_ALL, nullptr)),

    BAD(dat_ib_query_counters(w.ia, DCNT_IA_ALL_COUNTERS, nullptr, 0)),
    BAD(dat_ib_query_counters(w.ep, DCNT_EP_ALL_COUNTERS + 1, w.counters, 0)),
    BAD(dat_ib_query_counters(w.any, -1, w.counters, 0)),
};

constexpr BadCall kBadWindowCalls[] = {
    BAD(dat_rmr_create(w.pz, nullptr)),
    BAD(dat_rmr_query(w.rmr, DAT_RMR_FIELD_ALL, nullptr)),
    BAD(w.bind(w.rmr, w.region.lmr, nullptr, w.ep)),
};

constexpr BadCall kBadSharedQueueCalls[] = {
    BAD(dat_srq_create(w.ia, w.pz, nullptr, &w.out)),
    BAD(dat_srq_create(w.ia, w.pz, &w.srq_attr, nullptr)),
    BAD(dat_srq_query(w.srq, DAT_SRQ_FIELD_ALL, nullptr)),
    BAD(dat_srq_post_recv(w.srq, 1, nullptr, w.id)),
    BAD(dat_srq_post_recv(w.srq, -1, &w.local, w.id)),
    BAD(dat_srq_resize(w.srq, -1)),
    BAD(dat_srq_resize(w.srq, device().limits.max_recv_per_srq + 1)),
    BAD(dat_srq_set_lw(w.srq, -1)),
    BAD(dat_ep_create_with_srq(w.ia, w.pz, w.any, w.any, w.any, w.srq, &w.ep_attr, nullptr)),
};

constexpr BadCall kBadAtomicCalls[] = {
    BAD(dat_ib_post_fetch_and_add(w.ep, 1, nullptr, w.id, &w.remote, 0)),
    BAD(dat_ib_post_cmp_and_swap(w.ep, 1, 2, &w.local, w.id, nullptr, 0)),
};

void expect_invalid_handle(World& world, const HandleCall& row, DAT_HANDLE handle) {
    INFO(doctest::String(row.text));
    fails(row.call(world, handle), DAT_INVALID_HANDLE);
}

TEST_CASE_FIXTURE(World, "bad input: a null handle, in every call") {
    for (const HandleCall& row : kHandleCalls) {
        if (row.null == Null::refused) expect_invalid_handle(*this, row, DAT_HANDLE_NULL);
    }
    fails(dat_get_handle_type(DAT_HANDLE_NULL, &kind), DAT_INVALID_HANDLE);
    fails(dat_set_consumer_context(DAT_HANDLE_NULL, id), DAT_INVALID_HANDLE);
    fails(dat_get_consumer_context(DAT_HANDLE_NULL, &id), DAT_INVALID_HANDLE);
    fails(dat_ib_query_counters(DAT_HANDLE_NULL, 0, counters, 0), DAT_INVALID_HANDLE);
    expect_unharmed();
}

TEST_CASE_FIXTURE(World, "bad input: a freed handle, in every call") {
    const Handles freed = make_freed();
    // New objects must not bring the old handles back to life.
    const Node another_ia;
    make_one_of_each();
    for (const HandleCall& row : kHandleCalls) expect_invalid_handle(*this, row, freed[row.kind]);
    for (const DAT_HANDLE handle : freed) {
        fails(dat_get_handle_type(handle, &kind), DAT_INVALID_HANDLE);
        fails(dat_set_consumer_context(handle, id), DAT_INVALID_HANDLE);
        fails(dat_get_consumer_context(handle, &id), DAT_INVALID_HANDLE);
        fails(dat_ib_query_counters(handle, 0, counters, 0), DAT_INVALID_HANDLE);
        fails(dat_ib_print_counters(handle, 0, 0), DAT_INVALID_HANDLE);
    }
    expect_unharmed();
}

TEST_CASE_FIXTURE(World, "bad input: a handle of each wrong kind, in every call") {
    for (const HandleCall& row : kHandleCalls) {
        for (std::size_t other = 0; other < live.size(); ++other) {
            if (other == row.kind || live[other] == DAT_HANDLE_NULL) continue;
            INFO("given a handle of type ", other);
            expect_invalid_handle(*this, row, live[other]);
        }
    }
    fails(dat_ib_query_counters(pz, 0, counters, 0), DAT_INVALID_HANDLE);
    expect_unharmed();
}

TEST_CASE_FIXTURE(World, "bad input: an object of another IA") {
    const Listener foreign = near.listen();
    fails(create_lmr(ia, near.pz, &out), DAT_INVALID_HANDLE);
    fails(dat_evd_create(ia, 8, near.cno(), DAT_EVD_DTO_FLAG, &out), DAT_INVALID_HANDLE);
    fails(dat_evd_modify_cno(any, near.cno()), DAT_INVALID_HANDLE);
    fails(dat_ep_create(ia, near.pz, any, any, any, nullptr, &out), DAT_INVALID_HANDLE);
    fails(dat_ep_create(ia, pz, client.receives, any, any, nullptr, &out), DAT_INVALID_HANDLE);
    fails(dat_psp_create(ia, vacant, foreign.evd, DAT_PSP_CONSUMER_FLAG, &out), DAT_INVALID_HANDLE);
    fails(dat_rsp_create(ia, vacant, near.endpoint().handle, any, &out), DAT_INVALID_HANDLE);
    expect_unharmed();
}

TEST_CASE_FIXTURE(World, "bad input: null pointers, bad counts and bad flags") {
    const auto check = [&](const auto& rows) {
        for (const BadCall& row : rows) {
            INFO(doctest::String(row.text));
            fails(row.call(*this), DAT_INVALID_PARAMETER);
        }
    };
    check(kBadCalls);
    if (device().windows) check(kBadWindowCalls);
    if (device().shared_queues) check(kBadSharedQueueCalls);
    if (device().atomics) check(kBadAtomicCalls);
    expect_unharmed();
}

TEST_CASE_FIXTURE(World, "objects: each knows its type and keeps a context of its own") {
    for (std::size_t type = 0; type < live.size(); ++type) {
        if (live[type] == DAT_HANDLE_NULL) continue;
        ok(dat_get_handle_type(live[type], &kind));
        CHECK(kind == type);
        ok(dat_get_consumer_context(live[type], &id));
        CHECK(id.as_64 == 0);
        ok(dat_set_consumer_context(live[type], cookie(~type)));
    }
    for (std::size_t type = 0; type < live.size(); ++type) {
        if (live[type] == DAT_HANDLE_NULL) continue;
        ok(dat_get_consumer_context(live[type], &id));
        CHECK(id.as_64 == ~type);
    }
}

}  // namespace
}  // namespace dapple::test
