#pragma once

#include <cstdarg>
#include <tuple>
#include <type_traits>

namespace dapple {

template <typename T>
using PromotedArgument = std::conditional_t<std::is_enum_v<T>, unsigned, T>;

// Calls a function with `first`, and with the rest of its arguments from a list, which is used up.
template <typename Result, typename First, typename... Rest>
[[gnu::always_inline]] inline Result va_call(Result (*function)(First, Rest...),
                                             std::type_identity_t<First> first,
                                             [[maybe_unused]] va_list list) {
    // Braces fix the order.
    return std::apply(function,
                      std::tuple<First, Rest...>{
                          first, static_cast<Rest>(va_arg(list, PromotedArgument<Rest>))...});
}

}  // namespace dapple
