#pragma once

#include <iostream>
#include <string>

#include "tool/support/text.h"

namespace dapple::inspect {

// What `dapple doctor` has found. Each is printed at once, on one line.
class Findings {
public:
    void ok(const std::string& subject, const std::string& text) {
        print("ok     ", subject, text);
    }

    // It does not apply here.
    void skip(const std::string& subject, const std::string& text) {
        print("skipped", subject, text);
    }

    // Dapple works, though perhaps not as was meant. The text has the cause, then the remedy.
    void warn(const std::string& subject, const std::string& text) {
        ++warnings_;
        print("warning", subject, text);
    }

    void fail(const std::string& subject, const std::string& text) {
        ++failures_;
        print("FAILED ", subject, text);
    }

    int warnings() const { return warnings_; }
    int failures() const { return failures_; }

private:
    static void print(const char* verdict, const std::string& subject, const std::string& text) {
        std::cout << verdict << "  " << printable(subject + ": " + text) << '\n' << std::flush;
    }

    int warnings_ = 0;
    int failures_ = 0;
};

}  // namespace dapple::inspect
