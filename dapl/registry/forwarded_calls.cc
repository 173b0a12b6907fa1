// The exported calls that only pass their arguments to the provider of the first.

#include <dat2/udat.h>

#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/variadic/size.hpp>
#include <cstddef>
#include <tuple>

#include "dapl/registry/dispatch.h"
#include "dapl/registry/hooking.h"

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

}  // namespace

void enter_forwarded_calls(DAPPLE_CALLS& calls) {
#define FORWARDED(call, if_bad, ...) calls.call = dispatch<&DAT_PROVIDER::call##_func, if_bad>;
#include "dapl/hooks/call_list.inc"
}

}  // namespace dapple::registry

// A template cannot have C linkage, so a macro defines each call. The types come from the provider
// table, and the compiler checks them and their count against the call's declaration.
#define PARAMETER(_, index, entry) \
    dapple::registry::Parameter<decltype(DAT_PROVIDER::entry), index> argument##index
#define FORWARD(call, count)                                                               \
    extern "C" DAT_RETURN dat_##call(BOOST_PP_ENUM(count, PARAMETER, call##_func)) {       \
        return dapple::registry::forward<&DAT_PROVIDER::call##_func, &DAPPLE_CALLS::call>( \
            BOOST_PP_ENUM_PARAMS(count, argument));                                        \
    }
#define FORWARDED(call, if_bad, ...) FORWARD(call, BOOST_PP_VARIADIC_SIZE(__VA_ARGS__))
#include "dapl/hooks/call_list.inc"  // NOLINT(readability-duplicate-include)
