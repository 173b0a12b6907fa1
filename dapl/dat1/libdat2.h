#pragma once

#include <dat/udat.h>
#include <dat2_renamed.h>

#include <algorithm>
#include <cstddef>

// The functions of the libdat2.so.2 that lies beside this library. They are looked up by hand: the
// dynamic linker would settle for any libdat2.so.2 that is loaded already or earlier on its path.
namespace dapple::dat1 {

// Null if the library is not there, or is not Dapple's.
void* find_in_libdat2(const char* symbol) noexcept;

// What every call then returns. The first says why on stderr.
[[gnu::cold]] DAT2_RETURN report_no_libdat2() noexcept;

template <typename... Arguments>
void import(DAT2_RETURN (*&function)(Arguments...), const char* symbol) noexcept {
    function = reinterpret_cast<DAT2_RETURN (*)(Arguments...)>(find_in_libdat2(symbol));
    if (function == nullptr) function = [](Arguments...) { return report_no_libdat2(); };
}

// A string as a template argument.
template <std::size_t kSize>
struct Symbol {
    constexpr Symbol(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
    char text[kSize];
};

// One pointer for each function that is used, set as this library loads.
template <typename Function, Symbol kSymbol>
inline Function* const kImported = [] {
    Function* function = nullptr;
    import(function, kSymbol.text);
    return function;
}();

}  // namespace dapple::dat1

// The 2.0 function dat_CALL.
#define DAT2(call) dapple::dat1::kImported<decltype(dat2_##call), "dat_" #call>
// Any other, by its whole name.
#define IMPORTED(function) dapple::dat1::kImported<decltype(function), #function>
