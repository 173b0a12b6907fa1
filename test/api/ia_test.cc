// The registry, IAs, protection zones, and the calls that take any object.

#include <dat2/dat_registry.h>
#include <dirent.h>
#include <fcntl.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

bool equal(const char* one, const char* other) { return std::strcmp(one, other) == 0; }

std::vector<int> numbers_in(const char* folder) {
    std::vector<int> numbers;
    DIR* listing = opendir(folder);
    REQUIRE(listing != nullptr);
    while (const dirent* entry = readdir(listing)) {
        if (entry->d_name[0] != '.') numbers.push_back(std::strtol(entry->d_name, nullptr, 10));
    }
    closedir(listing);
    return numbers;
}

TEST_CASE("registry: the IA is listed, and a list that is too short is refused") {
    std::optional<Setting> chosen;
    if (device().unlisted) chosen.emplace("DAPPLE_ADAPTER", device().name);
    std::vector<DAT_PROVIDER_INFO> entries(128);
    DAT_PROVIDER_INFO* pointers[128];
    for (int i = 0; i < 128; ++i) pointers[i] = &entries[i];
    DAT_COUNT count = 0;
    ok(dat_registry_list_providers(128, &count, pointers));
    int matches = 0;
    for (int i = 0; i < count; ++i) {
        if (!equal(entries[i].ia_name, device().name)) continue;
        ++matches;
        CHECK(entries[i].dapl_version_major == 2);
    }
    CHECK(matches == 1);

    DAT_COUNT needed = 0;
    fails(dat_registry_list_providers(0, &needed, nullptr), DAT_INVALID_PARAMETER);
    CHECK(needed == count);
    fails(dat_registry_list_providers(128, nullptr, pointers), DAT_INVALID_PARAMETER);
}

TEST_CASE("registry: an IA is related to itself") {
    char absent[] = "no-such-ia";
    DAT_HA_RELATIONSHIP relationship = DAT_HA_UNKNOWN;
    ok(dat_registry_providers_related(device().name, device().name, &relationship));
    CHECK(relationship == DAT_HA_TRUE);
    fails(dat_registry_providers_related(device().name, absent, &relationship),
          DAT_PROVIDER_NOT_FOUND);
    fails(dat_registry_providers_related(device().name, device().name, nullptr),
          DAT_INVALID_PARAMETER);
}

TEST_CASE("registry: a program adds and removes a provider of its own") {
    static DAT_PROVIDER provider{.device_name = "home-made"};
    provider.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE*) {
        return DAT_RETURN{DAT_INTERRUPTED_CALL};
    };
    DAT_PROVIDER_INFO info{"home-made", 2, 0, DAT_FALSE};
    const auto open = [&] {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
        return dat_ia_open(info.ia_name, 8, &async, &ia);
    };
    ok(dat_registry_add_provider(&provider, &info));
    fails(dat_registry_add_provider(&provider, &info), DAT_PROVIDER_ALREADY_REGISTERED);
    fails(open(), DAT_INTERRUPTED_CALL);
    ok(dat_registry_remove_provider(&provider, &info));
    fails(open(), DAT_PROVIDER_NOT_FOUND);
    fails(dat_registry_add_provider(nullptr, &info), DAT_INVALID_PARAMETER);
    fails(dat_registry_remove_provider(&provider, nullptr), DAT_INVALID_PARAMETER);
}

