// dat_extension_op. Hooks get each operation as a typed call, and the provider as a list again.

#include <cstdarg>

#include "base/va_call.h"
#include "dapl/registry/dispatch.h"
#include "dapl/registry/hooking.h"

namespace dapple::registry {
namespace {

constexpr auto kEntry = &DAT_PROVIDER::handle_extendedop_func;

DAT_RETURN to_provider(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list list) {
    return dispatch<kEntry, DAT_INVALID_HANDLE1>(handle, op, list);
}

template <DAT_EXTENDED_OP kOp, typename... Arguments>
DAT_RETURN pack(DAT_HANDLE handle, Arguments... arguments) {
    return call_with_list(to_provider, handle, kOp, arguments...);
}

// A parameter of this type has decayed, so only a copy has the address that a hook is given.
DAT_RETURN pass_on_whole(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    const DAT_RETURN status = outermost().extension_op(handle, op, &copy);
    va_end(copy);
    return status;
}

[[gnu::noinline]] DAT_RETURN take_side_road(DAT_HANDLE handle, DAT_EXTENDED_OP op,
                                            va_list arguments) {
    const DAPPLE_CALLS& calls = outermost();
    switch (op) {
        case DAT_IB_OPEN_QUERY_OP:
            return va_call(calls.ib_open_query, va_arg(arguments, DAT_NAME_PTR), arguments);
        case DAT_IB_CLOSE_QUERY_OP:
            return calls.ib_close_query(handle);
#define EXTENSION(call, operation, ...) \
    case operation:                     \
        return va_call(calls.call, handle, arguments);
#include "dapl/hooks/call_list.inc"
        default:
            return pass_on_whole(handle, op, arguments);
    }
}

}  // namespace

void enter_extension_calls(DAPPLE_CALLS& calls) {
#define EXTENSION(call, operation, ...) calls.call = pack<operation>;
#include "dapl/hooks/call_list.inc"  // NOLINT(readability-duplicate-include)
    calls.extension_op = [](DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list* arguments) {
        return to_provider(handle, op, *arguments);
    };
}

DAT_RETURN call_with_list(DAT_HANDLE_EXTENDEDOP_FUNC entry, DAT_HANDLE handle, DAT_EXTENDED_OP op,
                          ...) {
    va_list arguments;
    va_start(arguments, op);
    const DAT_RETURN status = entry(handle, op, arguments);
    va_end(arguments);
    return status;
}

}  // namespace dapple::registry

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, ...) {
    using namespace dapple::registry;
    va_list arguments;
    va_start(arguments, op);
    const bool is_registrys = op == DAT_IB_OPEN_QUERY_OP || op == DAT_IB_CLOSE_QUERY_OP;
    const DAT_RETURN status = goes_direct(handle) && !is_registrys
                                  ? call_provider<kEntry>(handle, op, arguments)
                                  : take_side_road(handle, op, arguments);
    va_end(arguments);
    return status;
}
