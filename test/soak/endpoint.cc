#include "test/soak/endpoint.h"

#include <cstring>

#include "test/soak/child.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

// In place of the seed with which a worker's call begins.
constexpr std::uint64_t kEpisodeCall = 0;

// A listener may be given the qualifier of a worker that was killed, and with it that worker's
// calls. They are turned away as a lane would do it.
bool reject_if_stray(DAT_CR_HANDLE request) {
    DAT_CR_PARAM parameters{};
    require(dat_cr_query(request, DAT_CR_FIELD_ALL, &parameters), "dat_cr_query");
    std::uint64_t seed = 0;
    if (parameters.private_data_size < DAT_COUNT{sizeof seed}) fail("short private data");
    std::memcpy(&seed, parameters.private_data, sizeof seed);
    if (seed == kEpisodeCall) return false;
    require(dat_cr_reject(request, sizeof seed, &seed), "dat_cr_reject");
    return true;
}

void require_success(const DAT_DTO_COMPLETION_EVENT_DATA& completion, const char* what) {
    if (completion.status != DAT_DTO_SUCCESS) {
        fail(text("a failure without cause, of %s with status %d", what, completion.status));
    }
}

}  // namespace

DAT_EVD_HANDLE create_evd(const Site& site, int streams, DAT_COUNT length) {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    require(dat_evd_create(site.ia, length, nullptr, static_cast<DAT_EVD_FLAGS>(streams), &evd),
            "dat_evd_create");
    return evd;
}

DAT_EVENT next_event(const Site& site, DAT_EVD_HANDLE evd, const char* what) {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    DAT_RETURN status = DAT_SUCCESS;
    do {
        status = dat_evd_wait(evd, site.timeout(), 1, &event, &more);
    } while (DAT_GET_TYPE(status) == DAT_INTERRUPTED_CALL);
    if (DAT_GET_TYPE(status) == DAT_TIMEOUT_EXPIRED) fail(text("it has stalled, for %s", what));
    require(status, "dat_evd_wait");
    return event;
}

Endpoint::Endpoint(const Site& site, DAT_SERVICE_TYPE service)
    : Endpoint(
          site,
          {create_evd(site, DAT_EVD_DTO_FLAG, kDepth), create_evd(site, DAT_EVD_DTO_FLAG, kDepth)},
          service) {
    owns_queues_ = true;
}

Endpoint::Endpoint(const Site& site, const Queues& queues, DAT_SERVICE_TYPE service)
    : site_(site), receives_(queues.receives), requests_(queues.requests) {
    const DAT_EP_ATTR attributes{.service_type = service,
                                 .max_message_size = kLongestMessage,
                                 .max_rdma_size = kLongestMessage,
                                 .max_recv_dtos = kDepth,
                                 .max_request_dtos = kDepth,
                                 .max_recv_iov = 1,
                                 .max_request_iov = 1,
                                 .max_rdma_read_in = 4,
                                 .max_rdma_read_out = 4,
                                 .max_rdma_read_iov = 1,
                                 .max_rdma_write_iov = 1};
    require(
        queues.srq == DAT_HANDLE_NULL
            ? dat_ep_create(site.ia, site.pz, receives_, requests_, connections_, &attributes, &ep_)
            : dat_ep_create_with_srq(site.ia, site.pz, receives_, requests_, connections_,
                                     queues.srq, &attributes, &ep_),
        "dat_ep_create");
}

Endpoint::~Endpoint() {
    require(dat_ep_free(ep_), "dat_ep_free");
    require(dat_evd_free(connections_), "dat_evd_free");
    if (!owns_queues_) return;
    for (DAT_EVD_HANDLE evd : {receives_, requests_}) require(dat_evd_free(evd), "dat_evd_free");
}

void Endpoint::await_established() const {
    const DAT_EVENT_NUMBER number = next_event(site_, connections_, "its connection").event_number;
    if (number != DAT_CONNECTION_EVENT_ESTABLISHED) {
        fail(text("connection event %#x without cause", number));
    }
}

