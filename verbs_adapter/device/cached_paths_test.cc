// Queries to an SA that answers only when the test lets it.
#include "verbs_adapter/device/cached_paths.h"

#include <doctest/doctest.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <future>
#include <string>

#include "topology/sample_fabrics.h"

namespace dapple::verbs {
namespace {

using namespace std::chrono_literals;
using topology::Mad;

constexpr topology::Guid kHere = 0xa1;
constexpr topology::Guid kCached = 0xa2;
constexpr topology::Guid kUncached = 0xa3;
constexpr std::uint8_t kOwnLid = 1;
constexpr std::uint8_t kUncachedLid = 7;
constexpr auto kPatience = 20s;
constexpr ibv_port_attr kPort{
    .active_mtu = IBV_MTU_4096, .lid = kOwnLid, .link_layer = IBV_LINK_LAYER_INFINIBAND};

PathEnds ends_to(topology::Guid peer) {
    const auto gid = [](topology::Guid guid) {
        return ibv_gid{.global = {htobe64(topology::Gid::kLinkLocal), htobe64(guid)}};
    };
    return {gid(kHere), gid(peer)};
}

bool comes(std::promise<void>& event) {
    return event.get_future().wait_for(kPatience) == std::future_status::ready;
}

class HeldSa final : public topology::SaChannel {
public:
    HeldSa(std::promise<void>& asked, std::promise<void>& released)
        : asked_(asked), released_(released) {}

    void send(const Mad& request, Deadline /*deadline*/) override {
        constexpr std::size_t kMethod = 3;
        constexpr std::size_t kRecord = 56;
        reply_ = request;
        reply_[kMethod] = 0x81;
        reply_[kRecord + 41] = kUncachedLid;
        reply_[kRecord + 43] = kOwnLid;
        reply_[kRecord + 54] = 0x80 | IBV_MTU_2048;
        asked_.set_value();
    }

    std::optional<Mad> receive(Deadline /*deadline*/) override {
        return comes(released_) ? std::optional(reply_) : std::nullopt;
    }

private:
    std::promise<void>& asked_;
    std::promise<void>& released_;
    Mad reply_{};
};

struct Rig {
    Rig() { reactor.start(); }

    static std::string new_cache() {
        const char* folder = std::getenv("TEST_TMPDIR");
        const std::string file = std::string(folder != nullptr ? folder : "/tmp") + "/paths.cache";
        topology::write_pair_cache(file, {kHere, kOwnLid}, {kCached, 2}, 1024);
        return file;
    }

    std::unique_ptr<CachedPaths::SaQuery> ask(topology::Guid peer, std::function<void()> on_done) {
        const std::lock_guard lock(reactor.mutex());
        return paths.ask_sa(ends_to(peer), kPort, std::move(on_done));
    }

    // Whether a handler gets to run, under the control lock.
    bool service_thread_works() {
        std::promise<void> ran;
        DeferredWork work(reactor, [&] { ran.set_value(); });
        work.raise();
        const bool works = comes(ran);
        const std::lock_guard lock(reactor.mutex());  // the handler has returned
        return works;
    }

    std::promise<void> asked;
    std::promise<void> released;
    topology::PathFinder finder{new_cache(), {kPatience, 1, 1h}, [this](topology::Guid) {
                                    return std::make_unique<HeldSa>(asked, released);
                                }};
    Reactor reactor;
    CachedPaths paths{&finder, reactor, false};
};

TEST_CASE_FIXTURE(Rig, "rdma_cm gets a path from a text only if nothing has to be guessed") {
    CHECK(paths.find_whole(ends_to(kCached), kPort, {}).value().mtu_code == IBV_MTU_1024);
    CHECK(paths.find_whole(ends_to(kCached), kPort, IBV_MTU_512).value().mtu_code == IBV_MTU_512);

    const std::string file = new_cache();
    std::ofstream(file) << "CA 0 1 0xa1 4x EDR - SW 9 1 0x90 ( 'here' - 'hub' )\n"
                           "CA 2 1 0xa2 4x EDR - SW 9 2 0x90 ( 'cached' - 'hub' )\n"
                           "CA 0 1 0xa3 4x EDR - SW 9 3 0x90 ( 'no LID' - 'hub' )\n"
                           "SW 9 1 0x90 4x EDR - CA 0 1 0xa1 ( 'hub' - 'here' )\n"
                           "SW 9 2 0x90 4x EDR - CA 2 1 0xa2 ( 'hub' - 'cached' )\n"
                           "SW 9 3 0x90 4x EDR - CA 0 1 0xa3 ( 'hub' - 'no LID' )\n";
    topology::PathFinder text(file);
    CachedPaths from_text(&text, reactor, false);
    ibv_port_attr port = kPort;
    port.active_mtu = IBV_MTU_2048;
    port.subnet_timeout = 18;
    CHECK_FALSE(from_text.find_whole(ends_to(kCached), port, {}));
    CHECK_FALSE(from_text.find_whole(ends_to(kUncached), port, IBV_MTU_4096));
    const auto path = from_text.find_whole(ends_to(kCached), port, IBV_MTU_4096).value();
    CHECK(path.slid == kOwnLid);
    CHECK(path.mtu_code == IBV_MTU_2048);
    CHECK(path.packet_lifetime == 18);
}

TEST_CASE_FIXTURE(Rig, "a query holds neither the control lock nor the service thread") {
    CHECK(ask(kCached, [] {}) == nullptr);

    std::promise<void> done;
    std::optional<topology::Path> path;
    auto query = ask(kUncached, [&] {
        CHECK(reactor.is_service_thread());
        path = paths.find(ends_to(kUncached), kPort, kUncachedLid, true);
        done.set_value();
    });
    REQUIRE(query != nullptr);
    REQUIRE(comes(asked));
    CHECK(service_thread_works());
    {
        const std::lock_guard lock(reactor.mutex());
        CHECK(paths.find(ends_to(kCached), kPort, 2).has_value());
        CHECK_FALSE(paths.find(ends_to(kUncached), kPort, kUncachedLid).has_value());
    }

    released.set_value();
    REQUIRE(comes(done));
    CHECK(ask(kUncached, [] {}) == nullptr);
    CHECK(path.value().mtu_code == IBV_MTU_2048);
}

TEST_CASE_FIXTURE(Rig, "a query that is withdrawn calls nobody, and the next has its answer") {
    bool was_called = false;
    auto withdrawn = ask(kUncached, [&] { was_called = true; });
    REQUIRE(comes(asked));
    std::promise<void> done;
    std::unique_ptr<CachedPaths::SaQuery> next;
    next = ask(kUncached, [&] {
        next.reset();
        done.set_value();
    });
    {
        const std::lock_guard lock(reactor.mutex());
        withdrawn.reset();
    }

    released.set_value();
    REQUIRE(comes(done));
    CHECK(service_thread_works());
    CHECK_FALSE(was_called);
    CHECK(finder.counters().sa_queries == 1);
}

}  // namespace
}  // namespace dapple::verbs
