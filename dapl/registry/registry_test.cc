// The registry, through the public API.

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
#include <doctest/doctest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "adapter/error.h"
#include "base/fd.h"
#include "dapl/registry/ia_handle.h"

namespace dapple {
namespace {

const std::string kThirdParty = "dapl/registry/libtest_provider.so";

constexpr DAT_RETURN kBadIa = failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);

std::string line(const std::string& name, const std::string& library, const std::string& data,
                 const std::string& terms = "u2.0 nonthreadsafe default") {
    return name + ' ' + terms + ' ' + library + " any.1.0 \"" + data + "\" \"\"\n";
}

class TemporaryFile {
public:
    const Fd& fd() const { return fd_; }
    std::string path() const { return "/proc/self/fd/" + std::to_string(fd_.get()); }

private:
    Fd fd_{checked(::memfd_create("test", 0), "memfd_create")};
};

struct Fixture {
    Fixture() {
        ::setenv("DAT_OVERRIDE", conf.path().c_str(), 1);
        ::unsetenv("DAPPLE_ADAPTER");
    }
    void configure(const std::string& text) const { std::ofstream(conf.path()) << text; }

    TemporaryFile conf;
};

struct Ia {
    explicit Ia(std::string name, DAT_BOOLEAN thread_safe = DAT_FALSE, unsigned major = 2,
                unsigned minor = 0) {
        DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
        status = dat_ia_openv(name.data(), 8, &async_evd, &handle, major, minor, thread_safe);
    }
    Ia(const Ia&) = delete;
    ~Ia() {
        if (status == DAT_SUCCESS) dat_ia_close(handle, DAT_CLOSE_ABRUPT_FLAG);
    }

    std::string adapter() {
        REQUIRE(status == DAT_SUCCESS);
        REQUIRE(dat_ia_query(handle, nullptr, DAT_IA_FIELD_ALL, &attr, DAT_PROVIDER_FIELD_ALL,
                             &provider) == DAT_SUCCESS);
        return attr.adapter_name;
    }
    bool not_found() const { return DAT_GET_TYPE(status) == DAT_PROVIDER_NOT_FOUND; }

