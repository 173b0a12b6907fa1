#pragma once

#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include <dat/dat_registry.h>
#include <dat2_renamed.h>
#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <source_location>
#include <string>
#include <vector>

namespace dapple::test {

using Where = std::source_location;
using Completion = DAT_DTO_COMPLETION_EVENT_DATA;

inline constexpr DAT_TIMEOUT kPatience = 20'000'000;
inline constexpr DAT_COMPLETION_FLAGS kNoFlags = DAT_COMPLETION_DEFAULT_FLAG;
inline constexpr DAT_VLEN k4GiB = DAT_VLEN{1} << 32;

constexpr DAT_RETURN failure(DAT_RETURN type, DAT_RETURN subtype = DAT_NO_SUBTYPE) {
    return DAT_CLASS_ERROR | type | subtype;
}
constexpr DAT_RETURN bad_argument(int position) {
    return failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1 + position - 1);
}
inline constexpr DAT_RETURN kTooLong = failure(DAT_LENGTH_ERROR);

// The 2.0 function dat_CALL, from the libdat2.so.2 that libdat.so.1 has loaded.
#define DAT2(call) reinterpret_cast<decltype(&dat2_##call)>(dapple::test::in_libdat2("dat_" #call))
void* in_libdat2(const char* symbol);

// These end the case if they fail.
void ok(DAT_RETURN status, Where where = Where::current());
DAT_EVENT expect_event(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number, Where where = Where::current());
Completion expect_completion(DAT_EVD_HANDLE evd, std::uint64_t cookie,
                             DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS,
                             Where where = Where::current());

// Says so if the case cannot run.
bool skips_without(bool feature, const char* what);

inline DAT_CONTEXT cookie(std::uint64_t value) { return {.as_64 = value}; }

// An output that is full of rubbish, and has more after it than 2.0's form of it would cover.
template <typename T>
class Fenced {
public:
    Fenced() { std::memset(bytes_, kRubbish, sizeof bytes_); }

    T* out() { return reinterpret_cast<T*>(bytes_); }
    const T* operator->() { return &**this; }
    const T& operator*() {
        CHECK_MESSAGE(is_rubbish_from(sizeof(T)), "the call wrote beyond its output");
        return *out();
    }
    bool is_untouched() const { return is_rubbish_from(0); }

private:
    static constexpr char kRubbish = 0x5A;

    bool is_rubbish_from(std::size_t start) const {
        return std::string_view(bytes_, sizeof bytes_).find_first_not_of(kRubbish, start) ==
               std::string_view::npos;
    }

    alignas(T) char bytes_[sizeof(T) + 128];
};

// An LMR. The library may write it from any thread or process, so these calls hide from TSan.
struct Region {
    void put(std::string_view text, std::size_t offset = 0) const;
    std::string text(std::size_t length, std::size_t offset = 0) const;
    DAT_LMR_TRIPLET local(DAT_VLEN length, std::size_t offset = 0) const;
    DAT_RMR_TRIPLET remote(DAT_VLEN length, std::size_t offset = 0) const;

    char* data;
    DAT_LMR_HANDLE lmr;
    DAT_LMR_CONTEXT local_key;
    DAT_RMR_CONTEXT remote_key;
};

struct Endpoint {
    void receive(DAT_LMR_TRIPLET sink, std::uint64_t id = 0) const;
    void send(DAT_LMR_TRIPLET source, std::uint64_t id = 0) const;
    DAT_CONNECTION_EVENT_DATA expect(DAT_EVENT_NUMBER number, Where where = Where::current()) const;

    DAT_EP_HANDLE handle;
    DAT_EVD_HANDLE receives;
    DAT_EVD_HANDLE requests;
    DAT_EVD_HANDLE connections;
};

struct Listener {
    DAT_RETURN call_from(const Endpoint& caller, std::string data = "") const;
    DAT_CR_ARRIVAL_EVENT_DATA next_request() const;

    DAT_PSP_HANDLE psp;
    DAT_EVD_HANDLE evd;
    DAT_IA_ADDRESS_PTR address;
    DAT_CONN_QUAL qualifier;
};

// No two of its numbers are equal, so that a field in the wrong place shows.
DAT_EP_ATTR endpoint_attributes();

// The name in DAT_TEST_IA, or dapple-shm.
char* ia_name();

// An open IA with one protection zone and one region. Its objects go when it does.
class Node {
public:
    static constexpr std::size_t kRegionSize = 4096;

    Node();
    Node(const Node&) = delete;
    ~Node();

    DAT_EVD_HANDLE evd(int flags, DAT_CNO_HANDLE cno = nullptr) const;
    DAT_SRQ_HANDLE srq() const;
    Endpoint endpoint(DAT_SRQ_HANDLE shared = nullptr) const;
    Listener listen() const;

    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_PZ_HANDLE pz = DAT_HANDLE_NULL;
    DAT_IA_ATTR limits{};
    Region region{};

private:
    std::vector<char> memory_ = std::vector<char>(kRegionSize);
};

void join(const Endpoint& active, const Listener& listener, const Endpoint& passive);

// Two IAs, with a connection from `client` on `near` to `server` on `far`.
struct Pair {
    Pair() { join(client, listener, server); }

    Node near;
    Node far;
    Listener listener = far.listen();
    Endpoint client = near.endpoint();
    Endpoint server = far.endpoint();
};

}  // namespace dapple::test
