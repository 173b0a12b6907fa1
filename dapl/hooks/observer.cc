#include "dapl/hooks/observer.h"

#include <algorithm>
#include <cerrno>

namespace dapple::hooks {
namespace {

// Runs a step of the bookkeeping so that the program cannot tell.
template <typename Step>
void discreetly(const Step& step) {
    const int saved_errno = errno;
    try {
        const std::lock_guard lock(state_mutex());
        step();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the record is lost
    }
    errno = saved_errno;
}

bool opens_ia(CallId id) noexcept { return id == CallId::ia_open || id == CallId::ib_open_query; }

// The kind of object that the call makes, which also names its output. Empty if there is none.
std::string_view kind_made_by(CallId id) noexcept {
    if (opens_ia(id)) return "ia";
    if (id == CallId::tag_group_create) return "group";
    const std::string_view name = name_of(id);
    return name.find("_create") != name.npos ? name.substr(0, name.find('_')) : "";
}

bool frees_subject(CallId id) noexcept {
    return id == CallId::cr_accept || id == CallId::cr_reject || id == CallId::cr_handoff ||
           (name_of(id).ends_with("_free") && parameters_of(id).size() == 1);
}

std::uint64_t ia_of(const Observation& seen) noexcept {
    return seen.subject ? seen.subject->ia : 0;
}

}  // namespace

bool is_poll(CallId id) noexcept {
    return id == CallId::evd_dequeue || id == CallId::evd_wait || id == CallId::cno_wait ||
           id == CallId::cno_trigger || id == CallId::tag_probe || id == CallId::tag_claim;
}

bool closes_ia(CallId id) noexcept {
    return id == CallId::ia_close || id == CallId::ib_close_query;
}

bool Observation::missed() const noexcept {
    if (call.id == CallId::cno_trigger && status == DAT_SUCCESS) {
        const auto* evd = call.get<DAT_EVD_HANDLE*>("evd");
        return evd == nullptr || *evd == DAT_HANDLE_NULL;
    }
    const DAT_UINT32 type = DAT_GET_TYPE(status);
    return is_poll(call.id) && (type == DAT_QUEUE_EMPTY || type == DAT_TIMEOUT_EXPIRED);
}

DAT_RETURN Observer::on_call(const Call& call) {
    Observation seen{call};
    discreetly([&] { enter(seen); });
    seen.start = Clock::now();
    seen.status = call.pass_on();
    seen.end = Clock::now();
    discreetly([&] { leave(seen); });
    return seen.status;
}

void Observer::enter(Observation& seen) {
    seen.subject = objects_.find(seen.call.subject());
    before(seen);
    seen.work = Work::of(seen.call, seen.subject ? seen.subject->most_segments : 1);
    if (!seen.work) return;
    seen.work->serial = ++posts_;
    seen.work->posted = Clock::now();
    // Already, since another thread may take the completion before the post returns.
    if (seen.subject && !seen.work->suppressed) seen.subject->queue_for(*seen.work).add(*seen.work);
}

void Observer::leave(Observation& seen) {
    if (seen.status == DAT_SUCCESS) {
        learn(seen);
    } else if (seen.work && seen.subject) {
        seen.subject->queue_for(*seen.work).withdraw(*seen.work);
    }
    after(seen);
}

void Observer::learn(Observation& seen) {
    const Call& call = seen.call;
    if (seen.work) return;
    if (call.id == CallId::evd_dequeue || call.id == CallId::evd_wait) {
        learn_event(seen);
    } else if (!kind_made_by(call.id).empty()) {
        learn_new_object(seen);
    } else if (!seen.subject) {
        return;
    } else if (closes_ia(call.id)) {
        seen.abandoned = objects_.forget_ia(seen.subject->ia);
    } else if (frees_subject(call.id)) {
        seen.abandoned = Objects::retire(*seen.subject);
    } else if (call.id == CallId::ep_modify) {
        learn_queues(*seen.subject, false);
    } else if (call.id == CallId::cr_query &&
               (call.get<DAT_CR_PARAM_MASK>("mask") & DAT_CR_FIELD_LOCAL_EP_HANDLE) != 0) {
        // This is where a program meets an EP that the provider made.
        const DAT_EP_HANDLE ep = call.get<DAT_CR_PARAM*>("param")->local_ep_handle;
        if (ep != DAT_HANDLE_NULL && !objects_.is_live(ep)) objects_.add("ep", ep, ia_of(seen));
    }
}

void Observer::learn_new_object(Observation& seen) {
    const std::string_view kind = kind_made_by(seen.call.id);
    const auto* handle = seen.call.get<DAT_HANDLE*>(kind);
    if (handle == nullptr) return;
    seen.created = objects_.add(kind, *handle, ia_of(seen));
    if (kind == "ep" || kind == "srq") learn_queues(*seen.created, kind == "srq");
    if (kind == "group") seen.created->most_segments = seen.call.get<DAT_COUNT>("max_recv_iov");
    if (kind != "ia") return;

    seen.subject = seen.created;
    const auto* async_evd = seen.call.get<DAT_EVD_HANDLE*>("async_evd");
    if (async_evd != nullptr && *async_evd > DAT_EVD_OUT_OF_SCOPE &&
        !objects_.is_live(*async_evd)) {
        objects_.add("evd", *async_evd, ia_of(seen));
    }
}

void Observer::learn_queues(Object& ep_or_srq, bool is_srq) const {
    if (is_srq) {
        DAT_SRQ_PARAM srq{};
        bottom_.calls.srq_query(ep_or_srq.handle, DAT_SRQ_FIELD_ALL, &srq);
        ep_or_srq.most_segments = srq.max_recv_iov;
        return;
    }
    DAT_EP_PARAM ep{};
    bottom_.calls.ep_query(ep_or_srq.handle, DAT_EP_FIELD_ALL, &ep);
    const DAT_EP_ATTR& limits = ep.ep_attr;
    ep_or_srq.most_segments = std::max({limits.max_recv_iov, limits.max_request_iov,
                                        limits.max_rdma_read_iov, limits.max_rdma_write_iov});
    ep_or_srq.receive_evd = ep.recv_evd_handle;
    ep_or_srq.request_evd = ep.request_evd_handle;
    ep_or_srq.srq = ep.srq_handle;
}

void Observer::learn_event(Observation& seen) {
    seen.event = seen.call.get<DAT_EVENT*>("event");
    seen.completion = Completion::of(*seen.event);
    const unsigned number = seen.event->event_number;
    if (seen.completion) {
        seen.completed = objects_.complete(*seen.completion, seen.call.subject());
    } else if (number == DAT_CONNECTION_REQUEST_EVENT ||
               number == DAT_IB_UD_CONNECTION_REQUEST_EVENT) {
        objects_.add("cr", seen.event->event_data.cr_arrival_event_data.cr_handle, ia_of(seen));
    }
}

}  // namespace dapple::hooks
