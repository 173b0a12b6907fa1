// dat_extension_op. Hooks get each operation as a typed call, and the provider as a list again.

#include <cstdarg>
#include <tuple>
#include <type_traits>

#include "base/non_movable.h"
#include "dapl/registry/dispatch.h"
#include "dapl/registry/hooking.h"

namespace dapple::registry {
namespace {

constexpr auto kEntry = &DAT_PROVIDER::handle_extendedop_func;

DAT_RETURN to_provider(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list list) {
    return dispatch<kEntry, DAT_INVALID_HANDLE1>(handle, op, list);
}

template <DAT_IB_OP kOp, typename... Arguments>
DAT_RETURN pack(DAT_HANDLE handle, Arguments... arguments) {
    return call_with_list(to_provider, handle, kOp, arguments...);
}

class List : NonMovable {
public:
    explicit List(va_list arguments) noexcept { va_copy(list_, arguments); }
    ~List() { va_end(list_); }

    template <typename... Parameters>
    DAT_RETURN unpack_into(DAT_RETURN (*call)(Parameters...)) {
        return std::apply(call, std::tuple{next<Parameters>()...});  // braces fix the order
    }

    template <typename... Parameters>
    DAT_RETURN unpack_into(DAT_RETURN (*call)(DAT_HANDLE, Parameters...), DAT_HANDLE handle) {
        return std::apply(call, std::tuple{handle, next<Parameters>()...});
    }

    va_list* get() noexcept { return &list_; }

private:
    template <typename T>
    T next() noexcept {
        using Promoted = std::conditional_t<std::is_enum_v<T>, unsigned, T>;
        return static_cast<T>(va_arg(list_, Promoted));
    }

    va_list list_;
};

[[gnu::noinline]] DAT_RETURN take_side_road(DAT_HANDLE handle, DAT_EXTENDED_OP op,
                                            va_list arguments) {
    const DAPPLE_CALLS& calls = outermost();
    List list(arguments);
    switch (op) {
        case DAT_IB_OPEN_QUERY_OP:
            return list.unpack_into(calls.ib_open_query);
        case DAT_IB_CLOSE_QUERY_OP:
            return calls.ib_close_query(handle);
#define EXTENSION(call, operation, ...) \
    case operation:                     \
        return list.unpack_into(calls.call, handle);
#include "dapl/hooks/call_list.inc"
        default:
            return calls.extension_op(handle, op, list.get());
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