    DAT_RETURN status;
    DAT_IA_HANDLE handle = DAT_HANDLE_NULL;
    DAT_IA_ATTR attr{};
    DAT_PROVIDER_ATTR provider{};
};

std::vector<std::string> listed(DAT_COUNT capacity = 200) {
    std::vector<DAT_PROVIDER_INFO> infos(capacity);
    std::vector<DAT_PROVIDER_INFO*> pointers(capacity);
    std::ranges::transform(infos, pointers.begin(), [](auto& info) { return &info; });
    DAT_COUNT count = -1;
    REQUIRE(dat_registry_list_providers(capacity, &count, pointers.data()) == DAT_SUCCESS);
    std::vector<std::string> names(count);
    for (DAT_COUNT i = 0; i < count; ++i) names[i] = infos[i].ia_name;
    return names;
}

// What `body` prints in a child process. Some messages come once a process, so the cases that use
// this run before any other has provoked them.
std::string stderr_of(const std::function<bool()>& body) {
    const TemporaryFile output;
    const pid_t child = checked(::fork(), "fork");
    if (child == 0) {
        ::dup2(output.fd().get(), STDERR_FILENO);
        ::_exit(body() ? 0 : 1);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    CHECK(status == 0);
    std::ifstream file(output.path());
    return {std::istreambuf_iterator<char>(file), {}};
}

void check_one_line(const std::string& text, const std::string& words) {
    CAPTURE(text);
    CHECK(std::ranges::count(text, '\n') == 1);
    CHECK(text.find(words) != std::string::npos);
}

TEST_CASE_FIXTURE(Fixture, "absent IAs print one line between them") {
    configure(line("dead", "libdaplofa.so.2", "absent0 0") +
              line("gone", "/opt/absent/libdaploscm.so.2", "absent_0 1"));
    const auto probe = [](const std::vector<std::string>& names) {
        return stderr_of([&] {
            return std::ranges::all_of(names, [](auto& name) { return Ia(name).not_found(); });
        });
    };
    check_one_line(probe({"unknown", "other", "dead", "gone"}), "unknown");
    check_one_line(probe({"dead", "gone", "unknown", "dapple-absent0-1"}), "absent0");
}

TEST_CASE_FIXTURE(Fixture, "a faulty set-up is explained once") {
    const auto open_twice = [](const char* name, bool works) {
        return stderr_of([&] {
            return (Ia(name).status == DAT_SUCCESS) == works &&
                   (Ia(name).status == DAT_SUCCESS) == works;
        });
    };
    configure("\nbad line\n" + line("good", kThirdParty, "x"));
    check_one_line(open_twice("good", true), conf.path() + "\", line 2, is skipped: expected 8");

    configure(line("a", "libabsent.so", "") + line("b", "libm.so.6", "") +
              line("c", kThirdParty, "decline"));
    check_one_line(open_twice("a", false), "libabsent.so");
    check_one_line(open_twice("b", false), "not a DAT provider");
    check_one_line(open_twice("c", false), "declined");

    configure(std::string(2 << 20, '#'));
    check_one_line(open_twice("dapple-shm", true), "larger than");
    ::setenv("DAT_OVERRIDE", "absent.conf", 1);
    check_one_line(open_twice("dapple-shm", true), "\"absent.conf\": No such file");
    ::setenv("DAPPLE_ADAPTER", "shm", 1);
    check_one_line(open_twice("dapple-shm", false), "DAPPLE_ADAPTER is \"shm\"");
}

TEST_CASE_FIXTURE(Fixture, "the system's dat.conf loads in silence") {
    ::unsetenv("DAT_OVERRIDE");
    CHECK(stderr_of([] { return !listed().empty() && !Ia("dapple-shm").status; }).empty());
}

TEST_CASE_FIXTURE(Fixture, "built-in IAs need no dat.conf and echo the thread safety") {
    CHECK(Ia("dapple").status == DAT_SUCCESS);
    Ia safe("dapple-shm", DAT_TRUE);
    Ia unsafe("dapple-shm", DAT_FALSE);
    CHECK(safe.adapter() == "dapple-shm");
    CHECK(unsafe.adapter() == "dapple-shm");
    CHECK(safe.provider.is_thread_safe == DAT_TRUE);
    CHECK(unsafe.provider.is_thread_safe == DAT_FALSE);
}

TEST_CASE_FIXTURE(Fixture, "dat.conf is read at each open, and may redefine a built-in name") {
    configure(line("mine", "/opt/absent/libdapple.so.2", "dapple-shm"));
    CHECK(Ia("mine", DAT_TRUE).adapter() == "dapple-shm");
    configure(line("dapple", kThirdParty, "theirs"));
    CHECK(Ia("mine").not_found());
    CHECK(Ia("dapple").adapter() == "theirs");
}

TEST_CASE_FIXTURE(Fixture, "DAPPLE_ADAPTER takes every open") {
    configure(line("dead", "libdaplofa.so.2", "absent0 0") + line("theirs", kThirdParty, "x"));
    ::setenv("DAPPLE_ADAPTER", "dapple-shm", 1);
    for (const char* name : {"dead", "theirs", "unknown"})
        CHECK(Ia(name).adapter() == "dapple-shm");
    CHECK(listed().front() == "dapple-shm");
}

TEST_CASE_FIXTURE(Fixture, "an open is matched by version, thread safety and default") {
    configure(line("a", kThirdParty, "spare", "u2.0 nonthreadsafe nondefault") +
              line("a", kThirdParty, "kernel", "k2.0 nonthreadsafe default") +
              line("a", kThirdParty, "old", "u1.2 nonthreadsafe default") +
              line("a", kThirdParty, "newer", "u2.1 nonthreadsafe default") +
              line("b", kThirdParty, "safe", "u2.0 threadsafe default") +
              line("b", kThirdParty, "unsafe") +
              line("c", kThirdParty, "safe", "u2.0 threadsafe default") +
              line("d", "libabsent.so", "") + line("d", kThirdParty, "second"));
    const auto missing = [](DAT_RETURN_SUBTYPE part) {
        return failure(DAT_PROVIDER_NOT_FOUND, part);
    };
    CHECK(Ia("a").adapter() == "newer");
    CHECK(Ia("a", DAT_FALSE, 1, 2).status == missing(DAT_MAJOR_NOT_FOUND));
    CHECK(Ia("a", DAT_FALSE, 2, 2).status == missing(DAT_MINOR_NOT_FOUND));
    CHECK(Ia("a", DAT_TRUE).status == missing(DAT_THREAD_SAFETY_NOT_FOUND));
    CHECK(Ia("b", DAT_TRUE).adapter() == "safe");
    CHECK(Ia("b", DAT_FALSE).adapter() == "unsafe");
    CHECK(Ia("c", DAT_FALSE).adapter() == "safe");
    CHECK(Ia("d").adapter() == "second");
    CHECK(Ia("dapple-shm", DAT_FALSE, 3, 0).status == missing(DAT_MAJOR_NOT_FOUND));
    CHECK(Ia("dapple-shm", DAT_FALSE, 2, 1).status == missing(DAT_MINOR_NOT_FOUND));
}

TEST_CASE_FIXTURE(Fixture, "a third party is initialised for as long as an IA is open") {
    configure(line("a", kThirdParty, "x") + line("b", kThirdParty, "fail"));
    const auto inits = [](Ia&& ia) {
        ia.adapter();
        return ia.attr.hardware_version_major;
    };
    const unsigned before = inits(Ia("a"));
    const Ia held("a");
    CHECK(inits(Ia("a")) == before + 1);
    CHECK(inits(Ia("a")) == before + 1);
    CHECK(Ia("b").status == failure(DAT_INSUFFICIENT_RESOURCES));
    CHECK(Ia("b").status == failure(DAT_INSUFFICIENT_RESOURCES));
    CHECK(inits(Ia("a")) == before + 3);
}

TEST_CASE_FIXTURE(Fixture, "an IA closes once, and stays open if its provider refuses") {
    configure(line("a", kThirdParty, "busy"));
    const Ia ia("a");
    DAT_IA_HANDLE same = DAT_HANDLE_NULL;
    CHECK(dat_ia_close(ia.handle, DAT_CLOSE_GRACEFUL_FLAG) == failure(DAT_INVALID_STATE));
    CHECK(dats_get_ia_handle(ia.handle, &same) == DAT_SUCCESS);
    CHECK(same == ia.handle);
    CHECK(dat_ia_close(ia.handle, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
    CHECK(dat_ia_close(ia.handle, DAT_CLOSE_ABRUPT_FLAG) == kBadIa);
    CHECK(dats_get_ia_handle(ia.handle, &same) == kBadIa);
}

TEST_CASE_FIXTURE(Fixture, "threads open and close a third party's IA at once") {
    configure(line("a", kThirdParty, "x"));
    std::atomic<int> opened = 0;
    std::array<std::thread, 4> threads;
    for (std::thread& thread : threads) {
        thread = std::thread([&] {
            for (int i = 0; i < 200; ++i) opened += Ia("a").status == DAT_SUCCESS;
        });
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(opened == 800);
}

TEST_CASE_FIXTURE(Fixture, "bad handles, null entries and bad arguments get errors") {
    for (const std::uintptr_t value : {0, 1, 4095}) {
        auto* const bad = reinterpret_cast<DAT_HANDLE>(value);
        CHECK(dat_ia_close(bad, DAT_CLOSE_ABRUPT_FLAG) == kBadIa);
        CHECK(dat_pz_create(bad, nullptr) == kBadIa);
        CHECK(dat_ep_free(bad) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP));
        CHECK(dat_rmr_create(bad, nullptr) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_PZ));
        CHECK(dat_evd_free(bad) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1));
        CHECK(dat_ib_print_counters(bad, 0, 0) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1));
        CHECK(dat_ib_close_query(bad) == kBadIa);
    }
    configure(line("a", kThirdParty, "x"));
    CHECK(dat_pz_create(Ia("a").handle, nullptr) == failure(DAT_NOT_IMPLEMENTED));

    char name[] = "a";
    DAT_HANDLE out = DAT_HANDLE_NULL;
    CHECK(Ia(std::string(256, 'a')).status == failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    CHECK(dat_ia_open(nullptr, 8, &out, &out) == failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    CHECK(dat_ia_open(name, 8, nullptr, &out) == failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));
    CHECK(dat_ia_open(name, 8, &out, nullptr) == failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG4));
}

TEST_CASE_FIXTURE(Fixture, "a program adds and removes a provider of its own") {
    static DAT_PROVIDER table;
    static DAT_PROVIDER* object = &table;
    table.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
        *ia = &object;
        return DAT_RETURN{DAT_SUCCESS};
    };
    table.ia_close_func = [](DAT_IA_HANDLE, DAT_CLOSE_FLAGS) { return DAT_RETURN{DAT_SUCCESS}; };
    const DAT_PROVIDER_INFO info{"added", 2, 0, DAT_FALSE};

