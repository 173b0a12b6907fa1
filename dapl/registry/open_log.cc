#include "dapl/registry/open_log.h"

#include <cstring>
#include <new>

#include "base/log.h"
#include "base/quoting.h"
#include "base/socket_address.h"

namespace dapple::registry {

void log_opened(const Route& route, std::string_view name, DAT_IA_HANDLE ia) noexcept try {
    if (!is_logged(LogLevel::info)) return;
    std::string served_by = "another provider's";
    if (route.own != nullptr) {
        DAT_IA_ATTR attributes{};
        route.table->ia_query_func(ia, nullptr, DAT_IA_FIELD_ALL, &attributes,
                                   DAT_PROVIDER_FIELD_NONE, nullptr);
        const auto address = SocketAddress::from(attributes.ia_address_ptr);
        served_by = quoted_text(attributes.adapter_name) + " at " +
                    address.value_or(SocketAddress()).host_text();
    }
    log_at(LogLevel::info, "opened IA %s as %p: %s", quoted_text(name).c_str(), ia,
           served_by.c_str());
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the line is lost
}

void log_refused(const char* name, DAT_RETURN status) noexcept try {
    if (!is_logged(LogLevel::warning) || name == nullptr) return;
    const char* type = nullptr;
    const char* subtype = nullptr;
    dat_strerror(status, &type, &subtype);
    log_at(LogLevel::warning, "cannot open IA %s: %s %s",
           quoted_text({name, ::strnlen(name, DAT_NAME_MAX_LENGTH)}).c_str(), type, subtype);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the line is lost
}

}  // namespace dapple::registry
