// An EP that uses two threads' EVDs, or their SRQ, joins their progress domains. Making and freeing
// one loses and reorders nothing, and leaves nobody asleep.

#include "test/api/threads/neighbours.h"

namespace dapple::test {
namespace {

constexpr std::uint64_t kTieCookie = ~std::uint64_t{0};

// A thread that sends numbered messages over a connection of its own, and takes both ends' events.
class Stream {
public:
    Stream(Nodes& nodes, bool sleeps)
        : connection(nodes), sleeps_(sleeps), thread([this] { return burst(); }) {}

    const Connection connection;
    std::atomic<int> tie_completions = 0;  // that have come to its EVDs

private:
    static constexpr std::uint64_t kBurst = 16;
    static constexpr std::size_t kSlotBytes = Connection::kBytes / kBurst;

    static Region slot(const Region& memory, std::uint64_t message) {
        return memory.part(message % kBurst * kSlotBytes, message % 5 == 0 ? kSlotBytes : 8);
    }

    DAT_RETURN burst() {
        const std::uint64_t first = next_;
        for (; next_ < first + kBurst; ++next_) {
            const Region source = slot(connection.source, next_);
            source.set_word(next_);
            DAT_RETURN status = connection.server.receive(slot(connection.sink, next_), next_);
            if (status == DAT_SUCCESS) status = connection.client.send(source, next_);
            if (status != DAT_SUCCESS) return status;
        }
        for (std::uint64_t message = first; message < next_; ++message) {
            for (DAT_EVD_HANDLE evd : {connection.server.receives, connection.client.requests}) {
                if (const DAT_RETURN status = take(evd, message)) return status;
            }
            if (slot(connection.sink, message).word() != message) return kWrongResult;
        }
        return DAT_SUCCESS;
    }

    DAT_RETURN take(DAT_EVD_HANDLE evd, std::uint64_t message) {
        for (const std::uint64_t end = now_us() + kPatience;;) {
            DAT_EVENT event{};
            DAT_COUNT more = 0;
            const DAT_RETURN status = sleeps_ ? dat_evd_wait(evd, kPatience, 1, &event, &more)
                                              : dat_evd_dequeue(evd, &event);
            if (status == DAT_QUEUE_EMPTY && now_us() < end) continue;
            if (status != DAT_SUCCESS) return status;
            const Completion& done = event.event_data.dto_completion_event_data;
            if (done.status != DAT_DTO_SUCCESS) return kWrongResult;
            if (done.user_cookie.as_64 == message) return DAT_SUCCESS;
            if (done.user_cookie.as_64 != kTieCookie) return kWrongResult;
            ++tie_completions;
        }
    }

    bool sleeps_;
    std::uint64_t next_ = 1;

public:
    Repeater thread;  // last, since it starts at once
};

Endpoint tie(const Node& node, DAT_EVD_HANDLE receives, DAT_EVD_HANDLE requests,
             DAT_SRQ_HANDLE srq = DAT_HANDLE_NULL) {
    Endpoint ep{DAT_HANDLE_NULL, receives, requests, node.evd(DAT_EVD_CONNECTION_FLAG, 16)};
    const DAT_EP_ATTR attributes = endpoint_attributes();
    ok(srq == DAT_HANDLE_NULL
           ? dat_ep_create(node.ia, node.pz, receives, requests, ep.connections, &attributes,
                           &ep.handle)
           : dat_ep_create_with_srq(node.ia, node.pz, receives, requests, ep.connections, srq,
                                    &attributes, &ep.handle));
    return ep;
}

// Each round has new streams, so that its first tie finds their domains apart.
void with_two_streams(const std::function<void(Nodes&, Stream&, Stream&)>& body) {
    for (int round = 0; round < rounds(8); ++round) {
        CAPTURE(round);
        const Setting spin("DAPPLE_SPIN_US", round % 8 < 4 ? "0" : "100");
        Nodes nodes;
        Stream one(nodes, round % 2 == 0);
        Stream other(nodes, round % 4 < 2);
        one.thread.await_steps(2);
        other.thread.await_steps(2);
        body(nodes, one, other);
        for (Stream* stream : {&one, &other}) stream->thread.await_steps(2);
        for (Stream* stream : {&one, &other}) {
            stream->thread.stop();
            ok(poll_empty(stream->connection.server.receives));
            ok(poll_empty(stream->connection.client.requests));
        }
    }
}

TEST_CASE("joining: an EP that ties two streams' EVDs carries a message, and is freed") {
    with_two_streams([](Nodes& nodes, Stream& one, Stream& other) {
        const Region source = nodes.near.region_with(3, 100);
        const Region sink = nodes.far.region(100);
        for (int ties = 1; ties <= 2; ++ties) {
            const Endpoint client =
                tie(nodes.near, other.connection.client.requests, one.connection.client.requests);
            const Endpoint server =
                tie(nodes.far, other.connection.server.receives, one.connection.server.receives);
            nodes.join(client, server);
            sink.clear();
            ok(server.receive(sink, kTieCookie));
            ok(client.send(source, kTieCookie));
            REQUIRE(eventually(
                [&] { return one.tie_completions == ties && other.tie_completions == ties; }));
            CHECK(sink.holds(3));
            ok(dat_ep_free(client.handle));
            ok(dat_ep_free(server.handle));
        }
    });
}

TEST_CASE("joining: ties come and go in quick succession, through EVDs and through an SRQ") {
    with_two_streams([](Nodes& nodes, Stream& one, Stream& other) {
        const DAT_EVD_HANDLE first = one.connection.server.receives;
        const DAT_EVD_HANDLE second = other.connection.server.receives;
        for (int ties = 0; ties < rounds(10); ++ties) {
            if (device().shared_queues) {
                const DAT_SRQ_HANDLE srq = nodes.far.srq(8);
                const Endpoint eps[] = {tie(nodes.far, first, first, srq),
                                        tie(nodes.far, second, second, srq)};
                for (const Endpoint& ep : eps) ok(dat_ep_free(ep.handle));
                ok(dat_srq_free(srq));
            }
            ok(dat_ep_free(
                tie(nodes.near, one.connection.client.requests, other.connection.client.requests)
                    .handle));
        }
    });
}

TEST_CASE_FIXTURE(Nodes, "joining: threads that sleep through it are woken by their messages") {
    for (const bool parts_again : {false, true}) {
        CAPTURE(parts_again);
        const Connection connections[] = {Connection(*this), Connection(*this)};
        const Waiter waiters[] = {Waiter(connections[0].server.receives),
                                  Waiter(connections[1].server.receives)};
        const Endpoint ep =
            tie(far, connections[0].server.receives, connections[1].server.receives);
        if (parts_again) ok(dat_ep_free(ep.handle));
        for (int i = 0; i < 2; ++i) {
            CHECK_FALSE(waiters[i].task.finished());
            ok(connections[i].server.receive(connections[i].sink, i));
            ok(connections[i].client.send(connections[i].source));
            ok(waiters[i].task.result());
            CHECK(waiters[i].event.event_data.dto_completion_event_data.user_cookie.as_64 == i);
        }
    }
}

}  // namespace
}  // namespace dapple::test
