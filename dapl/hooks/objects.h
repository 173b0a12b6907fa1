#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "dapl/hooks/work.h"

namespace dapple::hooks {

// What a hook has learnt about a handle.
struct Object {
    DAT_HANDLE handle;
    std::string name;          // its kind and a number, such as "ep3"
    std::uint64_t ia;          // the number of its IA, or of itself if it is one; 0 if unknown
    bool live = true;          // a freed object keeps its name until its handle is used again
    std::uint64_t misses = 0;  // polls in a row that found nothing, from the last that trace showed

    // For what takes posts.
    DAT_COUNT most_segments = 1;
    DAT_EVD_HANDLE receive_evd = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE request_evd = DAT_HANDLE_NULL;
    DAT_SRQ_HANDLE srq = DAT_HANDLE_NULL;
    Outstanding requests;
    Outstanding receives;
    Outstanding tagged_sends;
    Outstanding tagged_receives;

    Outstanding& queue_for(const Work& work) noexcept {
        if (work.operation == Operation::tag_send) return tagged_sends;
        if (work.operation == Operation::tag_receive) return tagged_receives;
        return work.operation == Operation::receive ? receives : requests;
    }
};

// Shared, since a provider may give a freed handle to another thread before the free has returned.
using ObjectPointer = std::shared_ptr<Object>;

class Objects {
public:
    // Null if the handle is unknown.
    ObjectPointer find(DAT_HANDLE handle) const noexcept;
    bool is_live(DAT_HANDLE handle) const noexcept;

    // Replaces whatever had that handle. `kind` outlasts this.
    ObjectPointer add(std::string_view kind, DAT_HANDLE handle, std::uint64_t ia);

    // These give the work that will now never be seen to complete.
    static std::vector<Work> retire(Object& object);
    std::vector<Work> forget_ia(std::uint64_t ia);

    // Finds the work that a completion on `evd` ends.
    std::optional<Work> complete(const Completion& completion, DAT_EVD_HANDLE evd) noexcept;

private:
    std::unordered_map<DAT_HANDLE, ObjectPointer> by_handle_;
    std::map<std::string_view, std::uint64_t> made_;  // of each kind
};

}  // namespace dapple::hooks
