// What registering and freeing do to a program's memory.

#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <thread>

#include "test/faults/system_calls.h"
#include "test/mapped/pages.h"

namespace dapple::test {
namespace {

// A thread of the program's, which keeps adding 1 to a word in each page.
class Counter {
public:
    explicit Counter(Bytes bytes) : bytes_(bytes) {
        bytes.clear();
        thread_ = std::jthread([this](const std::stop_token& stop) {
            for (; !stop.stop_requested(); ++passes_) {
                for (std::size_t at = 0; at < bytes_.size; at += kPage) word(at) = word(at) + 1;
            }
        });
    }

    bool stop_and_check() {
        thread_ = {};
        for (std::size_t at = 0; at < bytes_.size; at += kPage) {
            if (word(at) != passes_) return false;
        }
        return passes_ != 0;
    }

private:
    volatile std::uint64_t& word(std::size_t at) const {
        return *reinterpret_cast<std::uint64_t*>(bytes_.data + at);
    }

    Bytes bytes_;
    std::uint64_t passes_ = 0;
    std::jthread thread_;
};

// Pages return to private memory in one way if the program has other threads, and in another if
// not.
void with_and_without_threads(const std::function<void()>& body) {
    body();
    if (lacks_store_traps()) return;
    INFO("with another thread");
    const Pages elsewhere(1);
    const Counter thread(elsewhere.all());
    body();
}

Bytes map_anew(Bytes place, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int file = -1) {
    REQUIRE(mmap(place.data, place.size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, 0) ==
            place.data);
    return place;
}

TEST_CASE("moving: whole pages move and return, with their contents") {
    if (lacks_mapping()) return;
    with_and_without_threads([] {
        const Node node;
        const Pages memory(6);
        for (int round = 0; round < 3; ++round) {
            const Region region = node.enrol({memory.all().data + 1, 5 * kPage});
            CHECK(sharing_of(memory.all()) == "pSSSSp");
            CHECK(memory.all().holds(1 + round));
            memory.all().fill(2 + round);
            ok(dat_lmr_free(region.lmr));
            CHECK(sharing_of(memory.all()) == "pppppp");
            CHECK(memory.all().holds(2 + round));
        }
        REQUIRE(madvise(memory.all().data, memory.all().size, MADV_DONTNEED) == 0);
        CHECK(memory.all().is_clear());
    });
}

TEST_CASE("moving: a long region is in memory once, and closing its IA brings it back") {
    if (lacks_mapping()) return;
    const Node keeps_the_file;
    const Pages memory(5 * kMiB / kPage + 3);
    Node node;
    node.enrol(memory.all());
    CHECK(sharing_of(memory.all()).find_first_not_of('S') == std::string::npos);
    CHECK(count_vmas(memory.all()) == 1);
    CHECK(bytes_in_region_files() >= 5 * kMiB - 4 * kPage);
    ok(node.close(DAT_CLOSE_ABRUPT_FLAG));
    CHECK(sharing_of(memory.all()).find_first_not_of('p') == std::string::npos);
    CHECK(bytes_in_region_files() == 0);
    CHECK(memory.all().holds(1));
}

TEST_CASE("moving: with no other thread, a mapping is whole again afterwards") {
    if (lacks_mapping()) return;
    const Node node;
    const Pages memory(8);
    // The service thread is waited for only briefly.
    CHECK(eventually([&] {
        ok(dat_lmr_free(node.enrol(memory.pages(2, 3)).lmr));
        return count_vmas(memory.all()) == 1;
    }));
}

TEST_CASE("moving: pages stay shared until their last region goes, in any IA") {
    if (lacks_mapping()) return;
    with_and_without_threads([] {
        const Node one;
        const Node other;
        const Pages memory(8);
        const Region middle = one.enrol(memory.pages(3, 2));
        const Region wider = other.enrol(memory.pages(1, 6));
        const Region word = one.enrol({memory.pages(6, 1).data + 8, 8});
        CHECK(sharing_of(memory.all()) == "pSSSSSSp");
        CHECK(count_vmas(memory.pages(1, 6)) == 1);
        ok(dat_lmr_free(wider.lmr));
        CHECK(sharing_of(memory.all()) == "pppSSpSp");
        ok(dat_lmr_free(middle.lmr));
        CHECK(sharing_of(memory.all()) == "ppppppSp");
        ok(dat_lmr_free(word.lmr));
        CHECK(sharing_of(memory.all()) == "pppppppp");
        CHECK(memory.all().holds(1));
    });
}

TEST_CASE("moving: a page that an earlier region uses in place stays there") {
    if (lacks_mapping()) return;
    const Node node;
    const Pages memory(8);
    node.enrol({memory.pages(2, 1).data + 8, 8});
    node.enrol(memory.all());
    CHECK(sharing_of(memory.all()) == "pppSSSSS");
}

TEST_CASE("moving: stacks, files, shared memory and read-only memory stay as they are") {
    if (lacks_mapping()) return;
    const Node node;
    const auto expect_unmoved = [&](Bytes bytes, int access = kEveryAccess) {
        const std::string before = sharing_of(bytes);
        const Region region = node.enrol(bytes, access);
        CHECK(sharing_of(bytes) == before);
        ok(dat_lmr_free(region.lmr));
        CHECK(sharing_of(bytes) == before);
    };
    std::array<std::uint8_t, 200 * kKiB> on_stack{};
    expect_unmoved({on_stack.data(), on_stack.size()});

    std::atomic<std::uint8_t*> on_other_stack = nullptr;
    std::jthread other([&](const std::stop_token& stop) {
        decltype(on_stack) bytes{};
        on_other_stack = bytes.data();
        while (!stop.stop_requested()) pause_for(kMoment / 10);
    });
    REQUIRE(eventually([&] { return on_other_stack != nullptr; }));
    expect_unmoved({on_other_stack, on_stack.size()});
    other = {};

    const Pages memory(4);
    const int file = memfd_create("file", MFD_CLOEXEC);
    REQUIRE(ftruncate(file, static_cast<off_t>(memory.all().size)) == 0);
    expect_unmoved(map_anew(memory.all(), MAP_PRIVATE, file));
    expect_unmoved(map_anew(memory.all(), MAP_SHARED, file));
    expect_unmoved(map_anew(memory.all(), MAP_SHARED | MAP_ANONYMOUS));
    close(file);
    REQUIRE(mprotect(map_anew(memory.all()).data, memory.all().size, PROT_READ) == 0);
    expect_unmoved(memory.all(), DAT_MEM_PRIV_READ_FLAG);
}

TEST_CASE("moving: freeing leaves alone whatever has taken a region's place") {
    if (lacks_mapping()) return;
    with_and_without_threads([] {
        const Node node;
        const Pages memory(16);
        const Region stale = node.enrol(memory.all());
        REQUIRE(munmap(memory.pages(1, 1).data, kPage) == 0);
        map_anew(memory.pages(2, 1), MAP_SHARED | MAP_ANONYMOUS).fill(2);
        map_anew(memory.pages(4, 12)).fill(3);
        const Region fresh = node.enrol(memory.pages(4, 12));
        ok(dat_lmr_free(stale.lmr));
        CHECK(sharing_of(memory.pages(0, 4)) == "p-op");
        ok(dat_lmr_free(fresh.lmr));
        CHECK(memory.pages(0, 1).holds(1));
        CHECK(memory.pages(2, 1).holds(2));
        CHECK(memory.pages(3, 1).holds(1, 3 * kPage));
        CHECK(memory.pages(4, 12).holds(3));
        CHECK(bytes_in_region_files() == 0);
    });
}

TEST_CASE("moving: a region that mremap has moved or extended keeps its contents") {
    if (lacks_mapping()) return;
    with_and_without_threads([] {
        for (const bool in_place : {false, true}) {
            INFO("in place: ", in_place);
            const Node node;
            const Pages memory(20);
            const Pages elsewhere(16);
            const Region neighbour = node.enrol(memory.pages(16, 4));
            const Region region = node.enrol(memory.pages(in_place ? 0 : 12, 4));
            region.fill(2);
            const Bytes grown = in_place ? memory.pages(0, 16) : elsewhere.all();
            if (in_place) REQUIRE(munmap(memory.pages(4, 12).data, 12 * kPage) == 0);
            REQUIRE(mremap(region.data, region.size, grown.size,
                           in_place ? 0 : MREMAP_MAYMOVE | MREMAP_FIXED, grown.data) == grown.data);
            CHECK(Bytes{grown.data, region.size}.holds(2));
            CHECK(Bytes{grown.data + region.size, grown.size - region.size}.is_clear());
            grown.fill(3);
            CHECK(neighbour.holds(1, 16 * kPage));

            ok(dat_lmr_free(region.lmr));
            CHECK(sharing_of(grown) == std::string(16, 'p'));
            CHECK(grown.holds(3));
        }
    });
}

TEST_CASE("moving: realloc and free may come before dat_lmr_free") {
    if (lacks_mapping()) return;
    with_and_without_threads([] {
        const Node node;
        for (const std::size_t size : {40 * kKiB, 3 * kMiB}) {
            const Bytes first{static_cast<std::uint8_t*>(std::malloc(size)), size};
            first.fill(1);
            const Region region = node.enrol(first);
            const Bytes second{static_cast<std::uint8_t*>(std::realloc(first.data, 3 * size)),
                               size};
            std::vector<std::vector<std::size_t>> tenants;
            tenants.reserve(1000);
            for (std::size_t i = 0; i < 1000; ++i) tenants.emplace_back(10, i);
            ok(dat_lmr_free(region.lmr));
            CHECK(second.holds(1));
            for (std::size_t i = 0; i < tenants.size(); ++i) REQUIRE(tenants[i].back() == i);
            std::free(second.data);
        }
    });
}

TEST_CASE("moving: pages keep the protection that the program gave them") {
    if (lacks_mapping()) return;
    with_and_without_threads([] {
        const Node node;
        const Pages memory(3);
        const Region region = node.enrol(memory.all());
        const Bytes page = memory.pages(1, 1);
        REQUIRE(mprotect(page.data, kPage, PROT_NONE) == 0);
        ok(dat_lmr_free(region.lmr));
        CHECK(sharing_of(memory.all()) == "ppp");
        CHECK((access(reinterpret_cast<char*>(page.data), F_OK) == -1 && errno == EFAULT));
        REQUIRE(mprotect(page.data, kPage, PROT_READ) == 0);
        CHECK(memory.all().holds(1));
    });
}

TEST_CASE("moving: pages that the program has made write-only keep their contents") {
    if (lacks_mapping()) return;
    const Node node;
    const Pages memory(3);
    const Region region = node.enrol(memory.all());
    REQUIRE(mprotect(region.data, region.size, PROT_WRITE) == 0);
    ok(dat_lmr_free(region.lmr));
    REQUIRE(mprotect(region.data, region.size, PROT_READ) == 0);
    CHECK(memory.all().holds(1));
}

TEST_CASE("moving: memory that is used again after its return does not pile up in the file") {
    if (lacks_mapping()) return;
    with_and_without_threads([] {
        const Node node;
        const Pages lasting(4);
        node.enrol(lasting.all());
        for (int round = 0; round < 30; ++round) {
            const Pages memory(kMiB / kPage);
            ok(dat_lmr_free(node.enrol(memory.all()).lmr));
            REQUIRE(madvise(memory.all().data, kMiB, MADV_DONTNEED) == 0);
            memory.all().fill(2);
        }
        CHECK(bytes_in_region_files() <= 6 * kMiB);
        CHECK(lasting.all().holds(1));
    });
}

TEST_CASE("moving: a region that has taken over another's pages by mremap loses no write") {
    if (lacks_mapping()) return;
    constexpr int kRounds = 150;
    constexpr std::size_t kSize = 2 * kMiB;
    constexpr std::size_t kPiece = 16 * kKiB;
    Child writer([](const Channel& owner) {
        Node node;
        const Endpoint ep = connect_to(owner, node);
        const Region source = node.region_with(9, kSize);
        for (int round = 0; round < kRounds; ++round) {
            const auto sink = owner.hear<Region>();
            for (std::size_t at = 0; at < kSize; at += kPiece) {
                ok(ep.write(source.part(at, kPiece), sink.part(at, kPiece).remote()));
                expect_success(ep.requests, 0);
            }
            owner.tell(true);
        }
    });
    const Node node;
    accept_from(writer, node);
    for (int round = 0; round < kRounds; ++round) {
        const Pages before(kSize / kPage);
        const Pages after(kSize / kPage);
        const Region stale = node.enrol(before.all());
        REQUIRE(mremap(stale.data, kSize, kSize, MREMAP_MAYMOVE | MREMAP_FIXED, after.all().data) ==
                after.all().data);
        map_anew(before.all());
        const Region fresh = node.enrol(after.all());
        writer.tell(fresh);
        pause_for(3 * round);
        ok(dat_lmr_free(stale.lmr));
        writer.hear<bool>();
        REQUIRE(fresh.holds(9));
        ok(dat_lmr_free(fresh.lmr));
    }
    CHECK(writer.succeeded());
}

TEST_CASE("moving: another thread loses no store") {
    if (lacks_store_traps()) return;
    Child as_ordinary_user([](const Channel&) {
        if (geteuid() == 0 && setuid(65534) == 0) prctl(PR_SET_DUMPABLE, 1);
        const Node node;
        const Pages memory(32);
        Counter counter(memory.all());
        for (int round = 0; round < 200; ++round) {
            const Region region = node.enrol(memory.all());
            if (round % 50 == 0) REQUIRE(sharing_of(region) == std::string(32, 'S'));
            ok(dat_lmr_free(region.lmr));
        }
        REQUIRE(counter.stop_and_check());
    });
    CHECK(as_ordinary_user.succeeded());
}

TEST_CASE("moving: without userfaultfd, only a program with one thread has its pages moved") {
    if (lacks_mapping()) return;
    Child child([](const Channel&) {
        intercept_system_call(SYS_userfaultfd, SECCOMP_RET_ERRNO | EPERM);
        const Node node;
        const Pages memory(4);
        Region early{};
        REQUIRE(eventually([&] {
            if (early.lmr != nullptr) ok(dat_lmr_free(early.lmr));
            early = node.enrol(memory.pages(0, 2));
            return sharing_of(early) == "SS";
        }));
        Counter counter(memory.all());
        node.enrol(memory.pages(2, 2));
        REQUIRE(sharing_of(memory.all()) == "SSpp");
        pause_for(kMoment);
        ok(dat_lmr_free(early.lmr));
        REQUIRE(sharing_of(memory.all()) == "pppp");
        REQUIRE(counter.stop_and_check());
    });
    CHECK(child.succeeded());
}

// An MPI's registration cache rounds each buffer out to whole pages.
TEST_CASE("moving: the library's own objects may be in the pages, while its threads use them") {
    if (lacks_mapping()) return;
    Pair pair;
    const Region source = pair.near.region_with(1, 100);
    const Region sink = pair.far.region(100);
    const auto heap_end = reinterpret_cast<std::uintptr_t>(sbrk(0)) / kPage * kPage;
    std::uintptr_t heap_begin = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; heap_begin == 0 && std::getline(maps, line);) {
        if (line.ends_with("[heap]")) heap_begin = std::stoul(line, nullptr, 16);
    }
    const Bytes heap{reinterpret_cast<std::uint8_t*>(heap_begin),
                     std::min<std::size_t>(heap_end - heap_begin, kMiB)};
    for (int round = 0; round < 30; ++round) {
        for (int i = 0; i < 8; ++i) ok(pair.server.receive(sink));
        for (int i = 0; i < 4; ++i) ok(pair.client.send(source));
        const Region region = pair.far.enrol(heap);
        if (round == 0) CHECK(sharing_of(heap).find('S') != std::string::npos);
        for (int i = 0; i < 4; ++i) ok(pair.client.send(source));
        ok(dat_lmr_free(region.lmr));
        for (int i = 0; i < 8; ++i) expect_success(pair.client.requests, 0);
        for (int i = 0; i < 8; ++i) expect_success(pair.server.receives, 0);
    }
}

TEST_CASE("fork: the child has a copy of its own, as of the fork") {
    if (lacks_mapping()) return;
    const Node node;
    const Pages memory(3 * kMiB / kPage);
    const Region region = node.enrol(memory.all());
    const Region kept = node.enrol(memory.pages(0, 2));
    Child child([&](const Channel& parent) {
        parent.hear<bool>();
        REQUIRE(memory.all().holds(1));
        memory.all().fill(3);
        REQUIRE(sharing_of(kept) == "pp");
        const Node own;
        own.enrol(kept);
        REQUIRE(sharing_of(kept) == "SS");
        REQUIRE(memory.all().holds(3));
    });
    memory.pages(3 * kMiB / kPage - 1, 1).clear();  // what the child copies last
    memory.all().fill(2);
    ok(dat_lmr_free(region.lmr));
    child.tell(true);
    CHECK(child.succeeded());
    CHECK(std::system("true") == 0);  // NOLINT(bugprone-command-processor): MPI programs do
    CHECK(sharing_of(kept) == "SS");
    CHECK(memory.all().holds(2));
}

// It comes before the library's handlers, so it can hold a child back from its copying.
std::atomic<bool> holds_up_children = false;
void hold_up_children(int /*count*/, char** /*arguments*/, char** /*environment*/) {
    pthread_atfork(nullptr, nullptr, [] {
        if (holds_up_children) usleep(1'500'000);
    });
}
[[gnu::used, gnu::section(".preinit_array")]] auto* const kBeforeLibraries = &hold_up_children;

TEST_CASE("fork: a slow child gets the pages of a region that another thread frees meanwhile") {
    if (lacks_mapping()) return;
    const Node node;
    const Pages memory(4);
    const Region region = node.enrol(memory.all());
    holds_up_children = true;
    const Task freeing([&] {
        pause_for(kSecond / 10);
        return dat_lmr_free(region.lmr);
    });
    Child child([&](const Channel&) { REQUIRE(memory.all().holds(1)); });
    holds_up_children = false;
    ok(freeing.result());
    CHECK(child.succeeded());
}

TEST_CASE("limits: under ulimit -f nothing is moved, and nothing fails") {
    for (const bool is_open_first : {false, true}) {
        Child child([is_open_first](const Channel&) {
            std::optional<Node> node;
            if (is_open_first) node.emplace();
            const rlimit size{16 * kMiB, 16 * kMiB};
            REQUIRE(setrlimit(RLIMIT_FSIZE, &size) == 0);
            if (!node) node.emplace();
            const Pages memory(2);
            node->enrol(memory.all());
            REQUIRE(sharing_of(memory.all()) == "pp");
        });
        CHECK(child.succeeded());
    }
}

TEST_CASE("limits: half of vm.max_map_count is left to the program") {
    std::size_t most = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> most;
    if (lacks_mapping() || skips(most > 200'000, "vm.max_map_count is too high to reach")) return;
    constexpr std::size_t kRegions = 4000;
    const std::size_t taken = (most / 2 - kRegions) / 2;
    auto* stripes = static_cast<std::uint8_t*>(
        mmap(nullptr, 2 * taken * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (std::size_t i = 0; i < taken; ++i) mprotect(stripes + 2 * i * kPage, kPage, PROT_READ);
    {
        const Pages memory(2 * kRegions);
        const Node node;
        for (std::size_t i = 0; i < kRegions; ++i) node.enrol(memory.pages(2 * i, 1));
        CHECK(sharing_of(memory.pages(0, 1)) == "S");
        CHECK(count_vmas({nullptr, SIZE_MAX}) <= most / 2);
    }
    munmap(stripes, 2 * taken * kPage);
}

}  // namespace
}  // namespace dapple::test
