// MVAPICH2 ends its connection thread with pthread_cancel, and then frees the EVD that it waited
// on. Through libdat.so.1, such a thread unwinds through both libraries.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <functional>

#include "test/dat1/fixture.h"

namespace dapple::test {
namespace {

// A thread that makes one call.
class Caller {
public:
    // It starts with `state` and `type`. If `doomed`, its cancellation is pending from the start.
    Caller(int state, int type, bool doomed, const std::function<DAT_RETURN()>& call)
        : body_([=, this] {
              pthread_setcancelstate(state, nullptr);
              if (doomed) pthread_cancel(pthread_self());
              pthread_setcanceltype(type, nullptr);
              id_ = gettid();
              status = call();
              pthread_setcancelstate(state, &state_after);
              pthread_setcanceltype(type, &type_after);
          }) {
        const auto run = [](void* self) -> void* {
            static_cast<Caller*>(self)->body_();
            return nullptr;
        };
        REQUIRE(pthread_create(&thread_, nullptr, run, this) == 0);
    }

    void cancel_once_asleep() {
        while (id_ == 0 || !is_asleep()) usleep(1000);
        pthread_cancel(thread_);
    }
    bool ends_cancelled() const {
        void* result = nullptr;
        pthread_join(thread_, &result);
        return result == PTHREAD_CANCELED;
    }

    DAT_RETURN status = DAT_ABORT;
    int state_after = -1;
    int type_after = -1;

private:
    bool is_asleep() const {
        std::string line;
        std::getline(std::ifstream("/proc/self/task/" + std::to_string(id_) + "/stat"), line);
        return line.find(") S ") != std::string::npos;
    }

    std::function<void()> body_;
    pthread_t thread_{};
    std::atomic<pid_t> id_ = 0;
};

struct Waits : Node {
    Waits() {
        ok(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
        queue = evd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG | DAT_EVD_CR_FLAG, cno);
    }

    std::vector<std::function<DAT_RETURN()>> calls() {
        return {[this] { return dat_evd_wait(queue, DAT_TIMEOUT_INFINITE, 1, &event, &more); },
                [this] { return dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &woken_by); }};
    }
    void post() const {
        const DAT_EVENT software{.event_number = DAT_SOFTWARE_EVENT};
        ok(dat_evd_post_se(queue, &software));
    }

    DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE queue = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE woken_by = DAT_HANDLE_NULL;
    DAT_EVENT event{};
    DAT_COUNT more = 0;
};

TEST_CASE_FIXTURE(Waits, "a cancelled waiter leaves its EVD and CNO to be used and freed") {
    const std::pair<int, bool> ways[] = {{PTHREAD_CANCEL_ASYNCHRONOUS, false},
                                         {PTHREAD_CANCEL_DEFERRED, false},
                                         {PTHREAD_CANCEL_DEFERRED, true}};
    for (const auto& call : calls()) {
        for (const auto& [type, doomed] : ways) {
            Caller caller(PTHREAD_CANCEL_ENABLE, type, doomed, call);
            if (!doomed) caller.cancel_once_asleep();
            CHECK(caller.ends_cancelled());

            post();
            ok(dat_cno_wait(cno, kPatience, &woken_by));
            ok(dat_evd_dequeue(queue, &event));
        }
    }
    ok(dat_evd_free(queue));
    ok(dat_cno_free(cno));
}

TEST_CASE_FIXTURE(Waits, "a waiter that has disabled cancellation waits on, and stays so") {
    for (const auto& call : calls()) {
        Caller caller(PTHREAD_CANCEL_DISABLE, PTHREAD_CANCEL_DEFERRED, false, call);
        caller.cancel_once_asleep();
        post();
        CHECK(!caller.ends_cancelled());
        CHECK(caller.status == DAT_SUCCESS);
        CHECK(caller.state_after == PTHREAD_CANCEL_DISABLE);
        CHECK(caller.type_after == PTHREAD_CANCEL_DEFERRED);
    }
}

TEST_CASE_FIXTURE(Waits, "a wait that has slept leaves cancellation enabled") {
    Caller caller(PTHREAD_CANCEL_ENABLE, PTHREAD_CANCEL_ASYNCHRONOUS, false,
                  [this] { return dat_evd_wait(queue, 5000, 1, &event, &more); });
    CHECK(!caller.ends_cancelled());
    CHECK(caller.status == failure(DAT_TIMEOUT_EXPIRED));
    CHECK(caller.state_after == PTHREAD_CANCEL_ENABLE);
    CHECK(caller.type_after == PTHREAD_CANCEL_ASYNCHRONOUS);
}

}  // namespace
}  // namespace dapple::test
