#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

// Turns a hang into a failure. doctest names the running test when it sees SIGABRT.
struct Watchdog : doctest::IReporter {
    static constexpr unsigned kSecondsPerTest = 120;

    explicit Watchdog(const doctest::ContextOptions&) {
        std::signal(SIGALRM, [](int) { std::abort(); });
    }
    void test_case_start(const doctest::TestCaseData&) override { alarm(kSecondsPerTest); }

    void report_query(const doctest::QueryData&) override {}
    void test_run_start() override {}
    void test_run_end(const doctest::TestRunStats&) override {}
    void test_case_reenter(const doctest::TestCaseData&) override {}
    void test_case_end(const doctest::CurrentTestCaseStats&) override {}
    void test_case_exception(const doctest::TestCaseException&) override {}
    void subcase_start(const doctest::SubcaseSignature&) override {}
    void subcase_end() override {}
    void log_assert(const doctest::AssertData&) override {}
    void log_message(const doctest::MessageData&) override {}
    void test_case_skipped(const doctest::TestCaseData&) override {}
};
REGISTER_LISTENER("watchdog", 1, Watchdog);

}  // namespace
}  // namespace dapple::test
