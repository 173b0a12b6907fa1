// The exported calls that the registry has a part in.

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "adapter/error.h"
#include "base/log.h"
#include "base/non_movable.h"
#include "base/quoting.h"
#include "dapl/core/calls.h"
#include "dapl/registry/boundary.h"
#include "dapl/registry/catalog.h"
#include "dapl/registry/dat1_entry.h"
#include "dapl/registry/dispatch.h"
#include "dapl/registry/foreign_providers.h"
#include "dapl/registry/hooking.h"
#include "dapl/registry/ia_handle.h"
#include "dapl/registry/open_ias.h"
#include "dapl/registry/open_log.h"

namespace dapple::registry {
namespace {

template <typename T>
T& required(T* pointer, int position) {
    require_argument(pointer != nullptr, position);
    return *pointer;
}

std::string_view ia_name(const char* name, int position) {
    const std::size_t length = ::strnlen(&required(name, position), DAT_NAME_MAX_LENGTH);
    require_argument(length < DAT_NAME_MAX_LENGTH, position);
    return {name, length};
}

struct Dat1Caller {
    bool got_native_provider = false;
};

// Set while libdat.so.1 is the caller, which the hooks in between have no argument for.
thread_local Dat1Caller* dat1_caller = nullptr;

// Sets that for as long as it lives.
class CalledBy : NonMovable {
public:
    explicit CalledBy(Dat1Caller* caller) noexcept : outer_(std::exchange(dat1_caller, caller)) {}
    ~CalledBy() { dat1_caller = outer_; }

private:
    Dat1Caller* outer_;
};

DAT_RETURN open_ia(Route& route, DAT_COUNT async_evd_length, DAT_EVD_HANDLE& async_evd,
                   DAT_IA_HANDLE& ia) {
    return open_and_record(route.table, ia,
                           [&] { return route.open_ia(async_evd_length, &async_evd, &ia); });
}

DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    const DAT_RETURN status = at_boundary([&] {
        return close_and_forget(
            ia, [&] { return call_provider<&DAT_PROVIDER::ia_close_func>(ia, flags); });
    });
    if (status == DAT_SUCCESS) log_at(LogLevel::info, "closed IA %p", ia);
    return status;
}

// libdat.so.1 converts each list of segments on its stack, so a provider must not keep it.
void close_if_it_keeps_segments(DAT_IA_HANDLE ia, std::string_view name) {
    DAT_PROVIDER_ATTR attributes{};
    call_provider<&DAT_PROVIDER::ia_query_func>(ia, nullptr, DAT_IA_FIELD_NONE, nullptr,
                                                DAT_PROVIDER_FIELD_IOV_OWNERSHIP, &attributes);
    if (attributes.iov_ownership_on_return == DAT_IOV_CONSUMER) return;
    ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
    throw Error(DAT_MODEL_NOT_SUPPORTED, DAT_NO_SUBTYPE,
                "the DAT 2.0 provider of " + quoted_text(name) +
                    " keeps the segment lists that are posted, so it cannot serve a DAT 1.2 "
                    "program. Give the IA a u1.2 line in dat.conf");
}

DAT_RETURN ia_open(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen, DAT_EVD_HANDLE* async_evd,
                   DAT_IA_HANDLE* ia, DAT_UINT32 version_major, DAT_UINT32 version_minor,
                   DAT_BOOLEAN thread_safe) {
    Dat1Caller* const dat1 = dat1_caller;
    const CalledBy provider(nullptr);  // which may open IAs of its own
    const DAT_RETURN result = at_boundary([&] {
        read_log_settings();
        const std::string_view wanted = ia_name(name, 1);
        DAT_EVD_HANDLE& evd_out = required(async_evd, 3);
        DAT_IA_HANDLE& ia_out = required(ia, 4);
        Route route = find_route(wanted, {{version_major, version_minor},
                                          thread_safe != DAT_FALSE,
                                          dat1 != nullptr ? kDat1Version : kOwnVersion});
        const DAT_RETURN status = open_ia(route, async_evd_qlen, evd_out, ia_out);
        if (dat1 != nullptr) {
            dat1->got_native_provider = route.info.dapl_version_major == kDat1Version.major;
            if (status == DAT_SUCCESS && route.own == nullptr && !dat1->got_native_provider) {
                close_if_it_keeps_segments(ia_out, wanted);
            }
        }
        if (status == DAT_SUCCESS) log_opened(route, wanted, ia_out);
        return status;
    });
    if (result != DAT_SUCCESS) log_refused(name, result);
    return result;
}

// The provider gets the name in place of a handle.
DAT_RETURN open_query(DAT_NAME_PTR name, DAT_IA_HANDLE* ia, DAT_IA_ATTR_MASK ia_mask,
                      DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                      DAT_PROVIDER_ATTR* provider_attr) {
    return at_boundary([&] {
        const std::string_view wanted = ia_name(name, 1);
        const DAT_IA_HANDLE& ia_out = required(ia, 2);
        Route route = find_route(wanted);
        const auto extension = route.table->handle_extendedop_func;
        if (extension == nullptr) return failure(DAT_NOT_IMPLEMENTED);
        return open_and_record(route.table, ia_out, [&] {
            return call_with_list(extension, route.info.ia_name, DAT_IB_OPEN_QUERY_OP, ia, ia_mask,
                                  ia_attr, provider_mask, provider_attr);
        });
    });
}

DAT_RETURN close_query(DAT_IA_HANDLE ia) {
    return at_boundary([&] {
        return close_and_forget(ia, [&] {
            const auto extension = DAT_HANDLE_TO_PROVIDER(ia)->handle_extendedop_func;
            if (extension == nullptr) return failure(DAT_NOT_IMPLEMENTED);
            return call_with_list(extension, ia, DAT_IB_CLOSE_QUERY_OP);
        });
    });
}

DAT_RETURN list_providers(DAT_COUNT capacity, DAT_COUNT* count, DAT_PROVIDER_INFO* entries[]) {
    return at_boundary([&] {
        DAT_COUNT& count_out = required(count, 2);
        const auto ias = list_ias(dat1_caller != nullptr ? kDat1Version : kOwnVersion);
        const auto total = static_cast<DAT_COUNT>(ias.size());
        // This is how a program asks for the number, and it expects the error.
        if (capacity == 0) count_out = total;
        require_argument(capacity > 0, 1);
        const DAT_COUNT given = std::min(capacity, total);
        required(entries, 3);
        for (DAT_COUNT i = 0; i < given; ++i) required(entries[i], 3);
        for (DAT_COUNT i = 0; i < given; ++i) *entries[i] = ias[i];
        count_out = given;
        return DAT_SUCCESS;
    });
}

// An IA that is open just long enough to be asked about another.
class Witness : NonMovable {
public:
    explicit Witness(std::string_view name) : route_(find_route(name)) {
        DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
        const DAT_RETURN status = open_ia(route_, kAsyncEvdLength, async_evd, ia_);
        if (status != DAT_SUCCESS) {
            throw Error(static_cast<DAT_RETURN_TYPE>(DAT_GET_TYPE(status)),
                        static_cast<DAT_RETURN_SUBTYPE>(DAT_GET_SUBTYPE(status)));
        }
    }
    ~Witness() { ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG); }

