#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

bool is_asleep(int thread) {
    const std::string path = "/proc/self/task/" + std::to_string(thread) + "/stat";
    char state = 0;
    if (std::FILE* file = std::fopen(path.c_str(), "re")) {
        if (std::fscanf(file, "%*d (%*[^)]) %c", &state) != 1) state = 0;
        std::fclose(file);
    }
    return state == 'S';
}

}  // namespace

Task::Task(std::function<DAT_RETURN()> call) : call_(std::move(call)) {
    const auto run = [](void* argument) -> void* {
        auto& task = *static_cast<Task*>(argument);
        task.id_ = static_cast<int>(syscall(SYS_gettid));
        task.result_ = task.call_();
        task.finished_ = true;
        return nullptr;
    };
    REQUIRE(pthread_create(&thread_, nullptr, run, this) == 0);
}

Task::~Task() { pthread_join(thread_, nullptr); }

void Task::await_sleep(Where where) const {
    // A single sighting might be of a thread that waits for a lock on its way in.
    int sightings = 0;
    const bool settled = eventually([&] {
        pause_for(kMoment / 10);
        sightings = is_asleep(id_) ? sightings + 1 : 0;
        return sightings == 5 || finished();
    });
    CALLED_FROM(where);
    REQUIRE(settled);
    REQUIRE_FALSE(finished());
}

DAT_RETURN Task::result(Where where) const {
    CALLED_FROM(where);
    REQUIRE(eventually([this] { return finished(); }));
    return result_;
}

Waiter::Waiter(DAT_EVD_HANDLE evd, DAT_COUNT threshold)
    : task([=, this] { return dat_evd_wait(evd, 2 * kPatience, threshold, &event, &more); }) {
    task.await_sleep();
}

}  // namespace dapple::test
