#pragma once

#include <boost/intrusive/list_hook.hpp>

#include "adapter/keys.h"
#include "soft_adapter/mapped/region_file.h"

namespace dapple::soft::mapped {

// An IA whose peers map its regions. These calls come under the lock of SharedPages, and may take
// only leaf locks.
class Exporter : public boost::intrusive::list_base_hook<> {
public:
    virtual void publish(adapter::RemoteKey key, const Placement& placement) noexcept = 0;
    // Peers stop mapping that region, for good.
    virtual void retract(adapter::RemoteKey key) noexcept = 0;

    // The kernel holds on to a page while it copies, so a direct copy must not cross a move.
    virtual void pause_direct_copies(bool is_paused) noexcept = 0;
    // Whether every direct copy has ended, and every access to a retracted region that still has a
    // right to succeed.
    virtual bool is_quiet() noexcept = 0;
    // Makes the accesses to retracted regions that are left fail, should they ever go on.
    virtual void cut_off() noexcept = 0;

protected:
    ~Exporter() = default;
};

}  // namespace dapple::soft::mapped