    DAT_HA_RELATIONSHIP relation_to(Witness& other) const {
        DAT_BOOLEAN related = DAT_FALSE;
        const DAT_RETURN status =
            dispatch<&DAT_PROVIDER::ia_ha_related_func, DAT_INVALID_HANDLE_IA>(
                ia_, other.route_.info.ia_name, &related);
        if (status != DAT_SUCCESS) return DAT_HA_UNKNOWN;
        return related != DAT_FALSE ? DAT_HA_TRUE : DAT_HA_FALSE;
    }

private:
    static constexpr DAT_COUNT kAsyncEvdLength = 8;

    Route route_;
    DAT_IA_HANDLE ia_ = DAT_HANDLE_NULL;
};

DAT_HA_RELATIONSHIP verdict(DAT_HA_RELATIONSHIP first, DAT_HA_RELATIONSHIP second) {
    if (first == DAT_HA_UNKNOWN) return second;
    return second == DAT_HA_UNKNOWN || second == first ? first : DAT_HA_CONFLICTING;
}

DAT_RETURN providers_related(DAT_NAME_PTR first_name, DAT_NAME_PTR second_name,
                             DAT_HA_RELATIONSHIP* relationship) {
    return at_boundary([&] {
        DAT_HA_RELATIONSHIP& answer = required(relationship, 3);
        Witness first(ia_name(first_name, 1));
        Witness second(ia_name(second_name, 2));
        answer = verdict(first.relation_to(second), second.relation_to(first));
        return DAT_SUCCESS;
    });
}

}  // namespace

void enter_registry_calls(DAPPLE_CALLS& calls) {
    calls.registry_list_providers = list_providers;
    calls.registry_providers_related = providers_related;
    calls.ia_open = ia_open;
    calls.ia_close = ia_close;
    calls.ib_open_query = open_query;
    calls.ib_close_query = close_query;
}

}  // namespace dapple::registry

// Only at global scope do these take on the public visibility of their declarations.
using namespace dapple;
using namespace dapple::registry;

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 version_major, DAT_UINT32 version_minor,
                        DAT_BOOLEAN thread_safe) {
    return outermost().ia_open(name, async_evd_qlen, async_evd, ia, version_major, version_minor,
                               thread_safe);
}

DAT_RETURN dapple_dat1_ia_open(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen,
                               DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
                               DAT_UINT32 version_major, DAT_UINT32 version_minor,
                               DAT_BOOLEAN thread_safe, bool* is_native) {
    Dat1Caller caller;
    const CalledBy scope(&caller);
    const DAT_RETURN status = dat_ia_openv(name, async_evd_qlen, async_evd, ia, version_major,
                                           version_minor, thread_safe);
    *is_native = caller.got_native_provider;
    return status;
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    return outermost().ia_close(ia, flags);
}

// Programs get the provider's own pointer, so both directions are the identity.
DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE ia, DAT_IA_HANDLE* counterpart) {
    return at_boundary([&] {
        if (!is_open(ia)) throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
        required(counterpart, 2) = ia;
        return DAT_SUCCESS;
    });
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* entries[]) {
    return outermost().registry_list_providers(capacity, count, entries);
}

DAT_RETURN dapple_dat1_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                      DAT_PROVIDER_INFO* entries[]) {
    Dat1Caller caller;
    const CalledBy scope(&caller);
    return dat_registry_list_providers(capacity, count, entries);
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return at_boundary([&] {
        const DAT_PROVIDER& table = required(provider, 1);
        ia_name(required(info, 2).ia_name, 2);
        add_provider(table, *info);
        return DAT_SUCCESS;
    });
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info) {
    return at_boundary([&] {
        required(provider, 1);
        remove_provider(required(info, 2));
        return DAT_SUCCESS;
    });
}

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first_name, DAT_NAME_PTR second_name,
                                          DAT_HA_RELATIONSHIP* relationship) {
    return outermost().registry_providers_related(first_name, second_name, relationship);
}