    REQUIRE(dat_registry_add_provider(&table, &info) == DAT_SUCCESS);
    CHECK(dat_registry_add_provider(&table, &info) == failure(DAT_PROVIDER_ALREADY_REGISTERED));
    CHECK(listed().back() == "added");
    {
        const Ia ia("added");
        CHECK(ia.handle == &object);
        CHECK(dat_registry_remove_provider(&table, &info) == failure(DAT_PROVIDER_IN_USE));
    }
    CHECK(dat_registry_remove_provider(&table, &info) == DAT_SUCCESS);
    CHECK(DAT_GET_TYPE(dat_registry_remove_provider(&table, &info)) == DAT_PROVIDER_NOT_FOUND);
    CHECK(Ia("added").not_found());
    CHECK(DAT_GET_TYPE(dat_registry_add_provider(nullptr, &info)) == DAT_INVALID_PARAMETER);
    CHECK(DAT_GET_TYPE(dat_registry_add_provider(&table, nullptr)) == DAT_INVALID_PARAMETER);
}

TEST_CASE_FIXTURE(Fixture, "the list has working IAs first") {
    std::vector<std::string> expected = listed();
    CHECK(expected.front() == "dapple");
    configure(line("dead", "libdaplofa.so.2", "absent0 0") + line("theirs", kThirdParty, "x") +
              line("old", kThirdParty, "x", "u1.2 nonthreadsafe default") +
              line("mine", "libdapple.so.2", "dapple-shm"));
    expected.insert(expected.end(), {"mine", "theirs", "dead"});
    CHECK(listed() == expected);
    CHECK(listed(1) == std::vector{expected.front()});

    DAT_COUNT count = 0;
    DAT_PROVIDER_INFO* hole = nullptr;
    const auto bad = [](DAT_RETURN_SUBTYPE which) { return failure(DAT_INVALID_PARAMETER, which); };
    CHECK(dat_registry_list_providers(0, &count, nullptr) == bad(DAT_INVALID_ARG1));
    CHECK(count == std::ssize(expected));
    CHECK(dat_registry_list_providers(1, nullptr, &hole) == bad(DAT_INVALID_ARG2));
    CHECK(dat_registry_list_providers(1, &count, nullptr) == bad(DAT_INVALID_ARG3));
    CHECK(dat_registry_list_providers(1, &count, &hole) == bad(DAT_INVALID_ARG3));
}

