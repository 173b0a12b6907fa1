#include "test/soak/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "test/soak/verdict.h"

namespace dapple::soak {

Child::Child(std::string name, const std::function<void()>& life) : name_(std::move(name)) {
    const pid_t parent = ::getpid();
    pid_ = ::fork();
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ != 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) ::_exit(1);
    report_failures_as(name_);
    try {
        life();
    } catch (const std::runtime_error& error) {
        std::fprintf(stderr, "soak: %s: %s\n", name_.c_str(), error.what());
        ::_exit(1);
    }
    std::exit(0);
}

Child::~Child() {
    if (pid_ != 0 && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
}

bool Child::has_finished() {
    if (pid_ == 0) return true;
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) == 0) return false;
    pid_ = 0;
    if (WIFSIGNALED(status)) {
        throw std::runtime_error(text("%s died of signal %d", name_.c_str(), WTERMSIG(status)));
    }
    if (status != 0) throw std::runtime_error(name_ + " failed");
    return true;
}

void Child::stop() const {
    if (pid_ == 0) return;
    ::kill(pid_, SIGSTOP);
    siginfo_t change{};
    ::waitid(P_PID, pid_, &change, WSTOPPED | WEXITED | WNOWAIT);
}

void Child::resume() const {
    if (pid_ != 0) ::kill(pid_, SIGCONT);
}

void Child::kill() const {
    if (pid_ != 0) ::kill(pid_, SIGKILL);
}

void Child::await_death() {
    int status = 0;
    if (pid_ != 0) ::waitpid(std::exchange(pid_, 0), &status, 0);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
        throw std::runtime_error(name_ + " failed as it was killed");
    }
}

void await(const char* what, Clock::duration patience, const std::function<bool()>& is_done) {
    const auto deadline = Clock::now() + patience;
    while (!is_done()) {
        if (Clock::now() > deadline) throw std::runtime_error(text("waited in vain for %s", what));
        ::usleep(2000);
    }
}

}  // namespace dapple::soak
