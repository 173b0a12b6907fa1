#include "test/api/threads/neighbours.h"

#include <utility>

namespace dapple::test {

Connection::Connection(Nodes& nodes)
    : client(nodes.near.endpoint()),
      server(nodes.far.endpoint()),
      source(nodes.near.region_with(1, kBytes)),
      copy(nodes.near.region(kBytes)),
      sink(nodes.far.region(kBytes)) {
    nodes.join(client, server);
}

void Connection::expect_traffic(Where where) const {
    CALLED_FROM(where);
    for (const std::size_t size : {std::size_t{100}, kBytes}) {
        const Region there = sink.part(0, size);
        const Region back = copy.part(0, size);
        there.clear();
        ok(server.receive(there, 1));
        ok(client.send(source.part(0, size), 2));
        expect_success(server.receives, 1);
        expect_success(client.requests, 2);
        CHECK(there.holds(1));

        there.clear();
        back.clear();
        ok(client.write(source.part(0, size), there.remote(), 3));
        ok(client.read(back, there.remote(), 4));
        expect_success(client.requests, 3);
        expect_success(client.requests, 4);
        CHECK(back.holds(1));
    }
}

void Connection::expect_time_outs(Where where) const {
    for (DAT_EVD_HANDLE evd :
         {client.receives, client.requests, server.receives, server.requests}) {
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        fails(dat_evd_wait(evd, kSecond / 1000, 1, &event, &more), DAT_TIMEOUT_EXPIRED, where);
    }
}

// Relaxed, so as to give TSan no ordering that the library lacks.
Repeater::Repeater(std::function<DAT_RETURN()> step)
    : task_([this, step = std::move(step)] {
          DAT_RETURN status = DAT_SUCCESS;
          while (status == DAT_SUCCESS && !stopping_.load(std::memory_order_relaxed)) {
              status = step();
              steps_.fetch_add(1, std::memory_order_relaxed);
          }
          return status;
      }) {}

void Repeater::await_steps(unsigned count, Where where) const {
    const auto steps = [this] { return steps_.load(std::memory_order_relaxed); };
    const std::uint64_t goal = steps() + count;
    CALLED_FROM(where);
    REQUIRE(eventually([&] { return steps() >= goal || task_.finished(); }));
    if (task_.finished()) ok(task_.result());
}

void Repeater::stop(Where where) {
    stopping_ = true;
    ok(task_.result(where), where);
}

DAT_RETURN poll_empty(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    return dat_evd_dequeue(evd, &event) == DAT_QUEUE_EMPTY ? DAT_RETURN{DAT_SUCCESS} : kWrongResult;
}

}  // namespace dapple::test
