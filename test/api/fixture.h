#pragma once

#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include <dat2/dat_ib_extensions.h>
#include <doctest/doctest.h>
#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <source_location>
#include <vector>

#include "test/api/device.h"
#include "test/surroundings.h"

namespace dapple::test {

using Where = std::source_location;
using Completion = DAT_DTO_COMPLETION_EVENT_DATA;

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr DAT_TIMEOUT kSecond = 1'000'000;
// How long to wait for something that must happen, and for something that must not.
inline constexpr DAT_TIMEOUT kPatience = 20 * kSecond;
inline constexpr DAT_TIMEOUT kMoment = kSecond / 50;

inline constexpr int kEveryAccess = DAT_MEM_PRIV_ALL_FLAG | int{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
inline constexpr DAT_COMPLETION_FLAGS kNoFlags = DAT_COMPLETION_DEFAULT_FLAG;

// ---- Checks. Only `fails` and the `expect_no` pair let a test go on after a failure. ----

#define CALLED_FROM(where) \
    INFO("called from ", doctest::String((where).file_name()), ":", (where).line())

void ok(DAT_RETURN status, Where where = Where::current());
void fails(DAT_RETURN status, DAT_RETURN_TYPE type, Where where = Where::current());

DAT_EVENT next_event(DAT_EVD_HANDLE evd, Where where = Where::current());
DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number, Where where = Where::current());
// The next event is a DTO completion, the extension's included, with this cookie.
Completion expect_completion(DAT_EVD_HANDLE evd, std::uint64_t cookie,
                             Where where = Where::current());
Completion expect_success(DAT_EVD_HANDLE evd, std::uint64_t cookie, Where where = Where::current());
Completion expect_flush(DAT_EVD_HANDLE evd, std::uint64_t cookie, Where where = Where::current());
// Returns the reason.
DAT_COUNT expect_async(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number, DAT_HANDLE object,
                       Where where = Where::current());
void expect_software(DAT_EVD_HANDLE evd, std::uintptr_t value, Where where = Where::current());
void expect_no_event(DAT_EVD_HANDLE evd, Where where = Where::current());
void expect_no_trigger(DAT_CNO_HANDLE cno, Where where = Where::current());

// ---- Small things ----

std::uint64_t now_us();
void pause_for(DAT_TIMEOUT microseconds);
// Whether the condition came true within kPatience.
bool eventually(const std::function<bool()>& condition);
// Fewer on a slow device.
int rounds(int usual);

inline DAT_CONTEXT cookie(std::uint64_t value) { return {.as_64 = value}; }
DAT_RETURN post_software(DAT_EVD_HANDLE evd, std::uintptr_t value);
std::uintptr_t software_value(const DAT_EVENT& event);
DAT_IB_EXTENSION_EVENT_DATA extension_of(const DAT_EVENT& event);
DAT_EVD_PARAM query_evd(DAT_EVD_HANDLE evd);
DAT_CR_PARAM query_cr(DAT_CR_HANDLE cr);

// Runs `body` once for each of the device's data paths. It must open its own IAs.
void on_each_data_path(const std::function<void()>& body);

// While it lives, the thread is in the network namespace that DAT_TEST_OTHER_HOST names, if any.
// That is where `near` and each Peer are, so that their connections cross from host to host.
class OnOtherHost {
public:
    explicit OnOtherHost(bool go = true);
    OnOtherHost(const OnOtherHost&) = delete;
    ~OnOtherHost();

private:
    int home_ = -1;
};

// A call on a thread of its own. It must not use the checks above, which throw.
class Task {
public:
    explicit Task(std::function<DAT_RETURN()> call);
    Task(const Task&) = delete;
    ~Task();

    void await_sleep(Where where = Where::current()) const;
    bool finished() const { return finished_; }
    DAT_RETURN result(Where where = Where::current()) const;

private:
    std::function<DAT_RETURN()> call_;
    pthread_t thread_{};
    std::atomic<int> id_ = 0;
    std::atomic<bool> finished_ = false;
    DAT_RETURN result_ = DAT_SUCCESS;
};

// A thread that is asleep in dat_evd_wait. Its time-out is too late to pass for a wake-up.
struct Waiter {
    explicit Waiter(DAT_EVD_HANDLE evd, DAT_COUNT threshold = 1);

    DAT_EVENT event{};
    DAT_COUNT more = -1;
    Task task;
};

// ---- Objects. Each belongs to a Node, and goes when that does. ----

// Memory that the library may write from any thread or process, out of TSan's sight. Tests touch it
// only through these calls, which TSan ignores.
struct Bytes {
    std::uint8_t* data;
    std::size_t size;

    // A pattern has no zero byte. `skip` leaves out its start.
    void fill(unsigned pattern, std::size_t skip = 0) const;
    bool holds(unsigned pattern, std::size_t skip = 0) const;
    void clear() const;
    bool is_clear() const;
    bool equals(const std::uint8_t* other) const;
    std::uint64_t word() const;
    void set_word(std::uint64_t value) const;
};

// An LMR, or a part of one.
struct Region : Bytes {
    DAT_LMR_HANDLE lmr;
    DAT_LMR_CONTEXT local_key;
    DAT_RMR_CONTEXT remote_key;