TEST_CASE("strerror: every type and subtype has a name of its own") {
    const char* type = nullptr;
    const char* subtype = nullptr;
    ok(dat_strerror(DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE_EP, &type, &subtype));
    CHECK(equal(type, "DAT_INVALID_HANDLE"));
    CHECK(equal(subtype, "DAT_INVALID_HANDLE_EP"));

    std::vector<DAT_RETURN> codes = {DAT_NOT_IMPLEMENTED};
    for (DAT_RETURN code = 0; code <= DAT_COMM_NOT_SUPPORTED; code += 1 << 16)
        codes.push_back(code);
    for (DAT_RETURN code = 1; code <= DAT_THREAD_SAFETY_NOT_FOUND; ++code) codes.push_back(code);
    std::vector<const char*> names;
    for (const DAT_RETURN code : codes) {
        ok(dat_strerror(code, &type, &subtype));
        const char* name = DAT_GET_SUBTYPE(code) != 0 ? subtype : type;
        CHECK(std::strncmp(name, "DAT_", 4) == 0);
        for (const char* earlier : names) REQUIRE_FALSE(equal(earlier, name));
        names.push_back(name);
    }
    fails(dat_strerror(999 << 16, &type, &subtype), DAT_INVALID_PARAMETER);
    fails(dat_strerror(DAT_SUCCESS, nullptr, &subtype), DAT_INVALID_PARAMETER);
}

