#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

#include <cstdint>

#include "adapter/error.h"
#include "adapter/queues.h"
#include "base/clock.h"

// The C boundary of the DAT layer, and the argument checks that its calls share.
namespace dapple {

// For a catch block. Prints the error's advice, if it has any.
[[gnu::cold]] DAT_RETURN status_of_current_exception() noexcept;

template <auto kCall>
struct Boundary;

template <typename... Arguments, void (*kCall)(Arguments...)>
struct Boundary<kCall> {
    static DAT_RETURN enter(Arguments... arguments) noexcept {
        try {
            kCall(arguments...);
            return DAT_SUCCESS;
        } catch (...) {
            return status_of_current_exception();
        }
    }
};

// A function that throws, as one that returns a DAT_RETURN.
template <auto kCall>
inline constexpr auto kGuarded = &Boundary<kCall>::enter;

constexpr DAT_RETURN_SUBTYPE argument(int position) noexcept {
    return static_cast<DAT_RETURN_SUBTYPE>(DAT_INVALID_ARG1 + position - 1);
}

constexpr DAT_RETURN bad_argument(int position) noexcept {
    return failure(DAT_INVALID_PARAMETER, argument(position));
}

inline void require_argument(bool valid, int position) {
    if (!valid) throw Error(DAT_INVALID_PARAMETER, argument(position));
}

constexpr bool is_count_up_to(DAT_COUNT count, std::uint32_t most) noexcept {
    return count >= 0 && static_cast<std::uint32_t>(count) <= most;
}

inline void require_support(bool supported) {
    if (!supported) throw Error(DAT_MODEL_NOT_SUPPORTED);
}

// True for a graceful close. The flags are argument 2 wherever they appear.
inline bool require_close_flags(unsigned flags) {
    require_argument(flags == DAT_CLOSE_ABRUPT_FLAG || flags == DAT_CLOSE_GRACEFUL_FLAG, 2);
    return flags == DAT_CLOSE_GRACEFUL_FLAG;
}

// Every query takes a mask and then its output. All fields are filled whatever the mask says,
// since programs read those that they did not ask for.
inline void require_query(std::uint64_t mask, std::uint64_t all_fields, const void* output) {
    require_argument((mask & ~all_fields) == 0, 2);
    require_argument(output != nullptr, 3);
}

// The size is the argument at `position`, and the data follows it.
inline adapter::PrivateData require_private_data(DAT_COUNT size, const void* data,
                                                 std::uint32_t most, int position) {
    require_argument(is_count_up_to(size, most), position);
    require_argument(size == 0 || data != nullptr, position + 1);
    return {static_cast<const std::byte*>(data), static_cast<std::size_t>(size)};
}

template <typename T>
void store_if_wanted(T* output, std::type_identity_t<T> value) noexcept {
    if (output != nullptr) *output = value;
}

constexpr DAT_BOOLEAN to_dat(bool value) noexcept { return value ? DAT_TRUE : DAT_FALSE; }

inline Deadline deadline_after(DAT_TIMEOUT timeout, Deadline now = Clock::now()) noexcept {
    return timeout == DAT_TIMEOUT_INFINITE ? kNever : now + std::chrono::microseconds(timeout);
}

}  // namespace dapple
