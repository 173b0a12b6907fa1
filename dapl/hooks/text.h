#pragma once

#include <dat2/udat.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

// Reading and writing small pieces of text. None depends on the program's locale.
namespace dapple::hooks {

// The pieces between the separators, without the blanks around them. There is at least one.
std::vector<std::string_view> split(std::string_view text, char separator);

// Whether they differ at most in letter case.
bool same_letters(std::string_view one, std::string_view other) noexcept;

std::string hex(std::uint64_t value);

// `value` with its last `places` digits after a point.
std::string fixed_point(std::uint64_t value, std::size_t places);

std::uint64_t nanoseconds(Clock::duration span) noexcept;

// Such as "850ns" or "12.3ms".
std::string time_text(std::uint64_t nanoseconds);

// Such as "DAT_SUCCESS" or "DAT_INVALID_HANDLE/DAT_INVALID_HANDLE_EP".
std::string status_text(DAT_RETURN status);

}  // namespace dapple::hooks
