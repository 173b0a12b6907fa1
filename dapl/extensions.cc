#include "dapl/extensions.h"

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/counter_calls.h"
#include "dapl/data_path/any_post.h"
#include "dapl/objects/datagram_route.h"
#include "dapl/objects/ep.h"

namespace dapple {
namespace {

class Arguments : NonMovable {
public:
    explicit Arguments(va_list list) noexcept { va_copy(list_, list); }
    ~Arguments() { va_end(list_); }

    template <typename T>
    T next() noexcept {
        return va_arg(list_, T);
    }

private:
    va_list list_;
};

DAT_RETURN atomic(DAT_EP_HANDLE ep, DAT_EXTENDED_OP operation, Arguments& arguments) noexcept {
    const bool swapping = operation == DAT_IB_CMP_AND_SWAP_OP;
    const auto operand = arguments.next<DAT_UINT64>();
    const auto desired = swapping ? arguments.next<DAT_UINT64>() : 0;
    PostArguments post{ep, 1, arguments.next<DAT_LMR_TRIPLET*>(), arguments.next<DAT_DTO_COOKIE>()};
    const auto* remote = arguments.next<DAT_RMR_TRIPLET*>();
    post.flags = arguments.next<unsigned>();
    return swapping ? post_compare_swap(post, remote, operand, desired)
                    : post_fetch_add(post, remote, operand);
}

DAT_RETURN write_immediate(DAT_EP_HANDLE ep, Arguments& arguments) noexcept {
    PostArguments post{ep, arguments.next<DAT_COUNT>(), arguments.next<DAT_LMR_TRIPLET*>(),
                       arguments.next<DAT_DTO_COOKIE>()};
    const auto* remote = arguments.next<DAT_RMR_TRIPLET*>();
    const auto immediate = arguments.next<DAT_UINT32>();
    post.flags = arguments.next<unsigned>();
    return post_write_immediate(post, remote, immediate);
}

DAT_RETURN datagram(DAT_EP_HANDLE ep, Arguments& arguments) noexcept {
    PostArguments post{ep, arguments.next<DAT_COUNT>(), arguments.next<DAT_LMR_TRIPLET*>()};
    const auto* address = arguments.next<DAT_IB_ADDR_HANDLE*>();
    post.cookie = arguments.next<DAT_DTO_COOKIE>();
    post.flags = arguments.next<unsigned>();
    return post_datagram(post, address);
}

DAT_RETURN close_query(DAT_IA_HANDLE handle) noexcept {
    const Ia* ia = Ia::find(handle);
    if (ia == nullptr) return Ia::kInvalidHandle;
    return ia->provider().table.ia_close_func(handle, DAT_CLOSE_ABRUPT_FLAG);
}

// The connection counters always run. The port's own counters are not gathered.
void switch_counters(DAT_IA_HANDLE handle, int type) {
    Ia::require(handle);
    require_argument(type >= DCNT_IA_CM && type <= DCNT_IA_DIAG, 2);
    require_support(type == DCNT_IA_CM);
}

void free_address(DAT_EP_HANDLE ep, const DAT_IB_ADDR_HANDLE* address) {
    DatagramRoute::free_address(Locked<Ep>(ep)->ia(), address);
}

void free_context(DAT_EP_HANDLE ep, DAT_CONTEXT context) {
    DatagramRoute::free_context(Locked<Ep>(ep)->ia(), context);
}

}  // namespace

DAT_RETURN extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list list) noexcept {
    Arguments arguments(list);
    switch (operation) {
        case DAT_IB_FETCH_AND_ADD_OP:
        case DAT_IB_CMP_AND_SWAP_OP:
            return atomic(handle, operation, arguments);
        case DAT_IB_RDMA_WRITE_IMMED_OP:
            return write_immediate(handle, arguments);
        case DAT_IB_UD_SEND_OP:
            return datagram(handle, arguments);
        case DAT_IB_UD_CM_FREE_OP:
            return kGuarded<free_context>(handle, arguments.next<DAT_CONTEXT>());
        case DAT_IB_UD_AH_FREE_OP:
            return kGuarded<free_address>(handle, arguments.next<DAT_IB_ADDR_HANDLE*>());
        case DAT_IB_QUERY_COUNTERS_OP: {
            const auto counter = arguments.next<int>();
            auto* values = arguments.next<DAT_UINT64*>();
            return kGuarded<query_counters>(handle, counter, values, arguments.next<int>() != 0);
        }
        case DAT_IB_PRINT_COUNTERS_OP: {
            const auto counter = arguments.next<int>();
            return kGuarded<print_counters>(handle, counter, arguments.next<int>() != 0);
        }
        case DAT_IB_START_COUNTERS_OP:
        case DAT_IB_STOP_COUNTERS_OP:
            return kGuarded<switch_counters>(handle, arguments.next<int>());
        case DAT_IB_CLOSE_QUERY_OP:
            return close_query(handle);
        default:  // the collectives
            return failure(kind_of(handle) == Kind::none ? DAT_INVALID_HANDLE
                                                         : DAT_NOT_IMPLEMENTED);
    }
}

DAT_RETURN open_query_op(const ProviderEntry* provider, va_list list) noexcept {
    Arguments arguments(list);
    auto* out = arguments.next<DAT_IA_HANDLE*>();
    const auto ia_mask = arguments.next<DAT_IA_ATTR_MASK>();
    auto* ia_attributes = arguments.next<DAT_IA_ATTR*>();
    const auto provider_mask = arguments.next<DAT_PROVIDER_ATTR_MASK>();
    auto* provider_attributes = arguments.next<DAT_PROVIDER_ATTR*>();
    if (provider == nullptr) return bad_argument(1);
    if (out == nullptr) return bad_argument(2);

    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    DAT_RETURN status =
        provider->table.ia_open_func(const_cast<char*>(provider->info.ia_name), 1, &async_evd, &ia);
    if (status != DAT_SUCCESS) return status;
    status = provider->table.ia_query_func(ia, nullptr, ia_mask, ia_attributes, provider_mask,
                                           provider_attributes);
    if (status == DAT_SUCCESS) {
        *out = ia;
    } else {
        provider->table.ia_close_func(ia, DAT_CLOSE_ABRUPT_FLAG);
    }
    return status;
}

}  // namespace dapple
