#include "dapl/registry/open_ias.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "adapter/error.h"

namespace dapple::registry {
namespace {

struct OpenIa {
    Lease table;
    DAT_IA_HANDLE handle = DAT_HANDLE_NULL;
    bool closing = false;  // if so, its address may belong to a newer IA already
};

struct Records {
    std::mutex mutex;
    std::list<OpenIa> ias;
};

// Never destroyed: a program may close its IAs from an exit handler, or not at all.
Records& records() {
    static auto& all = *new Records;
    return all;
}

}  // namespace

DAT_RETURN open_and_record(Lease table, const DAT_IA_HANDLE& ia,
                           const std::function<DAT_RETURN()>& open) {
    // Allocated first, so that nothing can fail once the IA is open.
    auto& [mutex, ias] = records();
    std::list<OpenIa> record{{std::move(table)}};

    const DAT_RETURN status = open();
    if (status != DAT_SUCCESS) return status;
    record.front().handle = ia;
    const std::lock_guard lock(mutex);
    ias.splice(ias.end(), record);
    return status;
}

DAT_RETURN close_and_forget(DAT_IA_HANDLE ia, const std::function<DAT_RETURN()>& close) {
    auto& [mutex, ias] = records();
    std::list<OpenIa> closed;  // outlasts the lock, since the end of a lease calls the provider
    std::unique_lock lock(mutex);
    const auto record = std::ranges::find_if(
        ias, [ia](const OpenIa& open) { return open.handle == ia && !open.closing; });
    if (record == ias.end()) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);

    record->closing = true;
    lock.unlock();
    const DAT_RETURN status = close();
    lock.lock();
    record->closing = false;
    if (status == DAT_SUCCESS) closed.splice(closed.end(), ias, record);
    return status;
}

bool is_open(DAT_IA_HANDLE ia) {
    auto& [mutex, ias] = records();
    const std::lock_guard lock(mutex);
    return std::ranges::find(ias, ia, &OpenIa::handle) != ias.end();
}

}  // namespace dapple::registry
