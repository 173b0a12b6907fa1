#include "dapl/registry/open_ias.h"

#include <algorithm>
#include <list>
#include <utility>

#include "adapter/error.h"
#include "base/process_wide.h"

namespace dapple::registry {
namespace {

struct OpenIa {
    Lease table;
    DAT_IA_HANDLE handle = DAT_HANDLE_NULL;
    bool closing = false;  // if so, its address may belong to a newer IA already
};

constinit ProcessWide<std::list<OpenIa>> open_ias;

}  // namespace

DAT_RETURN open_and_record(Lease table, const DAT_IA_HANDLE& ia,
                           const std::function<DAT_RETURN()>& open) {
    const ForkGuard no_fork;  // another's provider has locks too
    // Both lists are allocated first, so that nothing can fail once the IA is open.
    open_ias.lock();
    std::list<OpenIa> record{{std::move(table)}};

    const DAT_RETURN status = open();
    if (status != DAT_SUCCESS) return status;
    record.front().handle = ia;
    const auto ias = open_ias.lock();
    ias->splice(ias->end(), record);
    return status;
}

DAT_RETURN close_and_forget(DAT_IA_HANDLE ia, const std::function<DAT_RETURN()>& close) {
    std::list<OpenIa>::iterator record;
    {
        const auto ias = open_ias.lock();
        record = std::ranges::find_if(
            *ias, [ia](const OpenIa& open) { return open.handle == ia && !open.closing; });
        if (record == ias->end()) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
        record->closing = true;
    }
    const DAT_RETURN status = close();

    std::list<OpenIa> closed;  // outlasts the lock, since the end of a lease calls the provider
    const auto ias = open_ias.lock();
    record->closing = false;
    if (status == DAT_SUCCESS) closed.splice(closed.end(), *ias, record);
    return status;
}

bool is_open(DAT_IA_HANDLE ia) {
    const auto ias = open_ias.lock();
    return std::ranges::find(*ias, ia, &OpenIa::handle) != ias->end();
}

}  // namespace dapple::registry
