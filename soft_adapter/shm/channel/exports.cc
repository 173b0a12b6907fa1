#include "soft_adapter/shm/channel/exports.h"

namespace dapple::soft::shm {
namespace {

static_assert(KeyView::kSlots * sizeof(Listing) <= mapped::RegionFile::kListBytes);

// 0 if it is making none. Acquire pairs with the releases in access_guarded().
RemoteKey key_in_use(const Copier& copier) noexcept {
    const RemoteKey key{
        static_cast<std::uint32_t>(copier.guard->mapped.access.load(std::memory_order_acquire))};
    sanitizer::acquired_from_peer();
    return key == RemoteKey{} || has_let_go(*copier.peer, *copier.socket) ? RemoteKey{} : key;
}

}  // namespace

Exports::Exports(mapped::SharedPages& pages, KeyTable& keys, IaPage& page,
                 Copiers& copiers) noexcept
    : pages_(pages), keys_(keys), page_(page), copiers_(copiers), listings_(pages.join(*this)) {
    page_.listings = listings_.value_or(0);
}

Exports::~Exports() {
    pages_.leave(*this);
    if (listings_) pages_.file().discard(*listings_, KeyView::kSlots * sizeof(Listing));
}

bool Exports::have_accesses_ended(RemoteKey key, bool is_overdue) noexcept {
    if (keys_.serial_of(key) == KeyView::kUnmapped) return true;
    bool is_in_use = false;
    bool is_any_running = false;
    copiers_.for_each([&](const Copier& copier) {
        if (key_in_use(copier) != key) return;
        is_in_use = true;
        is_any_running = is_any_running || !(is_overdue || copier.peer->is_halted());
    });
    return !is_in_use || (!is_any_running && pages_.try_to_withdraw(*this, key));
}

bool Exports::has_access_ended(const Copier& copier, bool is_overdue) noexcept {
    const RemoteKey key = key_in_use(copier);
    return key == RemoteKey{} ||
           ((is_overdue || copier.peer->is_halted()) && pages_.try_to_withdraw(*this, key));
}

void Exports::publish(RemoteKey key, const mapped::Placement& placement) noexcept {
    if (!listings_) return;
    if (++last_serial_ == KeyView::kRetracted) last_serial_ = KeyView::kUnmapped + 1;
    const Listing listing{placement.pages.begin, placement.pages.end, placement.offset};
    const auto offset = static_cast<off_t>(*listings_ + keys_.slot_of(key) * sizeof listing);
    if (::pwrite(descriptor().get(), &listing, sizeof listing, offset) == sizeof listing) {
        keys_.set_serial(key, last_serial_);
    }
}

void Exports::retract(RemoteKey key) noexcept { keys_.set_serial(key, KeyView::kRetracted); }

// Sequentially consistent, against the fence of a copier's announcement: see direct_copy.h.
void Exports::pause_direct_copies(bool is_paused) noexcept {
    page_.copies_are_paused.store(is_paused ? 1 : 0);
}

bool Exports::is_retracted(RemoteKey key) const noexcept {
    return key != RemoteKey{} && keys_.serial_of(key) == KeyView::kRetracted;
}

// Relaxed: an answer that is out of date only has the withdrawal tried again.
bool Exports::may_succeed(const Copier& copier, RemoteKey key) const noexcept {
    return keys_.is_live(key) && copier.guard->mapped.is_open.load(std::memory_order_relaxed) != 0;
}

bool Exports::is_quiet() noexcept {
    bool is_quiet = true;
    copiers_.for_each([&](const Copier& copier) {
        const RemoteKey key = key_in_use(copier);
        is_quiet &= try_to_end_copy(*copier.guard, *copier.peer, *copier.socket, std::nullopt) &&
                    !(is_retracted(key) && may_succeed(copier, key));
    });
    return is_quiet;
}

// Sequentially consistent: the mark is there before any page moves.
void Exports::cut_off() noexcept {
    copiers_.for_each([&](const Copier& copier) {
        const RemoteKey key = key_in_use(copier);
        if (!is_retracted(key)) return;
        std::uint64_t access = adapter::value_of(key);
        copier.guard->mapped.access.compare_exchange_strong(access, access | MappedGuard::kCutOff);
    });
}

}  // namespace dapple::soft::shm
