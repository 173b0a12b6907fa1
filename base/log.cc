#include "base/log.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>

#include "base/settings.h"

namespace dapple {
namespace {

// The bits of OFA DAPL's DAPL_DBG_TYPE, by the level that they ask for. Any other asks for debug.
// ERR, and those for counters: CNTR, CM_STATS, CM_ERRS, LINK_ERRS, LINK_WARN, DIAG_ERRS, IA_STATS.
constexpr std::uint32_t kErrorBits = 0x1 | 0x1000 | 0x7c0000 | 0x2000000;
// WARN, DTO_COMP_ERR, EXCEPTION, CM_WARN, SYS_WARN.
constexpr std::uint32_t kWarningBits = 0x2 | 0x80 | 0x400 | 0x10000 | 0x800000;
// UTIL, CM_EST, VER.
constexpr std::uint32_t kInfoBits = 0x20 | 0x8000 | 0x1000000;

// Relaxed throughout: nothing else is read on the strength of it.
std::atomic<LogLevel> level_in_force = LogLevel::error;

using Line = std::array<char, 1024>;

[[gnu::format(printf, 1, 0)]] Line formatted(const char* format, va_list arguments) noexcept {
    Line line{};
    std::vsnprintf(line.data(), line.size(), format, arguments);
    return line;
}

LogLevel ofa_level() {
    const std::uint32_t bits = settings::number(settings::kDebugType);
    if ((bits & ~(kErrorBits | kWarningBits | kInfoBits)) != 0) return LogLevel::debug;
    if ((bits & kInfoBits) != 0) return LogLevel::info;
    return (bits & kWarningBits) != 0 ? LogLevel::warning : LogLevel::error;
}

}  // namespace

void log_problem(const char* format, ...) noexcept {
    va_list arguments;
    va_start(arguments, format);
    std::fprintf(stderr, "dapple: %s\n", formatted(format, arguments).data());
    va_end(arguments);
}

void read_log_level() {
    const auto own = settings::word_if_any(settings::kLogLevel);
    level_in_force.store(own ? static_cast<LogLevel>(*own) : ofa_level(),
                         std::memory_order_relaxed);
}

bool is_logged(LogLevel level) noexcept {
    return level <= level_in_force.load(std::memory_order_relaxed);
}

void log_at(LogLevel level, const char* format, ...) noexcept {
    if (!is_logged(level)) return;
    va_list arguments;
    va_start(arguments, format);
    std::fprintf(stderr, "dapple[%d]: %s: %s\n", ::getpid(),
                 settings::kLogLevelNames[static_cast<std::size_t>(level)],
                 formatted(format, arguments).data());
    va_end(arguments);
}

}  // namespace dapple
