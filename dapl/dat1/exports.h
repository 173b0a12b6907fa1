#pragma once

#include <dat/dat_registry.h>

#include <bit>
#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <cstddef>
#include <tuple>
#include <type_traits>

#include "dapl/dat1/libdat2.h"
#include "dapl/dat1/native_ias.h"
#include "dapl/dat1/status.h"

// How the calls of DAT 1.2 are defined in terms of 2.0's.
namespace dapple::dat1 {

// A value of either version as its twin in the other: a type with the same layout and meaning.
template <typename From>
struct Twin {
    template <typename To>
    [[gnu::always_inline]] operator To() const noexcept {
        if constexpr (std::is_same_v<To, From>) {
            return value;
        } else if constexpr (std::is_pointer_v<From>) {
            static_assert(sizeof(*value) == sizeof(*To{}));
            return reinterpret_cast<To>(value);
        } else {
            return std::bit_cast<To>(value);
        }
    }

    From value;
};

template <typename From>
[[gnu::always_inline]] inline Twin<From> twin(From value) noexcept {
    return {value};
}

// For a query whose result differs. `ask` gets every field from 2.0, and `convert` makes 1.2's.
// Masks are ignored, as in OFA DAPL: MVAPICH2 asks an EP for 0xFFFF, which has a bit with no field.
template <typename Wanted, typename Mask, typename Given>
DAT2_RETURN query(DAT2_RETURN (*ask)(DAT_HANDLE, Mask, Given*), std::type_identity_t<Mask> all,
                  Wanted (*convert)(const Given&), DAT_HANDLE handle, Wanted* out) {
    Given given{};
    if (const DAT2_RETURN status = ask(handle, all, out != nullptr ? &given : nullptr)) {
        return status;
    }
    if (out != nullptr) *out = convert(given);
    return DAT2_SUCCESS;
}

template <auto kEntry, typename Translation, typename... Arguments>
[[gnu::always_inline]] inline DAT_RETURN dispatch(Translation translation, DAT_HANDLE handle,
                                                  Arguments... arguments) {
    if (const DAT_PROVIDER* table = NativeIa::table_of(handle)) [[unlikely]] {
        const auto entry = table->*kEntry;
        return entry != nullptr ? entry(handle, arguments...) : DAT_RETURN{DAT_NOT_IMPLEMENTED};
    }
    return status_to_dat1(translation(handle, arguments...));
}

template <typename... Parameters>
std::tuple<Parameters...> parameters_of(DAT_RETURN (*)(Parameters...));

template <typename Function, std::size_t kIndex>
using Parameter = std::tuple_element_t<kIndex, decltype(parameters_of(Function{}))>;

}  // namespace dapple::dat1

// A template cannot have C linkage, so a macro defines each call. The types come from the provider
// table, and the compiler checks them and their count against the call's declaration.
#define PARAMETER(_, index, entry) \
    dapple::dat1::Parameter<decltype(DAT_PROVIDER::entry), index> argument##index
#define EXPORT(call, count, translation)                                             \
    extern "C" DAT_RETURN dat_##call(BOOST_PP_ENUM(count, PARAMETER, call##_func)) { \
        return dapple::dat1::dispatch<&DAT_PROVIDER::call##_func>(                   \
            translation, BOOST_PP_ENUM_PARAMS(count, argument));                     \
    }

// Defines dat_CALL as the translation dapple::dat1::CALL, which returns a 2.0 status.
#define TRANSLATE(call, count) EXPORT(call, count, dapple::dat1::call)

// Defines dat_CALL as 2.0's, for a call whose arguments are all twins.
#define FORWARD(call, count) \
    EXPORT(call, count, [](auto... given) { return DAT2(call)(dapple::dat1::twin(given)...); })