    Region part(std::size_t offset, std::size_t length) const;
    Region from(std::size_t offset) const { return part(offset, size - offset); }
    DAT_LMR_TRIPLET local() const;
    DAT_RMR_TRIPLET remote() const;
};

struct Listener {
    DAT_PSP_HANDLE psp;
    DAT_EVD_HANDLE evd;
    DAT_SOCK_ADDR address;
    DAT_CONN_QUAL qualifier;

    DAT_CR_HANDLE next_request(Where where = Where::current()) const;
};

struct Endpoint {
    DAT_EP_HANDLE handle;
    DAT_EVD_HANDLE receives;
    DAT_EVD_HANDLE requests;
    DAT_EVD_HANDLE connections;
    bool on_other_host;

    DAT_RETURN connect(const Listener& listener, DAT_COUNT size = 0, void* data = nullptr,
                       DAT_TIMEOUT timeout = kPatience) const;
    DAT_RETURN receive(const Region& sink, std::uint64_t id = 0, int flags = 0) const;
    DAT_RETURN send(const Region& source, std::uint64_t id = 0, int flags = 0) const;
    DAT_RETURN write(const Region& source, DAT_RMR_TRIPLET sink, std::uint64_t id = 0,
                     int flags = 0) const;
    DAT_RETURN read(const Region& sink, DAT_RMR_TRIPLET source, std::uint64_t id = 0,
                    int flags = 0) const;
    DAT_RETURN fetch_add(const Region& result, DAT_RMR_TRIPLET word, std::uint64_t addend,
                         std::uint64_t id = 0) const;
    DAT_RETURN bind(DAT_RMR_HANDLE rmr, const Region& range, int access, DAT_RMR_CONTEXT* key,
                    std::uint64_t id = 0, int flags = 0) const;

    DAT_EP_STATE state() const;
    DAT_EP_PARAM query() const;

    // The next connection event is this one, and names this endpoint.
    DAT_CONNECTION_EVENT_DATA expect(int number, Where where = Where::current()) const;
    // It is BROKEN or DISCONNECTED, as at the peer of a failure.
    void expect_end(Where where = Where::current()) const;
    void expect_broken(Where where = Where::current()) const;
    // The peer refuses the request with this cookie, and the connection breaks.
    void expect_refusal(std::uint64_t id, Where where = Where::current()) const;
    // Binds, waits for that, and returns the range under its new key.
    DAT_RMR_TRIPLET expose(DAT_RMR_HANDLE rmr, const Region& range, int access) const;
};

// Queues 64 deep, with up to four segments.
DAT_EP_ATTR endpoint_attributes();

// An open IA with one protection zone.
class Node {
public:
    Node() : Node(false) {}
    explicit Node(bool on_other_host) : Node(device().name, on_other_host) {}
    explicit Node(const char* name, bool on_other_host = false);
    Node(const Node&) = delete;
    ~Node();

    DAT_RETURN close(DAT_CLOSE_FLAGS flags);

    DAT_PZ_HANDLE zone() const;
    DAT_CNO_HANDLE cno() const;
    DAT_EVD_HANDLE evd(int flags, DAT_COUNT length = 256, DAT_CNO_HANDLE cno = nullptr) const;
    DAT_RMR_HANDLE rmr() const;
    DAT_SRQ_HANDLE srq(DAT_COUNT depth) const;
    // With three EVDs of its own.
    Endpoint endpoint(const DAT_EP_ATTR& attributes = endpoint_attributes(),
                      DAT_SRQ_HANDLE srq = nullptr) const;
    Endpoint endpoint_on(DAT_EVD_HANDLE merged) const;
    Listener listen(DAT_PSP_FLAGS flags = DAT_PSP_CONSUMER_FLAG, DAT_COUNT length = 16) const;
    // Not yet listening, on a qualifier that nobody holds and that no IA picks by itself.
    Listener vacant_listener() const;

    // Cleared memory that outlives the IA.
    Bytes allocate(std::size_t size);
    Region region(std::size_t size, int access = kEveryAccess, DAT_PZ_HANDLE in = nullptr);
    Region region_with(unsigned pattern, std::size_t size);
    Region enrol(Bytes bytes, int access = kEveryAccess, DAT_PZ_HANDLE in = nullptr) const;
    DAT_RETURN try_enrol(Region& region, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION what, int access,
                         DAT_PZ_HANDLE in = nullptr) const;

    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_PZ_HANDLE pz = DAT_HANDLE_NULL;
    DAT_SOCK_ADDR address{};

private:
    bool on_other_host_;
    std::vector<std::vector<std::uint8_t>> memory_;
};

// A checked message crosses a connection.
void expect_message(Node& from, const Endpoint& sender, Node& to, const Endpoint& receiver,
                    Where where = Where::current());

// Two IAs. Endpoints of `near` connect, and those of `far` accept.
struct Nodes {
    Node near{true};
    Node far;

    void join(const Endpoint& active, const Endpoint& passive,
              Where where = Where::current()) const;
    // A checked message crosses each way.
    void expect_traffic(const Endpoint& active, const Endpoint& passive,
                        Where where = Where::current());
};

// The same, with a connection between `client` and `server`.
struct Pair : Nodes {
    explicit Pair(const DAT_EP_ATTR& attributes = endpoint_attributes());

    Endpoint client;
    Endpoint server;
};

}  // namespace dapple::test
