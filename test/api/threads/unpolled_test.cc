// One-sided means one-sided: work on a connection whose EVDs nobody polls is done, whatever the
// IA's threads poll instead.

#include "test/api/threads/neighbours.h"

namespace dapple::test {
namespace {

struct Unpolled : Nodes {
    // Neither end's EVDs are touched until all the bytes are in place. `meanwhile` is called flat
    // out until then.
    void expect_progress(const std::function<void()>& meanwhile) {
        for (const std::size_t size : {std::size_t{8}, Connection::kBytes}) {
            // Polls just before may have told the library to leave the work to this thread.
            for (const int earlier_polls : {0, rounds(1000)}) {
                INFO(size, " bytes, after ", earlier_polls, " polls");
                expect_progress(size, earlier_polls, meanwhile);
            }
        }
    }

    void expect_progress(std::size_t size, int earlier_polls,
                         const std::function<void()>& meanwhile) const {
        const Region source = quiet.source.part(0, size);
        const Region written = quiet.sink.part(0, size);
        const Region read = quiet.copy.part(0, size);
        const Region received = inbox.part(0, size);
        for (const Region& region : {written, read, received}) region.clear();
        ok(quiet.server.receive(received, 1));
        for (int polls = 0; polls < earlier_polls; ++polls) {
            ok(poll_empty(quiet.server.receives));
            ok(poll_empty(quiet.client.requests));
        }

        ok(quiet.client.write(source, written.remote(), 2));
        ok(quiet.client.read(read, written.remote(), 3));
        ok(quiet.client.send(source, 4));
        const std::uint64_t end = now_us() + kPatience;
        for (const Region& region : {written, read, received}) {
            while (!region.holds(1) && now_us() < end) meanwhile();
            REQUIRE(region.holds(1));
        }
        expect_success(quiet.server.receives, 1);
        for (const int id : {2, 3, 4}) expect_success(quiet.client.requests, id);
    }

    DAT_RETURN poll_busy() const {
        const DAT_RETURN status = poll_empty(busy.client.receives);
        return status != DAT_SUCCESS ? status : poll_empty(busy.server.receives);
    }

    Connection quiet{*this};
    Connection busy{*this};
    Region inbox = far.region(Connection::kBytes);
};

void rest() { pause_for(kMoment / 100); }

TEST_CASE("unpolled: while another thread polls its own EVDs flat out") {
    on_each_data_path([] {
        Unpolled test;
        Repeater poller([&] { return test.poll_busy(); });
        poller.await_steps(rounds(1000));
        test.expect_progress(rest);
        poller.stop();
    });
}

TEST_CASE("unpolled: while another thread keeps its own connection busy") {
    on_each_data_path([] {
        Unpolled test;
        const Connection& busy = test.busy;
        Repeater talker([&] {
            DAT_RETURN status = busy.server.receive(busy.sink);
            if (status == DAT_SUCCESS) status = busy.client.send(busy.source.part(0, 8));
            for (DAT_EVD_HANDLE evd : {busy.server.receives, busy.client.requests}) {
                DAT_EVENT event{};
                DAT_COUNT more = 0;
                if (status == DAT_SUCCESS) status = dat_evd_wait(evd, kPatience, 1, &event, &more);
            }
            return status;
        });
        talker.await_steps(rounds(100));
        test.expect_progress(rest);
        talker.stop();
    });
}

TEST_CASE("unpolled: while another thread posts flat out, and never polls") {
    on_each_data_path([] {
        for (const std::size_t size : {std::size_t{8}, Connection::kBytes}) {
            INFO("its writes are of ", size, " bytes");
            Unpolled test;
            const Connection& busy = test.busy;
            Repeater writer([&] {
                const DAT_RETURN status = busy.client.write(
                    busy.source.part(0, size), busy.sink.remote(), 0, DAT_COMPLETION_SUPPRESS_FLAG);
                const bool is_full = DAT_GET_TYPE(status) == DAT_INSUFFICIENT_RESOURCES;
                return is_full ? DAT_RETURN{DAT_SUCCESS} : status;
            });
            writer.await_steps(rounds(100));
            test.expect_progress(rest);
            writer.stop();
        }
    });
}

TEST_CASE("unpolled: while other threads sleep on their own EVDs") {
    on_each_data_path([] {
        Unpolled test;
        const Waiter near(test.busy.client.requests);
        const Waiter far(test.busy.server.receives);
        test.expect_progress(rest);
        ok(test.busy.server.receive(test.busy.sink));
        ok(test.busy.client.send(test.busy.source.part(0, 8)));
        ok(near.task.result());
        ok(far.task.result());
    });
}

TEST_CASE("unpolled: while the only thread polls an unrelated EVD") {
    on_each_data_path([] {
        Unpolled test;
        test.expect_progress([&] { ok(test.poll_busy()); });
        for (const int flags : {DAT_EVD_DTO_FLAG, DAT_EVD_SOFTWARE_FLAG}) {
            INFO("an EVD with no endpoint, and flags ", flags);
            const DAT_EVD_HANDLE evds[] = {test.near.evd(flags), test.far.evd(flags)};
            test.expect_progress([&] {
                for (DAT_EVD_HANDLE evd : evds) ok(poll_empty(evd));
            });
        }
    });
}

}  // namespace
}  // namespace dapple::test
