// What a connection keeps once it is idle.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <list>
#include <string>
#include <vector>

#include "test/user_limits/user.h"

namespace dapple::test {
namespace {

constexpr std::size_t kConnections = 50;
constexpr std::size_t kMostForAnEnd = 64 * kKiB;

std::size_t value_in(const std::filesystem::path& path, const std::string& name) {
    std::ifstream file(path);
    std::string word;
    while (file >> word && word != name) continue;
    std::size_t value = 0;
    REQUIRE((file >> value).good());
    return value;
}

// A page that both ends map counts once.
std::size_t memory_used() { return value_in("/proc/self/smaps_rollup", "Pss:") * kKiB; }

std::size_t wake_ups_of_other_threads() {
    std::size_t count = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        if (task.path().filename() == std::to_string(getpid())) continue;
        count += value_in(task.path() / "status", "voluntary_ctxt_switches:");
    }
    return count;
}

// What is left of each timerfd that is set, however far off that is.
std::string pending_alarms() {
    std::string times;
    for (const auto& descriptor : std::filesystem::directory_iterator("/proc/self/fdinfo")) {
        std::ifstream file(descriptor.path());
        for (std::string line; std::getline(file, line);) {
            if (line.starts_with("it_value:") && !line.ends_with("(0, 0)")) times += line + ' ';
        }
    }
    return times;
}

void spin_for_success(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    const std::uint64_t deadline = now_us() + kPatience;
    while (dat_evd_dequeue(evd, &event) != DAT_SUCCESS && now_us() < deadline) continue;
    REQUIRE(event.evd_handle == evd);
    REQUIRE(event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS);
}

// Connections that are all used in one way, and then left.
class Crowd : public Nodes {
public:
    static constexpr std::size_t kLongest = kMiB;

    struct Connection {
        Endpoint client;
        Endpoint server;
        DAT_IB_ADDR_HANDLE way;  // for the client's datagrams
    };

    void check(const std::function<void(Connection&)>& open,
               const std::function<void(Connection&)>& use) {
        Connection first{};  // for whatever an IA sets up once
        open(first);
        use(first);
        const std::size_t before = memory_used();
        std::vector<Connection> connections(kConnections);
        for (Connection& connection : connections) {
            open(connection);
            use(connection);
        }
        pause_for(2 * kSecond);
        REQUIRE(memory_used() <= before + 2 * kConnections * kMostForAnEnd);

        const std::size_t wake_ups = wake_ups_of_other_threads();
        pause_for(kSecond);
        REQUIRE(wake_ups_of_other_threads() == wake_ups);
        const std::string alarms = pending_alarms();
        REQUIRE_MESSAGE(alarms.empty(), alarms);
        for (Connection& connection : connections) use(connection);
    }

    void connect(Connection& connection) const {
        connection = {near.endpoint(), far.endpoint()};
        join(connection.client, connection.server);
    }

    // Each way, until a whole ring's worth has gone.
    void exchange(const Connection& connection, std::size_t size, bool spins) const {
        const auto await = [spins](DAT_EVD_HANDLE evd) {
            spins ? spin_for_success(evd) : static_cast<void>(expect_success(evd, 0));
        };
        const auto cross = [&](const Endpoint& sender, const Region& source,
                               const Endpoint& receiver, const Region& sink) {
            sink.part(0, size).clear();
            ok(receiver.receive(sink.part(0, size)));
            ok(sender.send(source.part(0, size)));
            await(receiver.receives);
            await(sender.requests);
            REQUIRE(sink.part(0, size).holds(1));
        };
        for (std::size_t sent = 0; sent < 300 * kKiB; sent += std::max(size, kKiB)) {
            cross(connection.client, near_source, connection.server, far_sink);
            cross(connection.server, far_source, connection.client, near_sink);
        }
    }

