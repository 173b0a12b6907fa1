// The exported calls that only pass their arguments to the provider of the first.

#include <dat2/udat.h>

#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/variadic/size.hpp>
#include <cstddef>
#include <tuple>

#include "dapl/provider.h"
#include "dapl/registry/dispatch.h"
#include "dapl/registry/hooking.h"
#include "dapl/tagged/calls.h"

namespace dapple::registry {
namespace {

template <typename... Parameters>
std::tuple<Parameters...> parameters_of(DAT_RETURN (*)(Parameters...));

template <typename Function, std::size_t Index>
using Parameter = std::tuple_element_t<Index, decltype(parameters_of(Function{}))>;

// Apart, so that the direct road needs no frame.
template <auto Entry, typename... Arguments>
[[gnu::noinline]] DAT_RETURN take_side_road(Arguments... arguments) {
    return (outermost().*Entry)(arguments...);
}

// It compiles to two tests and a jump.
template <auto ProviderEntry, auto HookEntry, typename... Arguments>
[[gnu::always_inline]] inline DAT_RETURN forward(DAT_HANDLE handle, Arguments... arguments) {
    if (goes_direct(handle)) [[likely]] {
        return call_provider<ProviderEntry>(handle, arguments...);
    }
    return take_side_road<HookEntry>(handle, arguments...);
}

// Only Dapple's own provider has the tagged calls.
template <auto kCall, typename... Arguments>
[[gnu::always_inline]] inline DAT_RETURN call_own_provider(DAT_HANDLE handle,
                                                           Arguments... arguments) {
    if (!Provider::has_made(handle)) [[unlikely]] {
        return failure(DAT_MODEL_NOT_SUPPORTED);
    }
    return kCall(handle, arguments...);
}

template <auto kCall, typename... Arguments>
DAT_RETURN dispatch_tagged(DAT_HANDLE handle, Arguments... arguments) {
    if (reinterpret_cast<std::uintptr_t>(handle) < kLowestHandle) {
        return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
    }
    return call_own_provider<kCall>(handle, arguments...);
}

template <auto kCall, auto HookEntry, typename... Arguments>
[[gnu::always_inline]] inline DAT_RETURN forward_tagged(DAT_HANDLE handle, Arguments... arguments) {
    if (goes_direct(handle)) [[likely]] {
        return call_own_provider<kCall>(handle, arguments...);
    }
    return take_side_road<HookEntry>(handle, arguments...);
}

}  // namespace

void enter_forwarded_calls(DAPPLE_CALLS& calls) {
#define FORWARDED(call, if_bad, ...) calls.call = dispatch<&DAT_PROVIDER::call##_func, if_bad>;
#define TAGGED(call, ...) calls.call = dispatch_tagged<call>;
#include "dapl/hooks/call_list.inc"
}

}  // namespace dapple::registry

// A template cannot have C linkage, so a macro defines each call. The types come from the hooks'
// table, and the compiler checks them and their count against the call's declaration.
#define PARAMETER(_, index, call) \
    dapple::registry::Parameter<decltype(DAPPLE_CALLS::call), index> argument##index
#define EXPORT(name, road, target, call, count)                         \
    extern "C" DAT_RETURN name(BOOST_PP_ENUM(count, PARAMETER, call)) { \
        return dapple::registry::road<target, &DAPPLE_CALLS::call>(     \
            BOOST_PP_ENUM_PARAMS(count, argument));                     \
    }
#define FORWARDED(call, if_bad, ...)                              \
    EXPORT(dat_##call, forward, &DAT_PROVIDER::call##_func, call, \
           BOOST_PP_VARIADIC_SIZE(__VA_ARGS__))
#define TAGGED(call, ...) \
    EXPORT(dapple_##call, forward_tagged, dapple::call, call, BOOST_PP_VARIADIC_SIZE(__VA_ARGS__))
#include "dapl/hooks/call_list.inc"  // NOLINT(readability-duplicate-include)
