#include "dapl/hooks/call.h"

#include <algorithm>
#include <array>

namespace dapple::hooks {
namespace {

struct Signature {
    // `list` has a comma and a space between the names.
    constexpr Signature(std::string_view call, std::string_view list) : name(call) {
        while (!list.empty()) {
            const std::string_view parameter = parameters[count++] = list.substr(0, list.find(','));
            list.remove_prefix(std::min(parameter.size() + 2, list.size()));
        }
    }

    std::string_view name;
    std::array<std::string_view, 12> parameters;
    std::size_t count = 0;
};

constexpr std::array<Signature, kCallCount> kSignatures = {
#define CALL(name, ...) Signature(#name, #__VA_ARGS__),
#include "dapl/hooks/call_list.inc"
};

constexpr const Signature& signature_of(CallId id) {
    return kSignatures[static_cast<std::size_t>(id)];
}

template <typename... Parameters>
constexpr std::size_t arity(DAT_RETURN (*DAPPLE_CALLS::*)(Parameters...)) {
    return sizeof...(Parameters);
}

// The list agrees with the public table, and leaves nothing out.
#define CALL(name, ...) \
    static_assert(signature_of(CallId::name).count == arity(&DAPPLE_CALLS::name));
#include "dapl/hooks/call_list.inc"
static_assert(sizeof(DAPPLE_CALLS) == sizeof(std::size_t) + kCallCount * sizeof(void (*)()));

}  // namespace

std::string_view name_of(CallId id) noexcept { return signature_of(id).name; }

std::span<const std::string_view> parameters_of(CallId id) noexcept {
    return std::span(signature_of(id).parameters).first(signature_of(id).count);
}

const void* Call::find(std::string_view parameter, const std::type_info& type) const noexcept {
    const auto names = parameters_of(id);
    const std::size_t index = std::ranges::find(names, parameter) - names.begin();
    return index < names.size() && *arguments[index].type == type ? arguments[index].value
                                                                  : nullptr;
}

}  // namespace dapple::hooks
