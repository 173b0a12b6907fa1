#pragma once

#include <boost/intrusive/list.hpp>
#include <functional>
#include <mutex>

#include "base/fd.h"
#include "base/non_movable.h"
#include "base/reactor.h"

namespace dapple::verbs {

class ErrandQueue;

// How the data path, which may neither take the reactor's mutex nor allocate, gets something done
// under that mutex. Create and destroy it under the mutex.
class Errand : public boost::intrusive::list_base_hook<>, NonMovable {
public:
    Errand(ErrandQueue& queue, std::function<void()> handler);
    ~Errand();

    // Runs the handler soon on the service thread. Any thread may call this, under any lock.
    void raise() noexcept;

private:
    friend class ErrandQueue;

    ErrandQueue& queue_;
    std::function<void()> handler_;
};

class ErrandQueue : NonMovable {
public:
    explicit ErrandQueue(Reactor& reactor);

private:
    friend class Errand;

    void run_one();

    std::mutex mutex_;  // guards `raised_`; taken last
    boost::intrusive::list<Errand> raised_;
    Fd doorbell_;  // readable while `raised_` is not empty
    Watch watch_;
};

}  // namespace dapple::verbs
