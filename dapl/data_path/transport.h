#pragma once

#include "adapter/queues.h"
#include "dapl/data_path/dequeue.h"
#include "dapl/data_path/post.h"

// The posts and the dequeue are templates over a Transport, which calls an adapter's queues by
// their own types. Where those have final, inline calls, the path from the C call to the driver or
// the ring has no virtual call. One small file for each transport instantiates them.
namespace dapple {

// The Transport that serves any adapter, through the virtual interface.
struct AnyTransport {
    // A send, a write or a receive may have one. A Transport then has this too, for each:
    //
    //     static bool try_post(adapter::QueuePair&, const Work& work, const Accepted& accepted);
    //
    // The queue pair is no datagram one. `work` has one segment, which is not empty, and no flag
    // but SUPPRESS. The call either runs accepted() and takes the work, or changes nothing and
    // returns false. The virtual post() then follows.
    static constexpr bool has_short_path(adapter::Operation /*operation*/) noexcept {
        return false;
    }

    static DAT_RETURN post(adapter::SharedReceiveQueue& queue,
                           const adapter::Receive& work) noexcept {
        return queue.post(work);
    }

    // Calls `take` with the oldest completion, if there is one. That takes only leaf locks, so it
    // may be called under the domain's.
    template <typename Take>
    [[gnu::always_inline]] static adapter::Polled try_poll(adapter::CompletionQueue& queue,
                                                           const Take& take) noexcept {
        adapter::Completion completion;
        if (queue.poll(completion) == 0) return adapter::Polled::empty;
        take(completion);
        return adapter::Polled::taken;
    }
};

template <typename Transport>
void install_data_path(DAT_PROVIDER& table) noexcept {
    using adapter::Operation;
    constexpr auto has = Transport::has_short_path;
    table.ep_post_send_func = has(Operation::send) ? post::send<Transport> : post_any_send;
    table.ep_post_send_with_invalidate_func = post::send_with_invalidate<Transport>;
    table.ep_post_rdma_write_func =
        has(Operation::write) ? post::rdma_write<Transport> : post_any_write;
    table.ep_post_recv_func = post::receive<Transport>;
    table.srq_post_recv_func = post::shared_receive<Transport>;
    table.evd_dequeue_func = evd_dequeue<Transport>;
}

}  // namespace dapple
