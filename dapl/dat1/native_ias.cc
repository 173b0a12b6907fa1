#include "dapl/dat1/native_ias.h"

#include <cstdint>
#include <new>

// A record's fields are sequentially consistent: they change only as an IA opens or closes.
namespace dapple::dat1 {

bool NativeIa::remember(DAT_IA_HANDLE ia) noexcept {
    NativeIa* record = first_.load(std::memory_order_acquire);
    for (; record != nullptr; record = record->next_) {
        DAT_IA_HANDLE spare = DAT_HANDLE_NULL;
        if (record->ia_.compare_exchange_strong(spare, ia)) break;
    }
    if (record == nullptr) {
        record = new (std::nothrow) NativeIa;
        if (record == nullptr) return false;
        record->ia_ = ia;
        while (!first_.compare_exchange_weak(record->next_, record, std::memory_order_acq_rel)) {
        }
    }
    record->table_ = DAT_HANDLE_TO_PROVIDER(ia);
    return true;
}

NativeIa* NativeIa::find(DAT_IA_HANDLE ia) noexcept {
    if (ia == DAT_HANDLE_NULL) return nullptr;
    NativeIa* record = first_.load(std::memory_order_acquire);
    while (record != nullptr && record->ia_ != ia) record = record->next_;
    return record;
}

void NativeIa::forget() noexcept {
    table_ = nullptr;
    ia_ = DAT_HANDLE_NULL;
}

const DAT_PROVIDER* NativeIa::search_for_table(DAT_HANDLE handle) noexcept {
    constexpr std::uintptr_t kLowestHandle = 4096;  // libdat2 refuses the rest
    if (reinterpret_cast<std::uintptr_t>(handle) < kLowestHandle) return nullptr;
    const DAT_PROVIDER* table = DAT_HANDLE_TO_PROVIDER(handle);
    const NativeIa* record = first_.load(std::memory_order_acquire);
    while (record != nullptr && record->table_ != table) record = record->next_;
    return record != nullptr ? table : nullptr;
}

}  // namespace dapple::dat1
