#pragma once

#include <cstdint>

namespace dapple {

// Prints one line on stderr about something a person must fix. Give the cause and the remedy. Every
// line names the host, and the rank if there is one.
[[gnu::cold, gnu::format(printf, 1, 2)]] void log_problem(const char* format, ...) noexcept;

// The same for something that Dapple has worked round. A setting that asks for errors alone
// silences it.
[[gnu::cold, gnu::format(printf, 1, 2)]] void log_caution(const char* format, ...) noexcept;

// Each level includes those before it. None is for the data path.
enum class LogLevel : std::uint8_t {
    error,    // log_problem(), which always prints
    warning,  // a failure that the program was told of, and may well handle
    info,     // an IA or a connection came or went
    debug,    // the steps between
};

// Takes the level from DAPPLE_LOG_LEVEL, or else from DAPL_DBG_TYPE, and the rank from the
// launcher. Every open calls it.
void read_log_settings();

bool is_logged(LogLevel level) noexcept;

// Prints one line on stderr, if that level is logged.
[[gnu::cold, gnu::format(printf, 2, 3)]] void log_at(LogLevel level, const char* format,
                                                     ...) noexcept;

}  // namespace dapple
