#include "verbs_adapter/ud_cm/mailbox.h"

#include <algorithm>
#include <cstddef>
#include <new>
#include <system_error>
#include <utility>

namespace dapple::verbs::ud_cm {
namespace {

constexpr int kBatch = 32;
// Packets make us remember things, so these have limits.
constexpr std::size_t kMostHandles = 1 << 16;
constexpr std::size_t kMostWaiting = 1 << 16;

// One CQ serves both queues.
std::uint32_t depth_for(const Device& device) noexcept {
    const ibv_device_attr& limits = device.limits();
    return std::min<std::uint32_t>(device.site().ud.queue_depth,
                                   std::min(limits.max_qp_wr, limits.max_cqe / 2));
}

int completion_entries(const Device& device) noexcept {
    return std::min<int>(std::max(2 * depth_for(device), device.site().ud.completion_entries),
                         device.limits().max_cqe);
}

// Its second half names the port.
bool is_known(const handshake::Gid& gid) noexcept {
    return std::any_of(gid.begin() + gid.size() / 2, gid.end(), std::identity());
}

}  // namespace

// The buffers are not inherited, or before Linux 5.12 a fork would part us from their pages.
Mailbox::Mailbox(const handshake::Wiring& wiring, std::function<void(const Packet&)> deliver)
    : wiring_(wiring),
      deliver_(std::move(deliver)),
      depth_(depth_for(wiring.device())),
      domain_(owned(loaded::ibv_alloc_pd(wiring.device().context()), "ibv_alloc_pd",
                    DAT_RESOURCE_PROTECTION_DOMAIN)),
      buffers_(Mapping::uninherited(2 * sizeof(Buffer) * depth_)),
      region_(owned(loaded::ibv_reg_mr(domain_.get(), buffers_.as<void>(), buffers_.size(),
                                       IBV_ACCESS_LOCAL_WRITE),
                    "ibv_reg_mr", DAT_RESOURCE_MEMORY_REGION)),
      completions_(owned(loaded::ibv_create_cq(
                             wiring.device().context(), completion_entries(wiring.device()),
                             static_cast<NotificationTarget*>(this), wiring.device().channel(), 0),
                         "ibv_create_cq", DAT_RESOURCE_DEVICE)),
      in_use_(depth_),
      next_turn_(wiring.device().reactor(), [this] { serve(); }) {
    ibv_qp_init_attr attributes{
        .send_cq = completions_.get(),
        .recv_cq = completions_.get(),
        .cap = {.max_send_wr = depth_, .max_recv_wr = depth_, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_UD};
    queue_pair_ = owned(loaded::ibv_create_qp(domain_.get(), &attributes), "ibv_create_qp",
                        DAT_RESOURCE_DEVICE);
    wiring.activate_datagrams(*queue_pair_);
    for (std::uint32_t index = 0; index != depth_; ++index) {
        if (const int error = post_receive(index)) {
            throw std::system_error(error, std::generic_category(), "ibv_post_recv");
        }
    }
    ::ibv_req_notify_cq(completions_.get(), 0);

    const handshake::End port = wiring.offer();
    station_ = {port.lid, queue_pair_->qp_num, port.gid, port.wants_grh};
}

// Receiving.

int Mailbox::post_receive(std::uint32_t index) noexcept {
    ibv_sge segment{reinterpret_cast<std::uintptr_t>(&buffer(index)), sizeof(Buffer),
                    region_->lkey};
    ibv_recv_wr work{.wr_id = index, .sg_list = &segment, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    return ::ibv_post_recv(queue_pair_.get(), &work, &refused);
}

// A batch a turn, so that a storm does not keep the control lock from the program that accepts.
void Mailbox::serve() noexcept {
    if (!poll()) {
        ::ibv_req_notify_cq(completions_.get(), 0);
        if (!poll()) return;
    }
    next_turn_.start({});
}

// A packet may cost a queue pair's creation or destruction, and OFA DAPL repeats a disconnect only
// once. So the device gets its buffers back before each.
bool Mailbox::poll() noexcept {
    for (int delivered = 0; delivered != kBatch; ++delivered) {
        empty_queue();
        if (arrived_.empty()) return delivered != 0;
        try {
            deliver_(arrived_.front());
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as if it were lost
        }
        arrived_.pop_front();
    }
    return true;
}

void Mailbox::empty_queue() noexcept {
    std::array<ibv_wc, kBatch> batch;
    for (int count = kBatch; count == kBatch;) {
        count = ::ibv_poll_cq(completions_.get(), kBatch, batch.data());
        for (int i = 0; i < count; ++i) {
            batch[i].wr_id < depth_ ? on_received(batch[i]) : on_sent(batch[i]);
        }
    }
}

void Mailbox::on_received(const ibv_wc& cqe) noexcept {
    if (cqe.status == IBV_WC_WR_FLUSH_ERR) return;  // the device has failed
    if (cqe.status == IBV_WC_SUCCESS && cqe.byte_len >= sizeof(ibv_grh) &&
        arrived_.size() != kMostWaiting) {
        const std::span bytes = buffer(cqe.wr_id).bytes;
        try {
            auto packet = decode(bytes.first(cqe.byte_len - sizeof(ibv_grh)));
            if (packet) arrived_.push_back(std::move(*packet));
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as if it were lost
        }
    }
    post_receive(cqe.wr_id);
}

// Sending.

// With a global route header a port is found by its GID. A peer that has our LID and tells no GID
// is taken to be on this very port.
std::shared_ptr<ibv_ah> Mailbox::handle_for(const Station& peer) {
    handshake::End end{.lid = peer.lid};
    const bool is_global = station_.wants_grh || peer.wants_grh;
    if (is_global && is_known(peer.gid)) {
        end.gid = peer.gid;
    } else if (is_global && peer.lid == station_.lid) {
        end.gid = station_.gid;
    } else if (peer.wants_grh || requires_grh(wiring_.device().query_port())) {
        throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED,
                    "the address of " + address_of(peer).host_text() +
                        " has no GID, which a port that requires a global route needs. Pass on all "
                        "28 bytes of an IA's address, or use an IP address.");
    }
    const std::tuple key(end.lid, end.gid);
    if (const auto found = handles_.find(key); found != handles_.end()) return found->second;

    if (handles_.size() == kMostHandles) handles_.clear();
    ibv_ah_attr path = wiring_.address_of(end, is_known(end.gid));
    std::shared_ptr<ibv_ah> handle =
        owned(loaded::ibv_create_ah(domain_.get(), &path), "ibv_create_ah", DAT_RESOURCE_TEP);
    return handles_.emplace(key, std::move(handle)).first->second;
}

void Mailbox::prepare_for(const Station& peer) { handle_for(peer); }

void Mailbox::send(const Station& peer, const Envelope& envelope, const Message& message) noexcept
    try {
    Letter letter{handle_for(peer), peer.queue};
    letter.length = encode(envelope, message, letter.bytes);
    if (sending_ != depth_) {
        post_send(letter);
    } else if (waiting_.size() != kMostWaiting) {
        waiting_.push_back(std::move(letter));
    }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it will be repeated
}

void Mailbox::post_send(const Letter& letter) noexcept {
    const std::uint32_t index = depth_ + next_send_;
    auto& bytes = buffer(index).bytes = letter.bytes;
    ibv_sge segment{reinterpret_cast<std::uintptr_t>(bytes.data()),
                    static_cast<std::uint32_t>(letter.length), region_->lkey};
    ibv_send_wr work{.wr_id = index,
                     .sg_list = &segment,
                     .num_sge = 1,
                     .opcode = IBV_WR_SEND,
                     .send_flags = IBV_SEND_SIGNALED,
                     .wr = {.ud = {letter.address.get(), letter.queue, kQKey}}};
    ibv_send_wr* refused = nullptr;
    if (::ibv_post_send(queue_pair_.get(), &work, &refused) != 0) return;
    in_use_[next_send_] = letter.address;
    next_send_ = (next_send_ + 1) % depth_;
    ++sending_;
}

void Mailbox::on_sent(const ibv_wc& cqe) noexcept {
    in_use_[cqe.wr_id - depth_].reset();
    --sending_;
    // One failure halts a datagram queue pair's sends, until it is told to go on.
    if (cqe.status != IBV_WC_SUCCESS && state_of(*queue_pair_) == IBV_QPS_SQE) {
        ibv_qp_attr resumed{.qp_state = IBV_QPS_RTS};
        loaded::ibv_modify_qp(queue_pair_.get(), &resumed, IBV_QP_STATE);
    }
    for (; !waiting_.empty() && sending_ != depth_; waiting_.pop_front()) {
        post_send(waiting_.front());
    }
}

}  // namespace dapple::verbs::ud_cm
