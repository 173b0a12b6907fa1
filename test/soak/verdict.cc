#include "test/soak/verdict.h"

#include <unistd.h>

#include <cstdarg>
#include <cstdio>

namespace dapple::soak {
namespace {

std::string reporter;
Ledger* shared_ledger;

}  // namespace

void report_failures_to(Ledger& ledger) { shared_ledger = &ledger; }

void report_failures_as(const std::string& name) { reporter = name; }

std::string text(const char* format, ...) {
    std::array<char, 512> line{};
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(line.data(), line.size(), format, arguments);
    va_end(arguments);
    return line.data();
}

void fail(const std::string& what) {
    if (shared_ledger->failed.exchange(true)) {
        for (;;) ::pause();  // until the first has been printed, and the supervisor ends the run
    }
    std::fprintf(stderr, "soak: %s: %s\n", reporter.c_str(), what.c_str());
    ::_exit(1);
}

void require(DAT_RETURN status, const char* call) {
    if (status == DAT_SUCCESS) return;
    const char* type = "";
    const char* subtype = "";
    dat_strerror(status, &type, &subtype);
    fail(text("%s gave %s %s", call, type, subtype));
}

}  // namespace dapple::soak
