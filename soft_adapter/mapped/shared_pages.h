#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/clock.h"
#include "base/process_wide.h"
#include "soft_adapter/mapped/address_space.h"
#include "soft_adapter/mapped/exporter.h"
#include "soft_adapter/mapped/fork_parting.h"
#include "soft_adapter/mapped/page_ledger.h"

namespace dapple::soft::mapped {

// Decides which pages of the process are shared with peers, for all its software IAs.
// docs/mapped-regions.md describes it.
//
// A page moves onto the file when the first region to touch it covers it wholly, and back when the
// last one goes. So no request is using it either time. The exceptions are try_to_withdraw(), and
// pages that mremap has taken into another region.
class SharedPages : NonMovable {
public:
    // One region's use of its pages. Making and destroying it are slow, and need no other lock.
    class Claim : public boost::intrusive::list_base_hook<>, dapple::NonMovable {
    public:
        // Without an exporter it moves nothing, and only keeps its pages where they are.
        Claim(SharedPages& pages, Exporter* exporter, adapter::RemoteKey key, std::uint64_t address,
              std::uint64_t length);
        ~Claim();

    private:
        friend class SharedPages;

        SharedPages& owner_;
        Exporter* exporter_;
        adapter::RemoteKey key_;
        PageRange touched_;
        AddressSpace::Stretch shared_{};  // what its peers may map
    };

    // The process's one. Null if regions cannot be mapped here, after a line that says why.
    static std::shared_ptr<SharedPages> open();

    SharedPages() = default;

    const RegionFile& file() noexcept { return space_.file(); }

    // Returns the offset of a part of the file that is the exporter's own, if there is one.
    std::optional<std::uint64_t> join(Exporter& exporter) noexcept;
    void leave(Exporter& exporter) noexcept;

    // Takes a region's pages out of the reach of a peer that has stalled in an access to them,
    // along with all others in their arena. Regions that live on are no longer mapped. Any lock but
    // a leaf may be held. False if it must be tried again.
    bool try_to_withdraw(const Exporter& exporter, adapter::RemoteKey key) noexcept;

private:
    using Stretch = AddressSpace::Stretch;

    Stretch longest_run_in(PageRange pages);
    Stretch share(PageRange pages) noexcept;
    PageRange move(Stretch run);
    void release(const Claim& claim) noexcept;
    bool is_used_beside(const Claim& claim, PageRange pages) noexcept;
    void pause_direct_copies(bool is_paused) noexcept;
    bool await_quiet(Clock::duration longest) noexcept;
    bool take_back(PageRange pages, std::uint64_t shift,
                   const AddressSpace::CompanyIn& company_in) noexcept;

    ProcessMutex mutex_;  // after a domain's lock, and only ever tried under one
    AddressSpace space_;
    ForkParting parting_{space_};
    PageLedger ledger_;
    boost::intrusive::list<Claim> claims_;
    boost::intrusive::list<Exporter> exporters_;
};

}  // namespace dapple::soft::mapped
