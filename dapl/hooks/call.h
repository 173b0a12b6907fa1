#pragma once

#include <dapple/hook.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <typeinfo>

// A DAT call as data, so that a hook can treat them all alike.
namespace dapple::hooks {

enum class CallId : std::uint8_t {
#define CALL(name, ...) name,
#include "dapl/hooks/call_list.inc"
};

inline constexpr std::size_t kCallCount = static_cast<std::size_t>(CallId::tag_group_free) + 1;

// The two parts of the name that a program calls, such as "dat_" and "ep_free".
constexpr const char* prefix_of(CallId id) noexcept {
    return id >= CallId::tag_send ? "dapple_" : "dat_";
}
std::string_view name_of(CallId id) noexcept;
std::span<const std::string_view> parameters_of(CallId id) noexcept;

struct Argument {
    const std::type_info* type;
    const void* value;
};

// A call that a program is making. Its arguments are unchecked.
class Call {
public:
    // Gives it to the next layer.
    virtual DAT_RETURN pass_on() const = 0;

    // The argument of that name and type, or zero if the call has none.
    template <typename T>
    T get(std::string_view parameter) const noexcept {
        const void* value = find(parameter, typeid(T));
        return value != nullptr ? *static_cast<const T*>(value) : T{};
    }

    // The first argument, if that is a handle.
    DAT_HANDLE subject() const noexcept { return get<DAT_HANDLE>(parameters_of(id).front()); }

    const CallId id;
    const std::span<const Argument> arguments;

protected:
    Call(CallId which, std::span<const Argument> given) noexcept : id(which), arguments(given) {}
    ~Call() = default;

private:
    const void* find(std::string_view parameter, const std::type_info& type) const noexcept;
};

}  // namespace dapple::hooks
