// The registry as DAT 1.2 sees it, and what only other providers can make the translation meet.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <fstream>
#include <numeric>

#include "test/dat1/fixture.h"

namespace dapple::test {
namespace {

const std::string kDat1Provider = "test/dat1/libdat1_provider.so";

constexpr DAT_RETURN missing(DAT_RETURN_SUBTYPE part) {
    return failure(DAT_PROVIDER_NOT_FOUND, part);
}

std::string line(const std::string& name, const std::string& api, const std::string& library,
                 const std::string& data) {
    return name + ' ' + api + " nonthreadsafe default " + library + " x.1.0 \"" + data +
           "\" \"\"\n";
}

// The process's dat.conf, while this lives.
class Conf {
public:
    explicit Conf(const std::string& text) {
        const std::string path = "/proc/self/fd/" + std::to_string(fd_);
        std::ofstream(path) << text;
        setenv("DAT_OVERRIDE", path.c_str(), 1);
    }
    Conf(const Conf&) = delete;
    ~Conf() {
        unsetenv("DAT_OVERRIDE");
        close(fd_);
    }

private:
    int fd_ = memfd_create("dat.conf", 0);
};

struct Ia {
    explicit Ia(std::string name, unsigned major = 1, unsigned minor = 2, DAT_COUNT length = 8) {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        status = dat_ia_openv(name.data(), length, &async, &handle, major, minor, DAT_FALSE);
    }
    Ia(const Ia&) = delete;
    ~Ia() {
        if (status == DAT_SUCCESS) ok(dat_ia_close(handle, DAT_CLOSE_ABRUPT_FLAG));
    }

    DAT_IA_ATTR attributes() const {
        ok(status);
        DAT_IA_ATTR result{};
        ok(dat_ia_query(handle, nullptr, DAT_IA_FIELD_ALL, &result, 0, nullptr));
        return result;
    }
    std::string adapter() const { return attributes().adapter_name; }

