#include "base/log.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>

#include "base/process_name.h"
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
std::atomic<bool> shows_cautions = true;

using Line = std::array<char, 1024>;

[[gnu::format(printf, 1, 0)]] Line formatted(const char* format, va_list arguments) noexcept {
    Line line{};
    std::vsnprintf(line.data(), line.size(), format, arguments);
    return line;
}

void print_problem(const Line& line) noexcept {
    std::fprintf(stderr, "dapple: [%s] %s\n", host_and_rank().data(), line.data());
}

LogLevel ofa_level(std::uint32_t bits) noexcept {
    if ((bits & ~(kErrorBits | kWarningBits | kInfoBits)) != 0) return LogLevel::debug;
    if ((bits & kInfoBits) != 0) return LogLevel::info;
    return (bits & kWarningBits) != 0 ? LogLevel::warning : LogLevel::error;
}

}  // namespace

void log_problem(const char* format, ...) noexcept {
    va_list arguments;
    va_start(arguments, format);
    print_problem(formatted(format, arguments));
    va_end(arguments);
}

void log_caution(const char* format, ...) noexcept {
    if (!shows_cautions.load(std::memory_order_relaxed)) return;
    va_list arguments;
    va_start(arguments, format);
    print_problem(formatted(format, arguments));
    va_end(arguments);
}

void read_log_settings() {
    read_launcher_variables();
    const auto own = settings::word_if_any(settings::kLogLevel);
    const auto mask = settings::number_if_any(settings::kDebugType);
    const LogLevel level = own ? static_cast<LogLevel>(*own) : ofa_level(mask.value_or(0));
    level_in_force.store(level, std::memory_order_relaxed);
    // Whoever asks for the fabric cache's counters wants its warnings too.
    const bool asks_for_errors_alone = own ? level == LogLevel::error : mask == 0U || mask == 1U;
    shows_cautions.store(!asks_for_errors_alone, std::memory_order_relaxed);
}

bool is_logged(LogLevel level) noexcept {
    return level <= level_in_force.load(std::memory_order_relaxed);
}

void log_at(LogLevel level, const char* format, ...) noexcept {
    if (!is_logged(level)) return;
    va_list arguments;
    va_start(arguments, format);
    std::fprintf(stderr, "dapple[%d]: %s: [%s] %s\n", ::getpid(),
                 settings::kLogLevelNames[static_cast<std::size_t>(level)], host_and_rank().data(),
                 formatted(format, arguments).data());
    va_end(arguments);
}

}  // namespace dapple
