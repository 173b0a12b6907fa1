#include "tool/support/trial.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "base/clock.h"
#include "base/fd.h"
#include "base/non_movable.h"

namespace dapple {
namespace {

// Longer than a connection may take to fail, so that the library gets to say why.
constexpr std::chrono::seconds kPatience{30};
constexpr std::size_t kMostBytesKept = 1 << 20;

struct Pipe {
    Pipe() {
        std::array<int, 2> ends{};
        checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
        from = Fd(ends[0]);
        to = Fd(ends[1]);
    }

    // Closes the pipe at its end.
    void read_some() {
        std::array<char, 4096> block;
        const ssize_t size = ::read(from.get(), block.data(), block.size());
        if (size <= 0) from = Fd();
        if (size > 0 && text.size() < kMostBytesKept) text.append(block.data(), size);
    }

    Fd from;
    Fd to;
    std::string text;
};

// A child leaves no status behind if whoever started this process had it ignore SIGCHLD.
class KeepExitStatuses : NonMovable {
public:
    KeepExitStatuses() : before_(std::signal(SIGCHLD, SIG_DFL)) {}
    ~KeepExitStatuses() { std::signal(SIGCHLD, before_); }

private:
    sighandler_t before_;
};

[[noreturn]] void be_child(const std::function<std::string()>& work, const Fd& result,
                           const Fd& output) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(output.get(), STDERR_FILENO);

    std::string text;
    int status = EXIT_SUCCESS;
    try {
        text = work();
    } catch (const std::exception& error) {
        text = error.what();
        status = EXIT_FAILURE;
    }
    std::fflush(stdout);
    const bool sent = ::write(result.get(), text.data(), text.size()) == std::ssize(text);
    ::_exit(sent ? status : EXIT_FAILURE);
}

// False if the time runs out first.
bool read_to_end(Pipe& first, Pipe& second) {
    const Deadline give_up = Clock::now() + kPatience;
    while (first.from || second.from) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(give_up - Clock::now());
        if (left.count() <= 0) return false;
        std::array watches = {pollfd{first.from.get(), POLLIN}, pollfd{second.from.get(), POLLIN}};
        if (::poll(watches.data(), watches.size(), left.count()) < 0) continue;
        if (watches[0].revents != 0) first.read_some();
        if (watches[1].revents != 0) second.read_some();
    }
    return true;
}

}  // namespace

Trial try_in_child(const std::function<std::string()>& work) {
    const KeepExitStatuses keep;
    Pipe output;  // first, so that `result` is not on a standard descriptor that was closed
    Pipe result;
    std::fflush(stdout);
    const pid_t child = checked(::fork(), "fork");
    if (child == 0) be_child(work, result.to, output.to);

    result.to = Fd();
    output.to = Fd();
    const bool ended = read_to_end(result, output);
    if (!ended) ::kill(child, SIGKILL);
    int status = 0;
    checked(::waitpid(child, &status, 0), "waitpid");

    Trial trial{.succeeded = status == 0, .result = std::move(result.text)};
    if (WIFSIGNALED(status)) {
        trial.signal = WTERMSIG(status);
        trial.result = ended ? "the process died: " + std::string(::strsignal(trial.signal))
                             : "it took over " + std::to_string(kPatience.count()) + " s";
    } else if (!trial.succeeded && trial.result.empty()) {
        trial.result = "the process exited with status " + std::to_string(WEXITSTATUS(status));
    }
    std::istringstream lines(output.text);
    for (std::string line; std::getline(lines, line);) trial.lines.push_back(line);
    return trial;
}

std::string_view without_log_prefix(std::string_view line) {
    constexpr std::string_view kEnd = "] ";
    const std::size_t end = line.starts_with("dapple: [") ? line.find(kEnd) : line.npos;
    return end != line.npos ? line.substr(end + kEnd.size()) : line;
}

}  // namespace dapple
