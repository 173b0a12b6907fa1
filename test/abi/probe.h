// Prints what the compiler makes of each entry in the list that abi_test.py writes.
#pragma once

// The reference headers need this order, and <netinet/in.h> before them.
// clang-format off
#include <netinet/in.h>
#include <cstdint>
#include <dat2/udat.h>
#include <dat2/dat_registry.h>
#include <dat2/dat_ib_extensions.h>
// clang-format on

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <type_traits>
#include <typeinfo>

namespace probe {

// A mangled name spells out tags, array bounds and parameters. The wrapper keeps const in it.
template <typename T>
struct Wrapped {};

template <typename T>
void print_type() {
    std::printf(" %s", typeid(Wrapped<T>).name());
    if constexpr (std::is_enum_v<T>) print_type<std::underlying_type_t<T>>();
    if constexpr (!std::is_function_v<T>) std::printf(" size %zu align %zu", sizeof(T), alignof(T));
}

template <typename T>
void print_value(const T& value) {
    std::printf(" %s=", typeid(T).name());
    const auto* bytes = reinterpret_cast<const unsigned char*>(&value);
    for (std::size_t i = 0; i < sizeof(T); ++i) std::printf("%02x", bytes[i]);
}

// An argument for a macro. It converts to any type, with a value that shows which argument it was.
struct Arg {
    int position;

    template <typename T>
    operator T() const {
        T value;
        std::memset(&value, ~position, sizeof(T));
        return value;
    }
};

// Stands in for a function that a macro calls.
struct Recorder {
    const char* name;

    const Recorder& operator*() const { return *this; }

    template <typename... Args>
    int operator()(const Args&... args) const {
        std::printf(" calls %s", name);
        (print_value(args), ...);
        return 0;
    }
};

template <typename Code>
void print_message(DAT_RETURN (*describe)(Code, const char**), unsigned code) {
    const char* message = "unset";
    const DAT_RETURN result = describe(static_cast<Code>(code), &message);
    std::printf(" %x '%s'", result, message);
}

// DAT_HANDLE_TO_PROVIDER reads through its argument, so an Arg will not do.
inline void print_provider_lookup() {
    const void* object[] = {reinterpret_cast<void*>(1), reinterpret_cast<void*>(2)};
    print_value(DAT_HANDLE_TO_PROVIDER(object));
}

}  // namespace probe

#define SPELL(...) #__VA_ARGS__
#define EXPAND_AND_SPELL(...) SPELL(__VA_ARGS__)
#define LINE(label, ...) (std::printf("%s:", label), __VA_ARGS__, std::printf("\n"))

// The kinds of entry. Each prints one line.
#define TYPE(name) LINE(#name, probe::print_type<name>())
#define VALUE(name) LINE(#name, probe::print_value(name))
#define SPELLING(name) LINE(#name, std::printf(" %s", EXPAND_AND_SPELL(name)))
#define FUNCTION(name) LINE(#name, probe::print_type<decltype(name)>())
#define FIELD(type, name)                                                   \
    LINE(#type "." #name, std::printf(" offset %zu", offsetof(type, name)), \
         probe::print_type<decltype(static_cast<type*>(nullptr)->name)>())
#define MESSAGE(function, code) LINE(#function " " #code, probe::print_message(function, code))

// For a macro that is broken in the reference, whose side prints what was meant.
#ifdef REFERENCE
#define REPAIRED(use, meant) LINE(#use, probe::print_value(meant))
#else
#define REPAIRED(use, meant) LINE(#use, probe::print_value(use))
#endif
