// The limit on open files, which also caps the descriptors that all of a user's processes have sent
// and nobody has yet received.

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <vector>

#include "base/fd.h"
#include "test/user_limits/user.h"

namespace dapple::test {
namespace {

constexpr Limit kUsualFiles{RLIMIT_NOFILE, 1024};
constexpr int kCalls = 500;

// Keeps as many descriptors in flight as the kernel allows, or `most`.
class Hoard {
public:
    explicit Hoard(std::size_t most = SIZE_MAX) {
        while (size_ < most && add_one()) ++size_;
    }

    std::size_t size() const { return size_; }

private:
    static constexpr std::size_t kPerSocket = 100;  // more would fill its buffer

    bool add_one() {
        if (size_ % kPerSocket == 0) {
            int ends[2];
            REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
            for (const int end : ends) sockets_.emplace_back(end);
        }
        char byte = 0;
        iovec body{&byte, 1};
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
        const msghdr message{nullptr, 0, &body, 1, control, sizeof control};
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        const int file = STDERR_FILENO;
        std::memcpy(CMSG_DATA(header), &file, sizeof file);
        if (sendmsg(sockets_.back().get(), &message, 0) == 1) return true;
        REQUIRE(errno == ETOOMANYREFS);
        return false;
    }

    std::vector<Fd> sockets_;
    std::size_t size_ = 0;
};

// What a hoard comes to when nothing else of this user's is in flight.
std::size_t room_in_flight() { return Hoard().size(); }

void start_calls(const Node& node, const Listener& listener, int count, DAT_EVD_HANDLE events) {
    while (count-- > 0) ok(node.endpoint_on(events).connect(listener));
}

void accept_calls(const Node& node, const Listener& listener, int count) {
    const DAT_EVD_HANDLE events = node.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    while (count-- > 0) {
        ok(dat_cr_accept(listener.next_request(), node.endpoint_on(events).handle, 0, nullptr));
    }
}

// A child that listens, and answers that many calls when it is told to.
void serve(const Channel& parent) {
    const Node node;
    const Listener listener = node.listen();
    parent.tell(listener);
    accept_calls(node, listener, parent.hear<int>());
    parent.tell(true);
    parent.hear<bool>();
}

TEST_CASE("ulimit -n: 256 ranks connect all to all under 1,024") {
    as_ordinary_user({kUsualFiles}, [] { run_all_to_all(256); });
}

TEST_CASE("in flight: a stopped listener is sent nothing, and answers when it goes on") {
    as_ordinary_user({kUsualFiles}, [] {
        const std::size_t room = room_in_flight();
        Child server(serve);
        const auto listener = server.hear<Listener>();
        server.stop();
        const Node node;
        const DAT_EVD_HANDLE events = node.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
        start_calls(node, listener, kCalls, events);
        expect_no_event(events);
        REQUIRE(room_in_flight() == room);

        server.resume();
        server.tell(kCalls);
        for (int i = 0; i < kCalls; ++i) expect_event(events, DAT_CONNECTION_EVENT_ESTABLISHED);
    });
}

TEST_CASE("in flight: a caller that stops in a burst holds a few, and holds up no other caller") {
    if (lacks_shared_memory()) return;
    as_ordinary_user({kUsualFiles}, [] {
        const std::size_t room = room_in_flight();
        Child caller([](const Channel& parent) {
            const Node node;
            start_calls(node, parent.hear<Listener>(), kCalls,
                        node.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG));
            parent.tell(true);
            pause();
        });
        Child server(serve);
        const auto listener = server.hear<Listener>();
        server.stop();
        caller.tell(listener);
        caller.hear<bool>();
        caller.stop();
        server.resume();

        const Node node;
        const Endpoint ep = node.endpoint();
        ok(ep.connect(listener));
        server.tell(1);
        server.hear<bool>();
        ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        REQUIRE(room_in_flight() + 5 >= room);
    });
}

TEST_CASE("in flight: a connection waits out a shortage, whichever side meets it") {
    if (lacks_shared_memory()) return;
    for (const bool at_listener : {false, true}) {
        CAPTURE(at_listener);
        as_ordinary_user({kUsualFiles}, [at_listener] {
            // The count is the user's, but each sender is held to its own limit.
            const Limit lower{RLIMIT_NOFILE, 100};
            Child server([&](const Channel& parent) {
                if (at_listener) impose(lower);
                serve(parent);
            });
            auto hoard = std::make_unique<Hoard>(200);
            if (!at_listener) impose(lower);
            const Node node;
            const Endpoint ep = node.endpoint();
            ok(ep.connect(server.hear<Listener>()));
            server.tell(1);
            DAT_EVENT event{};
            DAT_COUNT more = 0;
            const DAT_RETURN status = dat_evd_wait(ep.connections, 5 * kMoment, 1, &event, &more);
            REQUIRE(DAT_GET_TYPE(status) == DAT_TIMEOUT_EXPIRED);

            hoard.reset();
            ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        });
    }
}

TEST_CASE("in flight: a shortage that lasts is named") {
    if (lacks_shared_memory()) return;
    as_ordinary_user({kUsualFiles}, [] {
        const Nodes nodes;
        const Hoard hoard;
        const Complaints complaints;
        ok(nodes.near.endpoint().connect(nodes.far.listen()));
        REQUIRE(eventually([&] { return complaints.count("descriptors in flight") == 1; }));
    });
}

}  // namespace
}  // namespace dapple::test
