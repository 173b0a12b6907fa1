#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "test/soak/options.h"

namespace dapple::soak {

// A forked process, which dies with this object or with its parent. The parent must have no other
// thread. Failures are thrown as std::runtime_error.
class Child {
public:
    Child(std::string name, const std::function<void()>& life);
    Child(const Child&) = delete;
    ~Child();

    // Whether it has ended well. It throws if it has ended in any other way.
    bool has_finished();

    // Returns once it has stopped.
    void stop() const;
    void resume() const;
    // It stays a zombie until await_death().
    void kill() const;
    void await_death();

private:
    std::string name_;
    pid_t pid_;  // 0 once it is reaped
};

// Polls `is_done`, and throws if that takes longer than `patience`.
void await(const char* what, Clock::duration patience, const std::function<bool()>& is_done);

}  // namespace dapple::soak
