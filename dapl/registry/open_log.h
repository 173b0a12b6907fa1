#pragma once

#include <string_view>

#include "dapl/registry/catalog.h"

// What the log levels above `error` say about an open.
namespace dapple::registry {

void log_opened(const Route& route, std::string_view name, DAT_IA_HANDLE ia) noexcept;

// `name` is as the program gave it.
void log_refused(const char* name, DAT_RETURN status) noexcept;

}  // namespace dapple::registry
