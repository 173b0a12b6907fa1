#include "dapl/data_path/extension_posts.h"

#include "dapl/data_path/post.h"
#include "dapl/data_path/transport.h"
#include "dapl/objects/datagram_route.h"

// These come through one variadic entry of the provider table, and take the virtual interface.
namespace dapple {
namespace {

using adapter::Operation;
using adapter::Request;

DAT_RETURN aim_atomic(const Ep& ep, Request& request, const DAT_RMR_TRIPLET* remote) noexcept {
    if (!ep.ia().capabilities().atomics) return post::kUnsupported;
    if (request.length != sizeof(std::uint64_t)) return failure(DAT_LENGTH_ERROR);
    if (remote != nullptr && remote->virtual_address % sizeof(std::uint64_t) != 0) {
        return bad_argument(5);
    }
    return post::aim(request, remote);
}

}  // namespace

DAT_RETURN post_write_immediate(const PostArguments& given, const DAT_RMR_TRIPLET* remote,
                                std::uint32_t immediate) noexcept {
    return post::request<AnyTransport, Operation::write_immediate, DCNT_EP_POST_WRITE_IMM>(
        given, [&](Ep& ep, Request& request) {
            request.immediate = immediate;
            return ep.ia().capabilities().immediate_data ? post::aim(request, remote)
                                                         : post::kUnsupported;
        });
}

DAT_RETURN post_fetch_add(const PostArguments& given, const DAT_RMR_TRIPLET* remote,
                          std::uint64_t addend) noexcept {
    return post::request<AnyTransport, Operation::fetch_add, DCNT_EP_POST_FETCH_ADD>(
        given, [&](Ep& ep, Request& request) {
            request.add_or_compare = addend;
            request.swap = 0;
            return aim_atomic(ep, request, remote);
        });
}

DAT_RETURN post_compare_swap(const PostArguments& given, const DAT_RMR_TRIPLET* remote,
                             std::uint64_t expected, std::uint64_t desired) noexcept {
    return post::request<AnyTransport, Operation::compare_swap, DCNT_EP_POST_CMP_SWAP>(
        given, [&](Ep& ep, Request& request) {
            request.add_or_compare = expected;
            request.swap = desired;
            return aim_atomic(ep, request, remote);
        });
}

DAT_RETURN post_datagram(const PostArguments& given, const DAT_IB_ADDR_HANDLE* address) noexcept {
    return post::request<AnyTransport, Operation::send_datagram, DCNT_EP_POST_SEND_UD>(
        given, [address](Ep& ep, Request& request) -> DAT_RETURN {
            if (address == nullptr) return bad_argument(4);
            request.destination = DatagramRoute::resolve(*address, ep.ia());
            request.destination_queue = address->qpn;
            return request.destination != nullptr ? DAT_RETURN{} : bad_argument(4);
        });
}

}  // namespace dapple