    DAT_RETURN status;
    DAT_IA_HANDLE handle = DAT_HANDLE_NULL;
};

DAT2_RETURN open_as_dat2(std::string name) {
    DAT2_HANDLE async = DAT2_HANDLE_NULL, ia = DAT2_HANDLE_NULL;
    const DAT2_RETURN status = DAT2(ia_openv)(name.data(), 8, &async, &ia, 2, 0, DAT2_FALSE);
    return status != DAT2_SUCCESS ? status : DAT2(ia_close)(ia, DAT2_CLOSE_ABRUPT_FLAG);
}

std::vector<std::string> listed() {
    DAT_COUNT count = 0;
    CHECK(dat_registry_list_providers(0, &count, nullptr) == bad_argument(1));
    std::vector<DAT_PROVIDER_INFO> infos(count);
    std::vector<DAT_PROVIDER_INFO*> pointers(count);
    std::iota(pointers.begin(), pointers.end(), infos.data());
    ok(dat_registry_list_providers(count, &count, pointers.data()));
    std::vector<std::string> names;
    for (const DAT_PROVIDER_INFO& info : infos) {
        CHECK(info.dapl_version_major == 1);
        CHECK(info.dapl_version_minor == 2);
        names.emplace_back(info.ia_name);
    }
    return names;
}

TEST_CASE("the built-in IAs and the lines of both versions are listed, the working ones first") {
    const Conf conf(line("OpenIB-cma", "u1.2", "libdaplcma.so.1", "nosuch0 0") +
                    line("old", "u1.2", "libdapple.so.2", "dapple-shm") +
                    line("both", "u2.0", "libdapple.so.2", "dapple-shm") +
                    line("both", "u1.2", "libdapple.so.2", "dapple-tcp") +
                    line("new", "u2.0", "libdapple.so.2", "dapple-tcp") +
                    line("future", "u3.0", "libdapple.so.2", "dapple-shm"));
    std::vector<std::string> names = listed();
    CHECK(names.front() == "dapple");
    for (const char* unlisted : {"dapple-shm", "dapple-tcp"}) {
        CHECK(std::ranges::count(names, unlisted) == 0);
    }
    const auto lines = std::ranges::find(names, "old");
    CHECK(std::vector(lines, names.end()) ==
          std::vector<std::string>{"old", "both", "new", "OpenIB-cma"});

    const std::string shm = Ia("dapple-shm").adapter(), tcp = Ia("dapple-tcp").adapter();
    REQUIRE(shm != tcp);
    CHECK(Ia("old").adapter() == shm);
    CHECK(Ia("new").adapter() == tcp);
    CHECK(Ia("both").adapter() == tcp);
    CHECK(DAT_GET_TYPE(Ia("OpenIB-cma").status) == DAT_PROVIDER_NOT_FOUND);
    CHECK(Ia("future").status == missing(DAT_MAJOR_NOT_FOUND));
    CHECK(Ia("nameless").status == missing(DAT_NAME_NOT_REGISTERED));
    CHECK(DAT2_GET_SUBTYPE(open_as_dat2("old")) == DAT2_MAJOR_NOT_FOUND);
}

TEST_CASE("a program must ask for DAT 1.2 or earlier") {
    const Conf conf("");
    ok(Ia("dapple-shm", 1, 1).status);
    CHECK(Ia("dapple-shm", 1, 3).status == missing(DAT_MINOR_NOT_FOUND));
    CHECK(Ia("dapple-shm", 2, 0).status == missing(DAT_MAJOR_NOT_FOUND));
    DAT_HANDLE out = DAT_HANDLE_NULL;
    CHECK(dat_ia_open(nullptr, 8, &out, &out) == bad_argument(1));
    CHECK(dat_ia_close(&out, DAT_CLOSE_ABRUPT_FLAG) ==
          failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
}

TEST_CASE("DAPPLE_ADAPTER serves a name that a program has built in") {
    const Conf conf("");
    const std::string tcp = Ia("dapple-tcp").adapter();
    setenv("DAPPLE_ADAPTER", "dapple-tcp", 1);
    CHECK(Ia("OpenIB-cma-name").adapter() == tcp);
    CHECK(listed() == std::vector<std::string>{"dapple-tcp"});
    unsetenv("DAPPLE_ADAPTER");
}

TEST_CASE("a third party's 1.2 provider is called untranslated, beside Dapple's") {
    const Conf conf(line("vendor", "u1.2", kDat1Provider, "its own data"));
    CHECK(std::ranges::count(listed(), "vendor") == 1);
    CHECK(DAT2_GET_SUBTYPE(open_as_dat2("vendor")) == DAT2_MAJOR_NOT_FOUND);
    CHECK(Ia("vendor", 1, 2, 0).status == bad_argument(2));

    for (int round = 0; round < 2; ++round) {
        const Node own;
        const Ia ia("vendor");
        CHECK(Ia("vendor").adapter() == "its own data");
        CHECK(ia.attributes().max_rdma_size == DAT_IA_FIELD_ALL);
        DAT_PZ_HANDLE pz = DAT_HANDLE_NULL;
        ok(dat_pz_create(ia.handle, &pz));
        CHECK(dat_pz_free(pz) == bad_argument(2));
        CHECK(dat_pz_query(pz, DAT_PZ_FIELD_ALL, nullptr) == DAT_NOT_IMPLEMENTED);
        CHECK(dat_ia_close(ia.handle, DAT_CLOSE_GRACEFUL_FLAG) == bad_argument(2));
        CHECK(ia.adapter() == "its own data");

        CHECK(dat_pz_free(own.pz) == failure(DAT_INVALID_STATE, DAT_INVALID_STATE_PZ_IN_USE));
        CHECK(dat_pz_free(nullptr) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_PZ));
    }
}

// A third party's 2.0 provider, which gives whatever a case has put here. Its one object is an IA
// and any other kind.
struct Scripted {
    Scripted() {
        script = this;
        table.ia_open_func = [](char*, int, DAT2_HANDLE*, DAT2_HANDLE* ia) -> DAT2_RETURN {
            *ia = &script->object;
            return DAT2_SUCCESS;
        };
        table.ia_close_func = [](DAT2_HANDLE, DAT2_CLOSE_FLAGS) -> DAT2_RETURN { return 0; };
        table.ia_query_func = [](auto, auto, auto, auto* ia, auto, auto* provider) -> DAT2_RETURN {
            if (ia != nullptr) *ia = script->ia_attributes;
            if (provider != nullptr) {
                std::memcpy(static_cast<void*>(provider), &script->attributes, sizeof *provider);
            }
            return DAT2_SUCCESS;
        };
        table.pz_free_func = [](auto) { return script->status; };
        table.evd_dequeue_func = [](auto, auto* out) { return *out = script->event, 0U; };
        table.srq_query_func = [](auto, auto, auto* out) { return *out = script->srq, 0U; };
        table.ep_query_func = [](auto, auto, auto* out) { return *out = script->ep, 0U; };
        table.ep_get_status_func = [](auto, auto* state, auto, auto) {
            return *state = script->ep.ep_state, 0U;
        };
        ok(DAT2(registry_add_provider)(&table, &info));
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        ok(dat_ia_open(info.ia_name, 8, &async, &handle));
    }
    Scripted(const Scripted&) = delete;
    ~Scripted() {
        CHECK(dat_ia_close(handle, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
        CHECK(DAT2(registry_remove_provider)(&table, &info) == DAT2_SUCCESS);
    }

    DAT_RETURN translated(DAT2_RETURN type, DAT2_RETURN subtype = DAT2_NO_SUBTYPE) {
        status = DAT2_CLASS_ERROR | type | subtype;
        return dat_pz_free(handle);
    }
    DAT_EVENT dequeued(unsigned number) {
        event.event_number = std::bit_cast<DAT2_EVENT_NUMBER>(number);
        Fenced<DAT_EVENT> out;
        ok(dat_evd_dequeue(handle, out.out()));
        return *out;
    }

    static inline Scripted* script;
    Conf conf{""};
    DAT2_PROVIDER_INFO info{"scripted", 2, 0, DAT2_FALSE};
    DAT2_PROVIDER table{};
    const DAT2_PROVIDER* object = &table;
    DAT_HANDLE handle = DAT_HANDLE_NULL;

    DAT2_RETURN status = DAT2_SUCCESS;
    DAT2_EVENT event{};
    DAT2_SRQ_PARAM srq{};
    DAT2_EP_PARAM ep{};
    DAT2_IA_ATTR ia_attributes{};
    DAT2_PROVIDER_ATTR attributes{};
};

std::string names_of(DAT_RETURN (*describe)(DAT_RETURN, const char**, const char**),
                     DAT_RETURN code) {
    const char *type = nullptr, *subtype = nullptr;
    const bool known = describe(code, &type, &subtype) == DAT_SUCCESS;
    return std::string(known ? "" : "? ") + type + '/' + subtype;
}

TEST_CASE_FIXTURE(Scripted, "a code that both versions have keeps its name") {
    for (unsigned subtype = 0; subtype <= DAT2_THREAD_SAFETY_NOT_FOUND; ++subtype) {
        if (subtype == DAT2_INVALID_HANDLE_CSP || subtype == DAT2_INVALID_STATE_SRQ_SHUTDOWN) {
            continue;
        }
        for (unsigned type = DAT2_ABORT; type <= DAT2_CONN_QUAL_UNAVAILABLE; type += DAT2_ABORT) {
            const DAT_RETURN code = translated(type, subtype);
            REQUIRE((code >> 16) == (status >> 16));
            REQUIRE(names_of(dat_strerror, code) == names_of(DAT2(strerror), status));
        }
    }
    // Either side of each subtype that 2.0 inserted.
#define CHECK_SUBTYPE(name)                                                       \
    CHECK(translated(DAT2_ABORT, DAT2_##name) == failure(DAT_ABORT, DAT_##name)); \
    CHECK(names_of(dat_strerror, failure(DAT_ABORT, DAT_##name)) == "DAT_ABORT/DAT_" #name)
    CHECK_SUBTYPE(INVALID_HANDLE_SRQ);
    CHECK_SUBTYPE(INVALID_HANDLE1);
    CHECK_SUBTYPE(INVALID_STATE_SRQ_IN_USE);
    CHECK_SUBTYPE(PRIVILEGES_READ);
    CHECK_SUBTYPE(THREAD_SAFETY_NOT_FOUND);
#undef CHECK_SUBTYPE
}

TEST_CASE_FIXTURE(Scripted, "a code that only 2.0 has becomes the nearest") {
    CHECK(translated(DAT2_INVALID_HANDLE, DAT2_INVALID_HANDLE_CSP) == failure(DAT_INVALID_HANDLE));
    CHECK(translated(DAT2_INVALID_STATE, DAT2_INVALID_STATE_SRQ_SHUTDOWN) ==
          failure(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_ERROR));
    CHECK(translated(DAT2_RESERVED_LMR) == failure(DAT_INVALID_PARAMETER));
    CHECK(translated(DAT2_PORT_IN_USE) == failure(DAT_CONN_QUAL_IN_USE));
    CHECK(translated(DAT2_COMM_NOT_SUPPORTED) == failure(DAT_MODEL_NOT_SUPPORTED));
    CHECK(translated(DAT2_EXTENSION_BASE, 0x1234) == failure(DAT_INTERNAL_ERROR));
    CHECK(translated(DAT2_NOT_IMPLEMENTED) == DAT_NOT_IMPLEMENTED);
    CHECK(dat_evd_free(handle) == DAT_NOT_IMPLEMENTED);
}

TEST_CASE("dat_strerror knows 1.2's codes and no others") {
    CHECK(names_of(dat_strerror, DAT_SUCCESS) == "DAT_SUCCESS/");
    CHECK(names_of(dat_strerror, DAT_NOT_IMPLEMENTED) == "DAT_NOT_IMPLEMENTED/");
    CHECK(names_of(dat_strerror, DAT2_RESERVED_LMR) == "? unknown error/");
    CHECK(names_of(dat_strerror, failure(DAT_ABORT, DAT_THREAD_SAFETY_NOT_FOUND + 1)) ==
          "? DAT_ABORT/unknown minor error");
    const char* type = nullptr;
    ok(dat_strerror(DAT_QUEUE_FULL, &type, nullptr));
    CHECK(type == std::string("DAT_QUEUE_FULL"));
    CHECK(dat_strerror(DAT_SUCCESS, nullptr, nullptr) == DAT_INVALID_PARAMETER);
}

TEST_CASE_FIXTURE(Scripted, "every event has a form in 1.2") {
    auto& dto = event.event_data.dto_completion_event_data;
    dto = {.transfered_length = ~0U, .operation = DAT2_DTO_RECEIVE, .rmr_context = ~0U};
    for (unsigned code = 0; code <= DAT2_DTO_ERR_LOCAL_MM_ERROR; ++code) {
        dto.status = static_cast<DAT2_DTO_COMPLETION_STATUS>(code);
        for (const unsigned number : {+DAT2_DTO_COMPLETION_EVENT, +DAT2_IB_DTO_EVENT}) {
            const DAT_EVENT out = dequeued(number);
            CHECK(out.event_number == DAT_DTO_COMPLETION_EVENT);
            CHECK(out.event_data.dto_completion_event_data.transfered_length == ~0U);
            CHECK(out.event_data.dto_completion_event_data.status ==
                  std::min<unsigned>(code, DAT_RMR_OPERATION_FAILED));
        }
    }
    CHECK(dequeued(DAT2_RMR_BIND_COMPLETION_EVENT).event_data.rmr_completion_event_data.status ==
          DAT_RMR_OPERATION_FAILED);

    event.event_data.cr_arrival_event_data = {.cr_handle = handle};
    const DAT_EVENT request = dequeued(DAT2_IB_UD_CONNECTION_REQUEST_EVENT);
    CHECK(request.event_number == DAT_CONNECTION_REQUEST_EVENT);
    CHECK(request.event_data.cr_arrival_event_data.cr_handle == handle);

    event.event_data.connect_event_data = {handle, 5, this};
    for (unsigned number = DAT_CONNECTION_EVENT_ESTABLISHED;
         number <= DAT_CONNECTION_EVENT_UNREACHABLE; ++number) {
        CHECK(dequeued(number).event_number == number);
        CHECK(dequeued(number).event_data.connect_event_data.private_data == this);
    }
    event.event_data.asynch_error_event_data = {handle, 2};
    for (unsigned number = DAT_ASYNC_ERROR_EVD_OVERFLOW;
         number <= DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR; ++number) {
        CHECK(dequeued(number).event_number == number);
        CHECK(dequeued(number).event_data.asynch_error_event_data.reason == 2);
    }
    CHECK(dequeued(DAT2_HA_DOWN_TO_1).event_number == DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR);
}

TEST_CASE_FIXTURE(Scripted, "every state has a name in 1.2") {
    for (const auto state :
         {DAT2_SRQ_STATE_ERROR, DAT2_SRQ_STATE_OPERATIONAL, DAT2_SRQ_STATE_SHUTDOWN}) {
        srq.srq_state = state;
        DAT_SRQ_PARAM out{};
        ok(dat_srq_query(handle, DAT_SRQ_FIELD_ALL, &out));
        CHECK(out.srq_state == (state == DAT2_SRQ_STATE_OPERATIONAL ? DAT_SRQ_STATE_OPERATIONAL
                                                                    : DAT_SRQ_STATE_ERROR));
    }
    for (unsigned state = 0; state <= DAT2_EP_STATE_CONNECTED_MULTI_PATH; ++state) {
        ep.ep_state = static_cast<DAT2_EP_STATE>(state);
        DAT_EP_PARAM out{};
        DAT_EP_STATE alone{};
        ok(dat_ep_query(handle, DAT_EP_FIELD_EP_STATE, &out));
        ok(dat_ep_get_status(handle, &alone, nullptr, nullptr));
        CHECK(alone == out.ep_state);
        CHECK(alone == (state > DAT_EP_STATE_COMPLETION_PENDING ? +DAT_EP_STATE_CONNECTED : state));
    }
}

TEST_CASE_FIXTURE(Scripted, "a 2.0 provider that would keep a list of segments is refused") {
    attributes.iov_ownership_on_return = DAT2_IOV_PROVIDER_NOMOD;
    CHECK(Ia(info.ia_name).status == failure(DAT_MODEL_NOT_SUPPORTED));
}

// Gives each 32-bit word a different small value.
template <typename T>
void number_words(T& structure) {
    std::uint32_t words[sizeof(T) / 4];
    std::iota(std::rbegin(words), std::rend(words), 1);
    std::memcpy(static_cast<void*>(&structure), words, sizeof words);
}

// A narrower field must have been widened with zeros.
template <typename Wide, typename Narrow>
bool holds(const Wide& wide, const Narrow& narrow) {
    char expected[sizeof(Wide)] = {};
    std::memcpy(expected, &narrow, sizeof(Narrow));
    return std::memcmp(static_cast<const void*>(&wide), expected, sizeof(Wide)) == 0;
}

#define CHECK_FIELD(_, __, field) CHECK(holds(out->field, given.field));
#define CHECK_FIELDS(...) \
    BOOST_PP_SEQ_FOR_EACH(CHECK_FIELD, _, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))

TEST_CASE_FIXTURE(Scripted, "each attribute of an IA arrives in its place") {
    DAT2_IA_ATTR& given = ia_attributes;
    number_words(given);
    Fenced<DAT_IA_ATTR> out;
    ok(dat_ia_query(handle, nullptr, DAT_IA_FIELD_ALL, out.out(), 0, nullptr));
    CHECK_FIELDS(adapter_name, vendor_name, hardware_version_major, hardware_version_minor,
                 firmware_version_major, firmware_version_minor, ia_address_ptr, max_eps,
                 max_dto_per_ep, max_rdma_read_per_ep_in, max_rdma_read_per_ep_out, max_evds,
                 max_evd_qlen, max_iov_segments_per_dto, max_lmrs, max_lmr_block_size,
                 max_lmr_virtual_address, max_pzs, max_message_size, max_rdma_size, max_rmrs,
                 max_rmr_target_address, max_srqs, max_ep_per_srq, max_recv_per_srq,
                 max_iov_segments_per_rdma_read, max_iov_segments_per_rdma_write, max_rdma_read_in,
                 max_rdma_read_out, max_rdma_read_per_ep_in_guaranteed,
                 max_rdma_read_per_ep_out_guaranteed, num_transport_attr, transport_attr,
                 num_vendor_attr, vendor_attr)

    given.max_iov_segments_per_dto = 1000;
    ok(dat_ia_query(handle, nullptr, DAT_IA_FIELD_ALL, out.out(), 0, nullptr));
    CHECK(out->max_iov_segments_per_dto == 256);
}

TEST_CASE_FIXTURE(Scripted, "each attribute of a provider arrives in its place") {
    DAT2_PROVIDER_ATTR& given = attributes;
    number_words(given);
    Fenced<DAT_PROVIDER_ATTR> out;
    ok(dat_ia_query(handle, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, out.out()));
    CHECK(holds(out->dat_qos_supported, given.dat2_qos_supported));
    CHECK_FIELDS(provider_name, provider_version_major, provider_version_minor,
                 lmr_mem_types_supported, iov_ownership_on_return, completion_flags_supported,
                 is_thread_safe, max_private_data_size, supports_multipath, ep_creator, pz_support,
                 optimal_buffer_alignment, evd_stream_merging_supported, srq_supported,
                 srq_watermarks_supported, srq_ep_pz_difference_supported, srq_info_supported,
                 ep_recv_info_supported, lmr_sync_req, dto_async_return_guaranteed,
                 rdma_write_for_rdma_read_req, num_provider_specific_attr, provider_specific_attr)
}

TEST_CASE_FIXTURE(Scripted, "each parameter of an endpoint arrives in its place") {
    DAT2_EP_PARAM& given = ep;
    number_words(given);
    given.ep_state = DAT2_EP_STATE_RESERVED;
    Fenced<DAT_EP_PARAM> out;
    ok(dat_ep_query(handle, DAT_EP_FIELD_ALL, out.out()));
    CHECK_FIELDS(ia_handle, ep_state, local_ia_address_ptr, local_port_qual, remote_ia_address_ptr,
                 remote_port_qual, pz_handle, recv_evd_handle, request_evd_handle,
                 connect_evd_handle, srq_handle, ep_attr.ep_transport_specific_count,
                 ep_attr.ep_transport_specific, ep_attr.ep_provider_specific_count,
                 ep_attr.ep_provider_specific)
}

}  // namespace
}  // namespace dapple::test
