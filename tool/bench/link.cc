#include "tool/bench/link.h"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/clock.h"
#include "tool/bench/payload.h"

namespace dapple::bench {
namespace {

constexpr std::uint32_t kMaxCheckedBytes = 32U << 20;  // in a box, if more than two slots
constexpr std::uint32_t kStreamDepth = 1024;           // receives ahead of a stream of sends
constexpr std::uint32_t kShallowDepth = 16;
constexpr std::uint32_t kTurnsBetweenChecks = 1 << 16;  // a millisecond or so of empty polls
// A queue holds this many runs of suppressed requests, as a program's that suppresses would.
constexpr std::uint32_t kSuppressedRuns = 8;

// Two bursts, since one may arrive before the receives of the last have been replaced.
std::uint32_t room_for_bursts(const Job& job) { return std::bit_ceil(2 * job.pattern.burst); }

std::uint32_t slots_for(const Job& job) {
    const std::uint32_t least = job.has_slot_for_each() ? room_for_bursts(job) : 1;
    if (job.check_payload == 0) return least;
    return std::max({2U, least, std::bit_floor(std::min(job.window, kMaxCheckedBytes / job.size))});
}

std::uint32_t window_for(const Job& job) {
    const Pattern& pattern = job.pattern;
    if (job.is_ping_pong()) {
        return std::max(job.window, pattern.burst + kSuppressedRuns * (pattern.signal_every - 1));
    }
    if (pattern.burst != 0) return pattern.burst;
    return job.check_payload != 0 ? std::min(job.window, slots_for(job)) : job.window;
}

bool receives_data(const Job& job, Side side) {
    return job.sends() && (side == Side::server || job.is_ping_pong());
}

std::uint32_t receive_depth_for(const Job& job, Side side) {
    if (!receives_data(job, side)) return kShallowDepth;
    if (job.check_payload != 0) return slots_for(job);
    return std::max(job.is_ping_pong() ? kShallowDepth : kStreamDepth, room_for_bursts(job));
}

std::size_t whole_pages(std::size_t size) {
    return (size + Buffer::alignment() - 1) / Buffer::alignment() * Buffer::alignment();
}

unsigned privileges_for(const Job& job) {
    const unsigned atomic = DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
    return DAT_MEM_PRIV_ALL_FLAG | (job.is_atomic() ? atomic : 0);
}

}  // namespace

Link::Link(std::shared_ptr<const Ia> ia, const Job& job, Side side)
    : side_(side),
      size_(job.size),
      is_tagged_(job.is_tagged()),
      receives_tags_(is_tagged_ && receives_data(job, side)),
      bystanders_(job.bystanders),
      idle_endpoints_(job.endpoints),
      slots_(slots_for(job)),
      window_(window_for(job)),
      signal_every_(std::min(job.pattern.signal_every, window_)),
      receive_size_(receives_data(job, side) ? size_ : 0),
      receive_depth_(receive_depth_for(job, side)),
      box_size_(whole_pages(std::size_t{slots_} * size_)),
      computing_(side == Side::server ? job.pattern.compute_us : 0),
      turns_between_breaks_(computing_.count() != 0 ? std::max(job.pattern.polls, 1U)
                                                    : kTurnsBetweenChecks),
      buffer_(2 * box_size_),
      ia_(std::move(ia)),
      region_(ia_->register_memory(buffer_.bytes(), privileges_for(job))),
      completions_(ia_->make_evd(window_ + receive_depth_, DAT_EVD_DTO_FLAG)) {
    // What reads will find. It is there before any peer can connect.
    for (std::uint32_t slot = 0; slot < slots_; ++slot) fill_payload(outbox(slot), slot);
}

// The endpoint may still be writing to the buffer, so it goes first: with the IA, or else here.
Link::~Link() {
    if (ia_.use_count() > 1 && endpoint_ != DAT_HANDLE_NULL) dat_ep_free(endpoint_);
}

void Link::connect(const Control& control) {
    control_ = &control;
    const DAT_IA_ATTR& limits = ia_->attributes();
    const DAT_COUNT reads = std::min<DAT_COUNT>(
        window_, std::min(limits.max_rdma_read_per_ep_in, limits.max_rdma_read_per_ep_out));
    if (is_tagged_ && ia_->named_attribute(DAPPLE_ATTR_TAGGED) != "TRUE") {
        throw std::runtime_error("this IA has no tagged messages");
    }
    const DAT_EP_ATTR attributes{
        .service_type = is_tagged_ ? DAPPLE_SERVICE_TYPE_TAGGED : DAT_SERVICE_TYPE_RC,
        .max_message_size = size_,
        .max_rdma_size = size_,
        .max_recv_dtos = static_cast<DAT_COUNT>(receive_depth_ + bystanders_.receives),
        .max_request_dtos = static_cast<DAT_COUNT>(window_),
        .max_recv_iov = 1,
        .max_request_iov = 1,
        .max_rdma_read_in = reads,
        .max_rdma_read_out = reads,
        .max_rdma_read_iov = 1,
        .max_rdma_write_iov = 1};
    Connector connector(*ia_, control, side_);
    for (std::uint32_t i = 0; i < idle_endpoints_; ++i)
        connector.connect(completions_, &attributes);
    endpoint_ = connector.connect(completions_, &attributes);
    place_bystanders();
    for (std::uint32_t i = 0; i < receive_depth_; ++i) post_receive();

    control.send(
        Remote{reinterpret_cast<DAT_VADDR>(buffer_.data()), region_.remote_key, receive_depth_});
    remote_ = control.receive<Remote>();
}

// They come first, where a search of a list would have to pass them all.
void Link::place_bystanders() {
    std::uint64_t tag = kTags;
    for (std::uint32_t i = 0; i < bystanders_.receives; ++i) {
        check(tags_.recv(endpoint_, 0, nullptr, {}, tag++, 0), "dapple_tag_recv");
    }
    if (bystanders_.messages == 0) return;
    for (std::uint32_t i = 0; i < bystanders_.messages; ++i) inject({}, tag++);
    DAPPLE_TAG_MESSAGE last;
    while (const DAT_RETURN status = tags_.probe(endpoint_, tag - 1, 0, &last)) {
        if (status != DAT_QUEUE_EMPTY) check(status, "dapple_tag_probe");
        idle();
    }
}

void Link::post_fetch(Operation operation, std::uint64_t message, DAT_DTO_COOKIE cookie,
                      DAT_COMPLETION_FLAGS flags) {
    DAT_LMR_TRIPLET to = local(in_offset(message));
    DAT_RMR_TRIPLET from = remote(operation == Operation::read ? out_offset(message) : 0);
    if (operation == Operation::read) {
        check(dat_ep_post_rdma_read(endpoint_, 1, &to, cookie, &from, flags),
              "dat_ep_post_rdma_read");
    } else if (operation == Operation::fetch_add) {
        check(dat_ib_post_fetch_and_add(endpoint_, 1, &to, cookie, &from, flags),
              "dat_ib_post_fetch_and_add");
    } else {
        check(dat_ib_post_cmp_and_swap(endpoint_, message, message + 1, &to, cookie, &from, flags),
              "dat_ib_post_cmp_and_swap");
    }
}

void Link::take_break() {
    turns_until_break_ = turns_between_breaks_;
    const auto end = Clock::now() + computing_;
    control_->check_peer();
    if (computing_.count() == 0) ::sched_yield();  // the other side may need this very CPU
    while (Clock::now() < end) continue;
}

void Link::reject(const DAT_DTO_COMPLETION_EVENT_DATA& done) const {
    control_->check_peer();
    const std::uint64_t cookie = done.user_cookie.as_64;
    throw std::runtime_error(
        ((cookie & kReceive) != 0 ? "receive " : "request ") + std::to_string(cookie & ~kReceive) +
        (done.status != DAT_DTO_SUCCESS ? " failed with DTO status " + std::to_string(done.status)
                                        : " completed out of order, or with the wrong length: " +
                                              std::to_string(done.transfered_length)));
}

}  // namespace dapple::bench
