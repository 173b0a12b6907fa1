#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// Guesses at what a person meant to type.
namespace dapple {

// How many letters must be added, dropped, changed or swapped, whatever their case.
std::size_t typing_distance(std::string_view one, std::string_view other);

// "; the nearest is NAME", to follow a complaint about `text`. Empty if there are no names.
std::string nearest_hint(std::string_view text, std::span<const std::string> names);

// The same, but also empty if no name is much like `text`.
std::string nearest_hint_if_close(std::string_view text, std::span<const std::string> names);

}  // namespace dapple
