// libdapple.so.2: Dapple as a provider, beneath a registry that is not its own.

#include <dat2/dat_registry.h>

#include <list>

#include "base/process_wide.h"
#include "dapl/provider.h"
#include "dapl/provider_info.h"
#include "dapl/registry/boundary.h"
#include "dapl/registry/built_in_choice.h"
#include "dapl/registry/ia_handle.h"
#include "dapl/registry/report.h"

namespace dapple {
namespace {

// The registry names only the IA when it is done, and then wants the table back as well.
constinit ProcessWide<std::list<const Provider*>> served;

// The registry knows an IA only once dat_ia_open has returned it.
DAT_IA_HANDLE public_handle(DAT_IA_HANDLE ia) {
    DAT_IA_HANDLE known_as = DAT_HANDLE_NULL;
    return dats_get_ia_handle(ia, &known_as) == DAT_SUCCESS ? known_as : ia;
}

DAT_RETURN serve(const DAT_PROVIDER_INFO& info, const char* instance_data) {
    registry::report_mistaken_settings();
    const Provider& provider =
        Provider::get(info, registry::built_in_choice(instance_data), public_handle);
    const auto providers = served.lock();
    providers->push_back(&provider);
    const DAT_RETURN status = dat_registry_add_provider(&provider.table, &provider.info);
    if (status != DAT_SUCCESS) providers->pop_back();
    return status;
}

DAT_RETURN withdraw(const DAT_PROVIDER_INFO& info) {
    served.lock()->remove_if([&](const Provider* provider) {
        return same_ia(provider->info, info) &&
               dat_registry_remove_provider(&provider->table, &info) == DAT_SUCCESS;
    });
    return DAT_SUCCESS;
}

}  // namespace

// Neither can return a status. The registry sees a failure as an IA that was not registered.
extern "C" {

[[gnu::visibility("default")]] void dat_provider_init(const DAT_PROVIDER_INFO* info,
                                                      const char* instance_data) {
    if (info == nullptr) return;
    registry::at_boundary([&] { return serve(*info, instance_data ? instance_data : ""); });
}

[[gnu::visibility("default")]] void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    if (info == nullptr) return;
    registry::at_boundary([&] { return withdraw(*info); });
}

}  // extern "C"

}  // namespace dapple
