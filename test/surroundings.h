#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

// A test's hold on the process around the library: its environment and its standard error.
namespace dapple::test {

// An environment variable, for the IAs that are opened while this lives.
class Setting {
public:
    Setting(const char* name, const std::string& value) : name_(name) {
        if (const char* before = std::getenv(name)) before_ = before;
        ::setenv(name, value.c_str(), 1);
    }
    Setting(const Setting&) = delete;
    ~Setting() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

private:
    const char* name_;
    std::optional<std::string> before_;
};

// The descriptor of an empty file. The API suite runs where there is no memfd_create.
inline int nameless_file() {
    char path[] = "/tmp/dapple-test.XXXXXX";
    const int file = ::mkostemp(path, O_CLOEXEC);
    ::unlink(path);
    return file;
}

// Collects what is written to standard error while it lives.
class Complaints {
public:
    Complaints() { ::dup2(log_, STDERR_FILENO); }
    Complaints(const Complaints&) = delete;
    ~Complaints() {
        ::dup2(real_, STDERR_FILENO);
        ::close(real_);
        ::close(log_);
    }

    std::string text() const {
        std::string text(16384, '\0');
        text.resize(std::max<ssize_t>(::pread(log_, text.data(), text.size(), 0), 0));
        return text;
    }

    int count(std::string_view phrase) const {
        const std::string all = text();
        int found = 0;
        for (auto at = all.find(phrase); at != all.npos; at = all.find(phrase, at + 1)) ++found;
        return found;
    }

private:
    int log_ = nameless_file();
    int real_ = ::dup(STDERR_FILENO);
};

template <typename Action>
std::string complaints_of(const Action& action) {
    const Complaints complaints;
    action();
    return complaints.text();
}

}  // namespace dapple::test