TEST_CASE_FIXTURE(Fixture, "an IA of one software transport is listed only on request") {
    const std::vector<std::string> usual = listed();
    for (const std::string name : {"dapple-shm", "dapple-tcp"}) {
        CHECK(std::ranges::count(usual, name) == 0);
        CHECK(Ia(name).adapter() == name);
        ::setenv("DAPPLE_ADAPTER", name.c_str(), 1);
        CHECK(listed() == std::vector{name});
        ::unsetenv("DAPPLE_ADAPTER");
    }
    configure(line("dapple-tcp", "libdapple.so.2", "dapple-tcp"));
    CHECK(listed().back() == "dapple-tcp");

    // A program may look for its own name before it opens it.
    configure(line("dead", "libdaplofa.so.2", "absent0 0"));
    ::setenv("DAPPLE_ADAPTER", "dapple-absent0-1", 1);
    CHECK(listed() == std::vector<std::string>{"dapple-absent0-1", "dead"});
}

TEST_CASE_FIXTURE(Fixture, "both providers are asked whether two IAs are related") {
    configure(line("a", kThirdParty, "b") + line("b", kThirdParty, "a") +
              line("c", kThirdParty, "a") + line("m", kThirdParty, "mute"));
    const auto relation = [](std::string first, std::string second) {
        DAT_HA_RELATIONSHIP answer = DAT_HA_EXTENSION_BASE;
        dat_registry_providers_related(first.data(), second.data(), &answer);
        return answer;
    };
    CHECK(relation("a", "b") == DAT_HA_TRUE);
    CHECK(relation("b", "c") == DAT_HA_FALSE);
    CHECK(relation("a", "c") == DAT_HA_CONFLICTING);
    CHECK(relation("m", "a") == DAT_HA_FALSE);
    CHECK(relation("m", "m") == DAT_HA_UNKNOWN);
    CHECK(relation("a", "unknown") == DAT_HA_EXTENSION_BASE);
}

TEST_CASE_FIXTURE(Fixture, "extensions reach the provider, by handle or by name") {
    configure(line("a", kThirdParty, "theirs") + line("b", "libdapple.so.2", "dapple-shm"));
    DAT_UINT64 echo = 0;
    CHECK(dat_ib_query_counters(Ia("a").handle, 42, &echo, 0) == DAT_SUCCESS);
    CHECK(echo == 42);

    for (const std::string name : {"a", "b"}) {
        DAT_IA_HANDLE query = DAT_HANDLE_NULL;
        DAT_IA_ATTR attr{};
        REQUIRE(dat_ib_open_query(name.c_str(), &query, DAT_IA_FIELD_ALL, &attr, 0, nullptr) ==
                DAT_SUCCESS);
        CHECK(attr.adapter_name == Ia(name).adapter());
        CHECK(dat_ib_close_query(query) == DAT_SUCCESS);
        CHECK(dat_ib_close_query(query) == kBadIa);
    }
    CHECK(DAT_GET_TYPE(dat_ib_open_query("a", nullptr, 0, nullptr, 0, nullptr)) ==
          DAT_INVALID_PARAMETER);
}

}  // namespace
}  // namespace dapple
