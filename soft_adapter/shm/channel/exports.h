#pragma once

#include <cstdint>
#include <optional>

#include "soft_adapter/mapped/shared_pages.h"
#include "soft_adapter/shm/channel/copy_guard.h"

namespace dapple::soft::shm {

// The owner's side of the accesses that peers make to an IA's mapped regions. See mapped_access.h.
class Exports final : public mapped::Exporter, NonMovable {
public:
    Exports(mapped::SharedPages& pages, KeyTable& keys, IaPage& page, Copiers& copiers) noexcept;
    ~Exports();

    const Fd& descriptor() const noexcept { return pages_.file().descriptor(); }

    // Both say whether no store can land any more, and take the pages from a peer that has stopped.
    // With `is_overdue` they take them from any. The first is for a key that is suspended, and the
    // second for a channel that is barred.
    bool have_accesses_ended(RemoteKey key, bool is_overdue) noexcept;
    bool has_access_ended(const Copier& copier, bool is_overdue) noexcept;

private:
    void publish(RemoteKey key, const mapped::Placement& placement) noexcept override;
    void retract(RemoteKey key) noexcept override;
    void pause_direct_copies(bool is_paused) noexcept override;
    bool is_quiet() noexcept override;
    void cut_off() noexcept override;

    bool is_retracted(RemoteKey key) const noexcept;
    bool may_succeed(const Copier& copier, RemoteKey key) const noexcept;

    mapped::SharedPages& pages_;
    KeyTable& keys_;
    IaPage& page_;
    Copiers& copiers_;
    std::optional<std::uint64_t> listings_;  // their offset in the region file
    std::uint32_t last_serial_ = KeyView::kUnmapped;
};

}  // namespace dapple::soft::shm