TEST_CASE("IA: it opens for either thread safety, but for no other version") {
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    const auto open = [&](DAT_UINT32 major, DAT_BOOLEAN thread_safe) {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        return dat_ia_openv(device().name, 8, &async, &ia, major, 0, thread_safe);
    };
    for (const DAT_BOOLEAN thread_safe : {DAT_FALSE, DAT_TRUE}) {
        ok(open(2, thread_safe));
        ok(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
    }
    fails(open(3, DAT_FALSE), DAT_PROVIDER_NOT_FOUND);
}

TEST_CASE_FIXTURE(Node, "IA: its attributes are those that programs look for") {
    DAT_EVD_HANDLE queried_async = DAT_HANDLE_NULL;
    DAT_IA_ATTR attributes{};
    DAT_PROVIDER_ATTR provider{};
    ok(dat_ia_query(ia, &queried_async, DAT_IA_FIELD_ALL, &attributes, DAT_PROVIDER_FIELD_ALL,
                    &provider));
    CHECK(queried_async == async);
    CHECK(query_evd(async).evd_flags == DAT_EVD_ASYNC_FLAG);
    CHECK(query_evd(async).evd_qlen >= 16);

    CHECK(attributes.adapter_name[0] != '\0');
    CHECK(attributes.ia_address_ptr->sa_family == device().family());
    CHECK(attributes.extension_supported == DAT_EXTENSION_IB);
    CHECK(attributes.extension_version == 209);
    for (const DAT_COUNT most :
         {attributes.max_eps, attributes.max_evds, attributes.max_lmrs, attributes.max_pzs,
          attributes.max_evd_qlen, attributes.max_dto_per_ep}) {
        CHECK(most >= 1000);
    }
    CHECK((attributes.max_srqs > 0) == (provider.srq_supported == DAT_TRUE));

    CHECK(provider.dapl_version_major == 2);
    CHECK(provider.dapl_version_minor == 0);
    CHECK(provider.max_private_data_size >= 48);
    CHECK(provider.ep_creator == DAT_PSP_CREATES_EP_IFASKED);
    CHECK(provider.iov_ownership_on_return == DAT_IOV_CONSUMER);
    for (const auto& row : provider.evd_stream_merging_supported) {
        for (const DAT_BOOLEAN merges : row) CHECK(merges == DAT_TRUE);
    }
    CHECK(equal(named_attribute(provider, "DAT_IB_RDMA_READ"), "TRUE"));
    CHECK(equal(named_attribute(provider, DAT_IB_ATTR_COUNTERS), "TRUE"));
    CHECK(equal(named_attribute(provider, DAT_IB_ATTR_CMP_AND_SWAP), "TRUE") == device().atomics);
    CHECK(std::strtol(named_attribute(provider, "DAT_IB_TRANSPORT_MTU"), nullptr, 10) >= 256);
    CHECK_FALSE(equal(named_attribute(provider, DAT_IB_COLL_BARRIER), "TRUE"));

    // A device must not escape the tests of a feature by hiding it.
    if (device().iwarp) return;
    CHECK(device().windows_for_ep == !device().lacks_windows);
    CHECK(device().shared_queues);
    CHECK(device().atomics);
    CHECK(device().immediate_data);
    CHECK(device().datagrams == !device().iwarp);
}

TEST_CASE_FIXTURE(Node, "IA: a second open may do without an async EVD of its own") {
    DAT_EVD_HANDLE existing = DAT_EVD_ASYNC_EXISTS;
    DAT_IA_HANDLE second = DAT_HANDLE_NULL;
    ok(dat_ia_open(device().name, 0, &existing, &second));
    CHECK((existing == async || existing == DAT_EVD_OUT_OF_SCOPE));

    DAT_EVD_HANDLE queue = DAT_HANDLE_NULL;
    ok(dat_evd_create(second, 1, DAT_HANDLE_NULL, DAT_EVD_SOFTWARE_FLAG, &queue));
    ok(post_software(queue, 1));
    fails(post_software(queue, 2), DAT_QUEUE_FULL);
    if (existing == async) expect_async(async, DAT_ASYNC_ERROR_EVD_OVERFLOW, queue);
    ok(dat_ia_close(second, DAT_CLOSE_ABRUPT_FLAG));
    CHECK(query_evd(async).ia_handle == ia);

    existing = pz;
    fails(dat_ia_open(device().name, 0, &existing, &second), DAT_INVALID_HANDLE);
}

TEST_CASE_FIXTURE(Node, "IA: a shared async EVD that is freed stays out of scope") {
    DAT_EVD_HANDLE shared = evd(DAT_EVD_ASYNC_FLAG);
    DAT_IA_HANDLE second = DAT_HANDLE_NULL;
    ok(dat_ia_open(device().name, 0, &shared, &second));
    ok(dat_evd_free(shared));

    // Even once another EVD has its handle.
    for (DAT_EVD_HANDLE other = evd(DAT_EVD_ASYNC_FLAG); other != shared;) {
        ok(dat_evd_free(other));
        other = evd(DAT_EVD_ASYNC_FLAG);
    }
    DAT_EVD_HANDLE reported = DAT_HANDLE_NULL;
    ok(dat_ia_query(second, &reported, 0, nullptr, 0, nullptr));
    CHECK(reported == DAT_EVD_OUT_OF_SCOPE);
    ok(dat_ia_close(second, DAT_CLOSE_ABRUPT_FLAG));
}

TEST_CASE("IA: a graceful close refuses while any object remains") {
    const struct {
        DAT_HANDLE (*make)(Node&);
        DAT_RETURN (*free)(DAT_HANDLE);
    } kinds[] = {
        {[](Node& node) { return node.zone(); }, dat_pz_free},
        {[](Node& node) { return node.cno(); }, dat_cno_free},
        {[](Node& node) { return node.evd(DAT_EVD_DTO_FLAG); }, dat_evd_free},
    };
    for (const auto& kind : kinds) {
        Node node;
        ok(dat_pz_free(node.pz));
        const DAT_HANDLE object = kind.make(node);
        fails(node.close(DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
        ok(kind.free(object));
        const DAT_IA_HANDLE ia = node.ia;
        ok(node.close(DAT_CLOSE_GRACEFUL_FLAG));
        fails(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_HANDLE);
    }
}

TEST_CASE_FIXTURE(Pair, "IA: a graceful close succeeds after a connection has come and gone") {
    expect_traffic(client, server);
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
    for (const Endpoint& ep : {client, server}) {
        ok(dat_ep_free(ep.handle));
        for (const DAT_EVD_HANDLE evd : {ep.receives, ep.requests, ep.connections}) {
            ok(dat_evd_free(evd));
        }
    }
    for (Node* node : {&near, &far}) {
        ok(dat_pz_free(node->pz));
        ok(node->close(DAT_CLOSE_GRACEFUL_FLAG));
    }
}

TEST_CASE_FIXTURE(Pair, "IA: an abrupt close frees every object and ends its connections") {
    const Listener listener = far.listen();
    const Region region = far.region(64);
    ok(server.receive(region));
    std::vector<DAT_HANDLE> objects = {far.ia,        far.async,    far.pz,     far.cno(),
                                       server.handle, listener.psp, region.lmr, server.requests};
    if (device().shared_queues) objects.push_back(far.srq(4));
    if (device().windows) {
        objects.push_back(far.rmr());
        server.expose(objects.back(), region, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
    }
    ok(near.endpoint().connect(listener));
    objects.push_back(listener.next_request());

    ok(far.close(DAT_CLOSE_ABRUPT_FLAG));
    client.expect_end();
    for (const DAT_HANDLE object : objects) {
        DAT_HANDLE_TYPE type{};
        fails(dat_get_handle_type(object, &type), DAT_INVALID_HANDLE);
    }
}

TEST_CASE("IA: its descriptors are close-on-exec, and a close leaves none of them and no thread") {
    // The first use may start things that last, such as librdmacm's devices or TSan's thread.
    { const Pair first; }
    pause_for(kMoment);
    const std::vector<int> descriptors = numbers_in("/proc/self/fd");
    const std::size_t threads = numbers_in("/proc/self/task").size();
    const auto inheritable = [] {
        int count = 0;
        for (const int fd : numbers_in("/proc/self/fd")) count += fcntl(fd, F_GETFD) == 0;
        return count;
    };
    const int inherited = inheritable();
    {
        Pair pair;
        pair.expect_traffic(pair.client, pair.server);
        pair.far.listen();
        CHECK(inheritable() == inherited);
    }
    CHECK(numbers_in("/proc/self/fd").size() == descriptors.size());
    CHECK(eventually([&] { return numbers_in("/proc/self/task").size() <= threads; }));
}

TEST_CASE_FIXTURE(Node, "PZ: it cannot be freed while anything is in it") {
    DAT_PZ_PARAM param{};
    ok(dat_pz_query(pz, DAT_PZ_FIELD_ALL, &param));
    CHECK(param.ia_handle == ia);

    const auto expect_in_use_until = [&](DAT_RETURN (*free)(DAT_HANDLE), DAT_HANDLE member) {
        fails(dat_pz_free(pz), DAT_INVALID_STATE);
        ok(free(member));
        ok(dat_pz_free(pz));
        pz = zone();
    };
    expect_in_use_until(dat_lmr_free, region(8).lmr);
    expect_in_use_until(dat_ep_free, endpoint().handle);
    if (device().windows) expect_in_use_until(dat_rmr_free, rmr());
    if (device().shared_queues) expect_in_use_until(dat_srq_free, srq(4));
}

TEST_CASE_FIXTURE(Node, "EVD: it cannot be freed while anything reports to it") {
    const Endpoint ep = endpoint();
    const Listener listener = listen();
    const DAT_EVD_HANDLE used[] = {ep.receives, ep.requests, ep.connections, listener.evd};
    for (const DAT_EVD_HANDLE queue : used) fails(dat_evd_free(queue), DAT_INVALID_STATE);
    ok(dat_ep_free(ep.handle));
    ok(dat_psp_free(listener.psp));
    for (const DAT_EVD_HANDLE queue : used) ok(dat_evd_free(queue));
}

TEST_CASE_FIXTURE(Node, "objects: many of each kind live at once") {
    const Bytes memory = allocate(kKiB);
    const Endpoint model = endpoint();
    std::vector<Region> regions;
    std::vector<DAT_EP_HANDLE> endpoints(rounds(1000));
    for (DAT_EP_HANDLE& ep : endpoints) {
        const DAT_PZ_HANDLE own_zone = zone();
        const DAT_EVD_HANDLE queue = evd(DAT_EVD_DTO_FLAG, 8, cno());
        regions.push_back(enrol(memory, kEveryAccess, own_zone));
        const DAT_EP_ATTR attributes = endpoint_attributes();
        ok(dat_ep_create(ia, own_zone, queue, queue, model.connections, &attributes, &ep));
    }
    for (std::size_t i = 0; i < endpoints.size(); ++i) {
        const Endpoint ep{endpoints[i]};
        ok(ep.receive(regions[i]));
        fails(ep.receive(regions[(i + 1) % regions.size()]), DAT_PROTECTION_VIOLATION);
    }
}

}  // namespace
}  // namespace dapple::test
