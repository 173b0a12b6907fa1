#pragma once

#include "dapl/core/object.h"
#include "dapl/events/evd.h"
#include "dapl/objects/pz.h"
#include "dapl/tagged/source.h"

namespace dapple {

// EPs whose tagged messages one receive can take. Each of them holds a Use of it.
class TagGroup final : public Pooled<TagGroup, Kind::tag_group> {
public:
    TagGroup(Ia& owner, Pz& zone, Evd& evd, adapter::QueueShape shape)
        : Pooled(owner),
          zone_(&zone),
          evd_(&evd),
          source_(owner, {handle(), true, &zone, evd.completions(), shape}) {}

    tagged::Source& source() noexcept { return source_; }

private:
    Use<Pz> zone_;
    Use<Evd> evd_;
    tagged::Source source_;
};

}  // namespace dapple
