// A user's hook, which prints the name of each tagged call and passes it on.
#include <dapple/hook.h>
#include <stdio.h>

static const DAPPLE_CALLS* next;

#define CALLS(X)                                                                              \
    X(tag_send,                                                                               \
      (DAT_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET * segments, DAT_DTO_COOKIE cookie,     \
       DAT_UINT64 tag, const DAT_UINT64* data, DAT_COMPLETION_FLAGS flags),                   \
      (ep, count, segments, cookie, tag, data, flags))                                        \
    X(tag_inject,                                                                             \
      (DAT_HANDLE ep, const void* buffer, DAT_SEG_LENGTH length, DAT_UINT64 tag,              \
       const DAT_UINT64* data),                                                               \
      (ep, buffer, length, tag, data))                                                        \
    X(tag_recv,                                                                               \
      (DAT_HANDLE source, DAT_COUNT count, DAT_LMR_TRIPLET * segments, DAT_DTO_COOKIE cookie, \
       DAT_UINT64 tag, DAT_UINT64 ignore),                                                    \
      (source, count, segments, cookie, tag, ignore))                                         \
    X(tag_probe,                                                                              \
      (DAT_HANDLE source, DAT_UINT64 tag, DAT_UINT64 ignore, DAPPLE_TAG_MESSAGE * message),   \
      (source, tag, ignore, message))                                                         \
    X(tag_claim,                                                                              \
      (DAT_HANDLE source, DAT_UINT64 tag, DAT_UINT64 ignore, DAPPLE_TAG_MESSAGE * message),   \
      (source, tag, ignore, message))                                                         \
    X(tag_recv_claimed,                                                                       \
      (DAT_HANDLE source, DAT_COUNT count, DAT_LMR_TRIPLET * segments, DAT_DTO_COOKIE cookie, \
       DAT_UINT64 claim),                                                                     \
      (source, count, segments, cookie, claim))                                               \
    X(tag_cancel, (DAT_HANDLE source, DAT_DTO_COOKIE cookie), (source, cookie))               \
    X(tag_group_create,                                                                       \
      (DAT_HANDLE ia, DAT_HANDLE pz, DAT_HANDLE evd, DAT_COUNT depth, DAT_COUNT segments,     \
       DAT_HANDLE * group),                                                                   \
      (ia, pz, evd, depth, segments, group))                                                  \
    X(tag_group_add, (DAT_HANDLE group, DAT_HANDLE ep), (group, ep))                          \
    X(tag_group_free, (DAT_HANDLE group), (group))

#define DEFINE(name, parameters, arguments) \
    static DAT_RETURN name parameters {     \
        fputs(#name "\n", stderr);          \
        return next->name arguments;        \
    }
CALLS(DEFINE)

DAT_RETURN dapple_hook_init(const DAPPLE_CALLS* below, DAPPLE_CALLS* calls) {
    next = below;
#define REPLACE(name, ...) \
    if (DAPPLE_HAS_CALL(calls, name)) calls->name = name;
    CALLS(REPLACE)
    return DAT_SUCCESS;
}
