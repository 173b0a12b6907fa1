// A third party's provider, for the registry's tests. Its handles really are freed, most of its
// table is null, and it calls the registry back wherever a real provider might.

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#include "dapl/registry/ia_handle.h"

namespace {

// The instance data is the IA's adapter name. "decline" registers nothing, "fail" does not open,
// "busy" refuses a graceful close, "mute" cannot say what it is related to, and an IA is related to
// the one that its data names.
struct Device {
    DAT_PROVIDER table;
    std::string data;
};

struct Ia {
    const DAT_PROVIDER* table;
    const Device* device;
};

std::mutex mutex;
std::map<std::string, Device> devices;
std::atomic<unsigned> inits;

const Device& device_of(DAT_IA_HANDLE ia) { return *static_cast<Ia*>(ia)->device; }

DAT_RETURN open_ia(DAT_NAME_PTR name, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
    DAT_IA_HANDLE unused = DAT_HANDLE_NULL;
    if (dats_get_ia_handle(&unused, &unused) == DAT_SUCCESS) return DAT_INTERNAL_ERROR;
    const std::lock_guard lock(mutex);
    const Device& device = devices.at(name);
    if (device.data == "fail") return DAT_CLASS_ERROR | DAT_INSUFFICIENT_RESOURCES;
    *ia = new Ia{&device.table, &device};
    return DAT_SUCCESS;
}

DAT_RETURN close_ia(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    DAT_IA_HANDLE known_as = DAT_HANDLE_NULL;
    if (const DAT_RETURN status = dats_get_ia_handle(ia, &known_as)) return status;
    if (flags == DAT_CLOSE_GRACEFUL_FLAG && device_of(ia).data == "busy") {
        return DAT_CLASS_ERROR | DAT_INVALID_STATE;
    }
    delete static_cast<Ia*>(ia);
    return DAT_SUCCESS;
}

// The hardware version is the number of calls of dat_provider_init so far.
DAT_RETURN query_ia(DAT_IA_HANDLE ia, DAT_EVD_HANDLE*, DAT_IA_ATTR_MASK, DAT_IA_ATTR* attr,
                    DAT_PROVIDER_ATTR_MASK, DAT_PROVIDER_ATTR*) {
    std::snprintf(attr->adapter_name, sizeof attr->adapter_name, "%s", device_of(ia).data.c_str());
    attr->hardware_version_major = inits;
    return DAT_SUCCESS;
}

DAT_RETURN related(DAT_IA_HANDLE ia, DAT_NAME_PTR other, DAT_BOOLEAN* answer) {
    if (device_of(ia).data == "mute") return DAT_CLASS_ERROR | DAT_NOT_IMPLEMENTED;
    *answer = device_of(ia).data == other ? DAT_TRUE : DAT_FALSE;
    return DAT_SUCCESS;
}

// Any other operation stores its first argument through its second.
DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list arguments) {
    if (op == DAT_IB_CLOSE_QUERY_OP) return close_ia(handle, DAT_CLOSE_ABRUPT_FLAG);
    if (op != DAT_IB_OPEN_QUERY_OP) {
        const int value = va_arg(arguments, int);
        *va_arg(arguments, DAT_UINT64*) = value;
        return DAT_SUCCESS;
    }
    auto* ia = va_arg(arguments, DAT_IA_HANDLE*);
    const auto mask = va_arg(arguments, DAT_IA_ATTR_MASK);
    auto* attr = va_arg(arguments, DAT_IA_ATTR*);
    if (const DAT_RETURN status = open_ia(static_cast<char*>(handle), 0, nullptr, ia)) {
        return status;
    }
    return query_ia(*ia, nullptr, mask, attr, 0, nullptr);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void dat_provider_init(const DAT_PROVIDER_INFO* info,
                                                                 const char* instance_data) {
    ++inits;
    const std::lock_guard lock(mutex);
    const DAT_PROVIDER table{.ia_open_func = open_ia,
                             .ia_query_func = query_ia,
                             .ia_close_func = close_ia,
                             .ia_ha_related_func = related,
                             .handle_extendedop_func = extension};
    const auto [device, is_new] = devices.emplace(info->ia_name, Device{table, instance_data});
    if (!is_new) std::abort();  // the last init had no fini
    if (device->second.data != "decline") dat_registry_add_provider(&device->second.table, info);
}

extern "C" [[gnu::visibility("default")]] void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    const std::lock_guard lock(mutex);
    dat_registry_remove_provider(&devices.at(info->ia_name).table, info);
    devices.erase(info->ia_name);
}
