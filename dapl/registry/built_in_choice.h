#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/settings.h"
#include "dapl/adapter_choice.h"

namespace dapple::registry {

// The adapter for a built-in name, or for the instance data of a libdapple.so.2 line.
inline AdapterChoice built_in_choice(std::string_view wanted) {
    std::string name = settings::text(settings::kAdapter);
    if (name.empty()) name = wanted.empty() ? "dapple" : wanted;
    return {AdapterChoice::Kind::built_in, std::move(name)};
}

}  // namespace dapple::registry
