#pragma once

#include <dat2/udat.h>

#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "adapter/keys.h"
#include "base/non_movable.h"

namespace dapple {

// The RMRs that are bound, by their keys. It has a leaf lock, so that the data path can look at a
// binding, or note that a peer ended one. All other calls need the control lock.
class WindowIndex {
public:
    struct Binding {
        DAT_RMR_HANDLE rmr;
        DAT_LMR_TRIPLET range;
        DAT_MEM_PRIV_FLAGS privileges;
    };
    using Bindings = std::unordered_map<adapter::RemoteKey, Binding>;

    // Data path.
    std::optional<Binding> find(adapter::RemoteKey key) noexcept;
    void note_invalidated(adapter::RemoteKey key) noexcept;

    // An RMR that was invalidated and has yet to be told, or null.
    DAT_RMR_HANDLE take_invalidated() noexcept;

    // What one binding needs, with the note of its invalidation, allocated ahead.
    class Room : NonMovable {
    public:
        explicit Room(WindowIndex& index);
        ~Room() { --index_.rooms_; }

        void insert(adapter::RemoteKey key, const Binding& binding) noexcept;

    private:
        WindowIndex& index_;
        Bindings::node_type node_;
    };

    void erase(adapter::RemoteKey key, DAT_RMR_HANDLE rmr) noexcept;

private:
    std::mutex mutex_;
    Bindings bound_;
    std::size_t rooms_ = 0;
    std::vector<DAT_RMR_HANDLE> invalidated_;  // with room for all of `bound_` too
};

}  // namespace dapple
