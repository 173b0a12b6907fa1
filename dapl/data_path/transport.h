#pragma once

#include "adapter/queues.h"
#include "dapl/data_path/dequeue.h"
#include "dapl/data_path/post.h"
#include "dapl/data_path/tagged_post.h"

// The posts and the dequeue are templates over a Transport, which calls an adapter's queues by
// their own types, so the path from the C call to the driver or the ring has no virtual call. One
// small file for each adapter instantiates them. A Transport has these static functions:
//
//     bool try_post(adapter::QueuePair&, const Work& work, const Accepted& accepted);
//
// For a send, a write or a receive. The queue pair is no datagram one. `work` has one segment,
// which is not empty, and no flag but SUPPRESS. The call either runs accepted() and takes the work,
// or changes nothing and returns false. The virtual post() then follows.
//
//     DAT_RETURN post(adapter::SharedReceiveQueue&, const adapter::Receive& work);
//
//     adapter::Polled try_poll(adapter::CompletionQueue&, const Take& take);
//
// Calls `take` with the oldest completion, if there is one. That takes only leaf locks, so it may
// be called under the domain's. If it declines, the virtual poll() follows, or this, if the
// Transport has it, which never declines:
//
//     adapter::Polled poll_further(adapter::CompletionQueue&, const Take& take);
//
// A tagged completion goes to `take` as a PolledCompletion, or with its envelope beside it.
//
// A Transport may also have this, which is the usual case of Lane::try_send():
//
//     adapter::Sent try_send(adapter::Lane&, const adapter::MessageHead&, Bytes rest);
namespace dapple {

template <typename Transport>
void install_data_path(DAT_PROVIDER& table) noexcept {
    table.ep_post_send_func = post::send<Transport>;
    table.ep_post_send_with_invalidate_func = post::send_with_invalidate<Transport>;
    table.ep_post_rdma_write_func = post::rdma_write<Transport>;
    table.ep_post_recv_func = post::receive<Transport>;
    table.srq_post_recv_func = post::shared_receive<Transport>;
    table.evd_dequeue_func = evd_dequeue<Transport>;
    static constinit TaggedSends tagged_sends = tagged_sends_for<Transport>();
    table.extension = &tagged_sends;
}

}  // namespace dapple
