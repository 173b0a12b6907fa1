// Gives each argument of a call to the Describer with its own type again.

#include <array>

#include "dapl/hooks/describer.h"

namespace dapple::hooks {
namespace {

template <typename T, typename... Others>
constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

// DAT leaves the const off some pointers that it only reads through.
template <typename T>
constexpr bool kIsOutput = std::is_pointer_v<T> && !std::is_const_v<std::remove_pointer_t<T>> &&
                           !kIsOneOf<T, void*, char*, sockaddr*, DAT_COMM*, DAT_LMR_TRIPLET*,
                                     DAT_SRQ_ATTR*, DAT_IB_ADDR_HANDLE*, va_list*>;

enum class Side : bool { inputs, outputs };

using Printer = void (*)(Describer&, Side, std::string_view, const void*);

template <typename T>
void print(Describer& describer, Side side, std::string_view name, const void* argument) {
    const T& value = *static_cast<const T*>(argument);
    if constexpr (kIsOutput<T>) {
        if (side == Side::inputs && value == nullptr) describer.field(name, DAT_HANDLE_NULL);
        if (side == Side::outputs && value != nullptr) describer.field(name, *value);
    } else if (side == Side::inputs) {
        describer.field(name, value);
    }
}

template <typename Function>
constexpr std::nullptr_t kPrintersOf = nullptr;
template <typename... Parameters>
constexpr Printer kPrintersOf<DAT_RETURN (*)(Parameters...)>[] = {print<Parameters>...};

constexpr std::array<const Printer*, kCallCount> kPrinters = {
#define CALL(name, ...) kPrintersOf<decltype(DAPPLE_CALLS::name)>,
#include "dapl/hooks/call_list.inc"
};

std::string describe(const Observation& seen, const Objects& objects, Side side) {
    Describer describer(seen, objects);
    const Printer* printers = kPrinters[static_cast<std::size_t>(seen.call.id)];
    const auto names = parameters_of(seen.call.id);
    for (std::size_t i = 0; i < names.size(); ++i) {
        printers[i](describer, side, names[i], seen.call.arguments[i].value);
    }
    return describer.take();
}

}  // namespace

std::string describe_inputs(const Observation& seen, const Objects& objects) {
    return describe(seen, objects, Side::inputs);
}

std::string describe_outputs(const Observation& seen, const Objects& objects) {
    return describe(seen, objects, Side::outputs);
}

}  // namespace dapple::hooks
