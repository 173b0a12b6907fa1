#pragma once

#include <dat2/dat_registry.h>

#include <memory>
#include <string>
#include <vector>

// Providers other than the linked-in one: those that call dat_registry_add_provider.
namespace dapple::registry {

// A table that stays registered, and its library initialised, for as long as this is held.
using Lease = std::shared_ptr<const DAT_PROVIDER>;

void add_provider(const DAT_PROVIDER& table, const DAT_PROVIDER_INFO& info);
void remove_provider(const DAT_PROVIDER_INFO& info);
std::vector<DAT_PROVIDER_INFO> added_providers();

// Null if no such provider is registered.
Lease lease_provider(const DAT_PROVIDER_INFO& info);

// The same, but has `library` register it if need be. A failure is reported and gives null.
Lease load_provider(const DAT_PROVIDER_INFO& info, const std::string& library,
                    const std::string& instance_data);

}  // namespace dapple::registry
