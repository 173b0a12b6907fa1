#include "dapl/provider.h"

#include <cstring>
#include <list>

#include "base/descriptor_limit.h"
#include "base/log.h"
#include "base/process_wide.h"
#include "base/repeats.h"
#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/data_path/install.h"
#include "dapl/events/evd.h"
#include "dapl/events/install.h"
#include "dapl/extensions.h"
#include "dapl/ia_lifetime.h"
#include "dapl/objects/install.h"
#include "dapl/provider_info.h"

namespace dapple {
namespace {

// Latest first. Handles point into it.
constinit ProcessWide<std::list<Provider>> providers;

void open_on(const Provider* provider, DAT_COUNT async_evd_length, DAT_EVD_HANDLE* async_evd,
             DAT_IA_HANDLE* ia_handle) {
    require_argument(async_evd != nullptr, 3);
    require_argument(ia_handle != nullptr, 4);
    const ForkGuard no_fork;
    read_log_settings();  // for when the registry is not Dapple's
    read_descriptor_settings();
    log_final_counts();  // so that an open that fails always says why
    const Ia& ia =
        open_ia_on(*provider, provider->tables, provider->choice, async_evd_length, *async_evd);
    *async_evd = ia.async_evd_handle();
    *ia_handle = ia.handle();
}

// The registry passes the IA's name in place of a handle to the operation that opens one.
DAT_RETURN handle_extended_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list list) noexcept {
    if (operation != DAT_IB_OPEN_QUERY_OP) return extension_op(handle, operation, list);
    return open_query_op(Provider::latest_named(static_cast<const char*>(handle)), list);
}

void fill_table(Provider& provider) {
    DAT_PROVIDER& table = provider.table;
    table.device_name = provider.info.ia_name;
    table.ia_open_func = Provider::open_named;
    table.ia_close_func = kGuarded<close_ia>;
    table.handle_extendedop_func = handle_extended_op;
    for (const auto install :
         {install_cno_calls, install_cr_calls, install_soft_data_path, install_post_se_call,
          install_read_calls, install_wait_call, install_ep_calls, install_evd_calls,
          install_handle_calls, install_ia_query_call, install_lmr_calls, install_pz_calls,
          install_rmr_calls, install_sp_calls, install_srq_calls}) {
        install(table);
    }
    provider.tables.fill(table);
    install_verbs_data_path(provider.tables[static_cast<std::size_t>(DataPath::verbs)]);
}

}  // namespace

const Provider& Provider::get(const DAT_PROVIDER_INFO& info, const AdapterChoice& choice,
                              PublicHandle public_handle) {
    const auto locked = providers.lock();
    std::list<Provider>& all = *locked;
    const auto known = std::find_if(all.begin(), all.end(), [&](const Provider& provider) {
        return same_ia(provider.info, info) && provider.choice == choice &&
               provider.public_handle == public_handle;
    });
    if (known != all.end()) {
        all.splice(all.begin(), all, known);
    } else {
        all.push_front({{.info = info, .public_handle = public_handle}, choice});
        fill_table(all.front());
    }
    return all.front();
}

const Provider* Provider::latest_named(const char* name) noexcept {
    if (name == nullptr) return nullptr;
    const auto all = providers.lock();
    for (const Provider& provider : *all) {
        if (std::strcmp(provider.info.ia_name, name) == 0) return &provider;
    }
    return nullptr;
}

DAT_RETURN Provider::open_named(DAT_NAME_PTR name, DAT_COUNT async_evd_length,
                                DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia) noexcept {
    const Provider* provider = latest_named(name);
    if (provider == nullptr) return bad_argument(1);
    return provider->open_ia(async_evd_length, async_evd, ia);
}

std::optional<std::size_t> Provider::events_waiting(DAT_EVD_HANDLE evd) noexcept {
    Evd* own = has_made(evd) ? Evd::find(evd) : nullptr;
    if (own == nullptr) return std::nullopt;
    return own->queue().pending();
}

DAT_RETURN Provider::open_ia(DAT_COUNT async_evd_length, DAT_EVD_HANDLE* async_evd,
                             DAT_IA_HANDLE* ia) const noexcept {
    return kGuarded<open_on>(this, async_evd_length, async_evd, ia);
}

}  // namespace dapple