    const Region near_source = near.region_with(1, kLongest);
    const Region far_source = far.region_with(1, kLongest);
    const Region near_sink = near.region(kLongest);
    const Region far_sink = far.region(kLongest);
};

void check_messages(std::size_t size, bool spins) {
    INFO(size, " bytes");
    Crowd crowd;
    crowd.check([&](auto& connection) { crowd.connect(connection); },
                [&](auto& connection) { crowd.exchange(connection, size, spins); });
}

void check_reads() {
    Crowd crowd;
    crowd.check([&](auto& connection) { crowd.connect(connection); },
                [&](auto& connection) {
                    crowd.near_sink.clear();
                    ok(connection.client.read(crowd.near_sink, crowd.far_source.remote()));
                    expect_success(connection.client.requests, 0);
                    REQUIRE(crowd.near_sink.holds(1));
                });
}

void check_datagrams() {
    constexpr std::size_t kSize = 4 * kKiB;
    constexpr std::size_t kHeader = 40;
    Crowd crowd;
    const Listener listener = crowd.far.listen();
    const Endpoint client = datagram_endpoint(crowd.near);
    const Endpoint server = datagram_endpoint(crowd.far);
    const auto open = [&](Crowd::Connection& connection) {
        ok(client.connect(listener));
        accept_datagrams(listener, server);
        connection.way = expect_way(client);
    };
    crowd.check(open, [&](Crowd::Connection& connection) {
        for (int i = 0; i < 80; ++i) {
            ok(server.receive(crowd.far_sink));
            ok(send_datagram(client, crowd.near_source.part(0, kSize), connection.way));
            expect_success(client.requests, 0);
            expect_success(server.receives, 0);
            REQUIRE(crowd.far_sink.part(kHeader, kSize).holds(1));
        }
    });
}

TEST_CASE("idle: each end keeps at most 64 KiB after 2 s, is never woken, and still works") {
    const auto on_rings = [](const std::function<void()>& body) {
        return [body] {
            const Setting setting("DAPPLE_SHM_DIRECT_COPY", "0");
            body();
        };
    };
    std::vector<std::function<void()>> uses = {
        [] { check_messages(8, false); },
        [] { check_messages(kKiB, true); },
        [] { check_messages(4 * kKiB, false); },
        [] { check_messages(64 * kKiB, false); },
        [] { check_messages(kMiB, true); },
        on_rings([] { check_messages(kMiB, false); }),
        on_rings(check_reads),
    };
    if (device().datagrams) uses.emplace_back(check_datagrams);

    // Side by side, since each is mostly asleep.
    as_ordinary_user({}, [&] {
        std::list<Child> children;
        for (const auto& use : uses) children.emplace_back([&use](const Channel&) { use(); });
        for (Child& child : children) REQUIRE(child.succeeded());
    });
}

TEST_CASE("idle: messages that wait for a stopped receiver are kept, and their pages go later") {
    if (lacks_shared_memory()) return;
    constexpr std::size_t kSize = 5000;
    constexpr std::size_t kTaken = 45;
    constexpr std::size_t kWaiting = 20;  // past the ring's end
    const auto ring_memory = [] { return value_in("/proc/self/status", "RssShmem:") * kKiB; };
    as_ordinary_user({}, [&] {
        Child receiver([](const Channel& parent) {
            Node node;
            DAT_EP_ATTR deep = endpoint_attributes();
            deep.max_recv_dtos = kTaken + kWaiting;
            const Endpoint ep = node.endpoint(deep);
            const Region sink = node.region((kTaken + kWaiting) * kSize);
            for (std::size_t at = 0; at < sink.size; at += kSize)
                ok(ep.receive(sink.part(at, kSize)));
            ok(ep.connect(parent.hear<Listener>()));
            for (std::size_t i = 0; i < kTaken + kWaiting; ++i) {
                expect_success(ep.receives, 0);
                if (i + 1 == kTaken) parent.tell(true);
            }
            REQUIRE(sink.holds(1));
            parent.hear<bool>();
        });
        Node node;
        const Endpoint ep = accept_from(receiver, node);
        const Region source = node.region_with(1, (kTaken + kWaiting) * kSize);
        const std::size_t before = ring_memory();
        for (std::size_t i = 0; i < kTaken + kWaiting; ++i) {
            if (i == kTaken) {
                receiver.hear<bool>();
                receiver.stop();
            }
            ok(ep.send(source.part(i * kSize, kSize)));
            expect_success(ep.requests, 0);
        }
        REQUIRE(eventually([&] { return ring_memory() < before + kWaiting * kSize + 48 * kKiB; }));
        receiver.resume();
        REQUIRE(eventually([&] { return ring_memory() < before + 48 * kKiB; }));
        receiver.tell(true);
        REQUIRE(receiver.succeeded());
    });
}

}  // namespace
}  // namespace dapple::test