void Endpoint::connect(const Rendezvous& rendezvous) const {
    await("a listener", site_.options.patience, [&] { return rendezvous.qualifier != 0; });
    DAT_SOCK_ADDR address = site_.address;
    std::uint64_t call = kEpisodeCall;
    require(dat_ep_connect(ep_, &address, rendezvous.qualifier, DAT_TIMEOUT_INFINITE, sizeof call,
                           &call, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
            "dat_ep_connect");
    await_established();
}

void Endpoint::accept(Rendezvous& rendezvous) const {
    DAT_EVD_HANDLE calls = create_evd(site_, DAT_EVD_CR_FLAG, kDepth);
    DAT_CONN_QUAL qualifier = 0;
    DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
    require(dat_psp_create_any(site_.ia, &qualifier, calls, DAT_PSP_CONSUMER_FLAG, &psp),
            "dat_psp_create_any");
    rendezvous.qualifier = qualifier;

    DAT_CR_HANDLE request = DAT_HANDLE_NULL;
    do {
        request = next_event(site_, calls, "a caller").event_data.cr_arrival_event_data.cr_handle;
    } while (reject_if_stray(request));
    require(dat_cr_accept(request, ep_, 0, nullptr), "dat_cr_accept");
    await_established();

    require(dat_psp_free(psp), "dat_psp_free");
    for (DAT_EVENT event{}; dat_evd_dequeue(calls, &event) == DAT_SUCCESS;) {
        if (!reject_if_stray(event.event_data.cr_arrival_event_data.cr_handle)) {
            fail("a doubled connection request");
        }
    }
    require(dat_evd_free(calls), "dat_evd_free");
}

void Endpoint::disconnect(DAT_CLOSE_FLAGS flags) const {
    require(dat_ep_disconnect(ep_, flags), "dat_ep_disconnect");
}

void Endpoint::await_end() const {
    const DAT_EVENT_NUMBER number =
        next_event(site_, connections_, "the connection's end").event_number;
    if (number != DAT_CONNECTION_EVENT_DISCONNECTED && number != DAT_CONNECTION_EVENT_BROKEN) {
        fail(text("connection event %#x without cause", number));
    }
}

void Endpoint::receive(DAT_LMR_TRIPLET sink) const {
    require(dat_ep_post_recv(ep_, 1, &sink, {}, DAT_COMPLETION_DEFAULT_FLAG), "dat_ep_post_recv");
}

void Endpoint::send(DAT_LMR_TRIPLET source) const {
    require(dat_ep_post_send(ep_, 1, &source, {}, DAT_COMPLETION_DEFAULT_FLAG), "dat_ep_post_send");
}

void Endpoint::write(DAT_LMR_TRIPLET source, DAT_RMR_TRIPLET sink, int flags) const {
    require(dat_ep_post_rdma_write(ep_, 1, &source, {}, &sink,
                                   static_cast<DAT_COMPLETION_FLAGS>(flags)),
            "dat_ep_post_rdma_write");
}

void Endpoint::read(DAT_LMR_TRIPLET sink, DAT_RMR_TRIPLET source) const {
    require(dat_ep_post_rdma_read(ep_, 1, &sink, {}, &source, DAT_COMPLETION_DEFAULT_FLAG),
            "dat_ep_post_rdma_read");
}

DAT_DTO_COMPLETION_EVENT_DATA Endpoint::next_request() const {
    return next_event(site_, requests_, "a request").event_data.dto_completion_event_data;
}

DAT_DTO_COMPLETION_EVENT_DATA Endpoint::next_receive() const {
    return next_event(site_, receives_, "a receive").event_data.dto_completion_event_data;
}

void Endpoint::finish_request(const char* what) const { require_success(next_request(), what); }

void Endpoint::finish_receive(const char* what) const { require_success(next_receive(), what); }

void Endpoint::poll() const {
    DAT_EVENT event{};
    if (dat_evd_dequeue(receives_, &event) != DAT_QUEUE_EMPTY) fail("a false completion");
}

}  // namespace dapple::soak
