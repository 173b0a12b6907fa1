#pragma once

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

#include "test/api/fixture.h"

// Ways to stop a thread inside a call. Each lets it go after kPatience at the latest, so a test
// that was held up with it fails and does not hang.
namespace dapple::test {

// Holds the thread that takes a signal, in the handler. One may exist at a time.
class SignalHold {
public:
    SignalHold();
    SignalHold(const SignalHold&) = delete;
    ~SignalHold();

    // For a signal handler. It returns once the thread is released.
    static void enter();

    // Whether a thread has entered, within that time.
    bool await(DAT_TIMEOUT timeout = kPatience);
    bool was_entered() const { return entered_; }
    // Whether the thread was held until now.
    bool release();

private:
    sem_t entry_{};
    sem_t exit_{};
    // Sequentially consistent: none of this is hot.
    std::atomic<bool> entered_ = false;
    std::atomic<bool> expired_ = false;
};

// A page that holds whichever thread touches it, in the program or in the kernel.
class PageHold {
public:
    // Prints the line that marks a skipped case, if userfaultfd is not to be had.
    static bool is_unavailable();

    PageHold();
    PageHold(const PageHold&) = delete;
    ~PageHold();

    Bytes bytes() const { return page_; }

    // Until now it is an ordinary page. Its contents are kept.
    void arm();
    // The id of the thread that has touched it.
    int await() const;
    // Whether the thread was held until now.
    bool release();

private:
    void keep();

    Bytes page_;
    std::vector<std::uint8_t> contents_;
    int faults_;
    std::thread keeper_;
    // Sequentially consistent, as above.
    std::atomic<int> thread_ = 0;
    std::atomic<bool> released_ = false;
    bool expired_ = false;  // the keeper's, until it is joined
};

// A signal's handler, while this lives.
class Handling {
public:
    Handling(int signal, void (*handler)(int, siginfo_t*, void*));
    Handling(const Handling&) = delete;
    ~Handling();

private:
    int signal_;
    struct sigaction before_ {};
};

}  // namespace dapple::test
