#include "dapl/core/calls.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/tag_group.h"
#include "dapl/tagged/calls.h"

namespace dapple {
namespace {

void create_tag_group(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE evd_handle,
                      DAT_COUNT depth, DAT_COUNT segments, DAPPLE_TAG_GROUP_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    Pz& zone = Pz::require_in(*ia, pz);
    Evd* evd =
        Evd::null_or_require_for(*ia, evd_handle, DAT_EVD_DTO_FLAG, DAT_INVALID_HANDLE_EVD_RECV);
    if (evd == nullptr) throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_RECV);
    const adapter::Capabilities& can = ia->capabilities();
    require_argument(depth > 0 && is_count_up_to(depth, can.max_queue_depth), 4);
    require_argument(is_count_up_to(segments, can.max_segments), 5);
    require_argument(out != nullptr, 6);
    const adapter::QueueShape shape{static_cast<std::uint32_t>(depth),
                                    static_cast<std::uint32_t>(std::max(segments, 1))};
    *out = ia->create<TagGroup>(zone, *evd, shape).handle();
}

void add_to_tag_group(DAPPLE_TAG_GROUP_HANDLE handle, DAT_EP_HANDLE ep) {
    const Locked<TagGroup> group(handle);
    Ep::require_in(group->ia(), ep).join(*group);
}

void free_tag_group(DAPPLE_TAG_GROUP_HANDLE handle) {
    const Locked<TagGroup> group(handle);
    if (group->in_use()) throw Error(DAT_INVALID_STATE);
    group->ia().destroy(*group);
}

}  // namespace

DAT_RETURN tag_group_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE evd, DAT_COUNT depth,
                            DAT_COUNT segments, DAPPLE_TAG_GROUP_HANDLE* group) {
    return kGuarded<create_tag_group>(ia, pz, evd, depth, segments, group);
}

DAT_RETURN tag_group_add(DAPPLE_TAG_GROUP_HANDLE group, DAT_EP_HANDLE ep) {
    return kGuarded<add_to_tag_group>(group, ep);
}

DAT_RETURN tag_group_free(DAPPLE_TAG_GROUP_HANDLE group) { return kGuarded<free_tag_group>(group); }

}  // namespace dapple
