#include "test/mpi/all_to_all.h"

#include <cstring>

namespace dapple::test {
namespace {

constexpr std::array<std::size_t, 4> kSizes = {8, 200, 3 * kKiB, 20 * kKiB};

class Rank {
public:
    explicit Rank(const Channel& launcher) {
        launcher.tell(listener_);
        job_ = launcher.hear<Job>();
    }

    // Each calls those below it, and says who it is in the private data.
    void connect() {
        for (int peer = 0; peer < job_.ranks; ++peer) endpoints_[peer] = node_.endpoint_on(events_);
        for (int peer = 0; peer < job_.rank; ++peer) {
            ok(endpoints_[peer].connect(job_.listeners[peer], sizeof job_.rank, &job_.rank));
        }
        poll_until([&] { return established_ == job_.ranks - 1; });
    }

    void exchange(std::size_t size) {
        const int goal = completed_ + 2 * (job_.ranks - 1);
        const Region in = node_.region(job_.ranks * size);
        const Region out = node_.region(job_.ranks * size);
        for_each_peer([&](int peer) {
            out.part(peer * size, size).fill(pattern(job_.rank, peer));
            ok(endpoints_[peer].receive(in.part(peer * size, size)));
            ok(endpoints_[peer].send(out.part(peer * size, size)));
        });
        poll_until([&] { return completed_ == goal; });
        for_each_peer(
            [&](int peer) { REQUIRE(in.part(peer * size, size).holds(pattern(peer, job_.rank))); });
    }

    void expect_no_overflow() const {
        DAT_EVENT event{};
        CHECK(dat_evd_dequeue(node_.async, &event) == DAT_QUEUE_EMPTY);
    }

private:
    static unsigned pattern(int from, int to) { return from * Job::kMostRanks + to; }

    void for_each_peer(const std::function<void(int)>& action) const {
        for (int step = 1; step < job_.ranks; ++step) action((job_.rank + step) % job_.ranks);
    }

    void poll_until(const std::function<bool()>& done) {
        DAT_EVENT event{};
        for (const std::uint64_t end = now_us() + kPatience; !done();) {
            if (dat_evd_dequeue(listener_.evd, &event) == DAT_SUCCESS) {
                accept(event.event_data.cr_arrival_event_data.cr_handle);
            } else if (dat_evd_dequeue(events_, &event) == DAT_SUCCESS) {
                count(event);
            } else {
                REQUIRE(now_us() < end);
            }
        }
    }

    void accept(DAT_CR_HANDLE request) const {
        int caller = 0;
        std::memcpy(&caller, query_cr(request).private_data, sizeof caller);
        REQUIRE((caller > job_.rank && caller < job_.ranks));
        ok(dat_cr_accept(request, endpoints_[caller].handle, 0, nullptr));
    }

    void count(const DAT_EVENT& event) {
        if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
            ++established_;
            return;
        }
        REQUIRE(event.event_number == DAT_DTO_COMPLETION_EVENT);
        REQUIRE(event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS);
        ++completed_;
    }

    Node node_;
    const Listener listener_ = node_.listen(DAT_PSP_CONSUMER_FLAG, 1);
    const DAT_EVD_HANDLE events_ = node_.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    Job job_{};
    std::array<Endpoint, Job::kMostRanks> endpoints_{};
    int established_ = 0;
    int completed_ = 0;
};

}  // namespace

void take_part_in_all_to_all(const Channel& launcher) {
    Rank rank(launcher);
    rank.connect();
    for (const std::size_t size : kSizes) rank.exchange(size);
    rank.expect_no_overflow();
    launcher.tell(true);
    launcher.hear<bool>();
}

}  // namespace dapple::test
