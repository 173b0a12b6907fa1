/*
 * Tagged messages: each message carries a 64-bit tag, and goes to the earliest receive that asks
 * for that tag. The rules are MPI's. Dapple's manual has them, and the limits, in tagged.md.
 *
 * The calls are in Dapple's libdat2. With another vendor's provider, whose attributes lack
 * DAPPLE_ATTR_TAGGED, they return DAT_MODEL_NOT_SUPPORTED.
 */
#ifndef DAPPLE_TAGGED_H
#define DAPPLE_TAGGED_H

#include <dat2/udat.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In DAT_PROVIDER_ATTR's provider_specific_attr, with the value "TRUE". */
#define DAPPLE_ATTR_TAGGED "DAPPLE_TAGGED"

/*
 * For DAT_EP_ATTR's service_type: a reliable connection that also carries tagged messages, if the
 * peer's EP has asked for the same. If it has not, tagged calls return DAT_MODEL_NOT_SUPPORTED.
 */
#define DAPPLE_SERVICE_TYPE_TAGGED ((DAT_SERVICE_TYPE)0xDA)

/* The bytes of private data that such an EP gives up. */
#define DAPPLE_TAG_CONNECT_BYTES 8
#define DAPPLE_TAG_ACCEPT_BYTES 16

/* The longest message that can be injected. */
#define DAPPLE_TAG_INJECT_BYTES 128

/* EPs whose messages one receive can take. */
typedef DAT_HANDLE DAPPLE_TAG_GROUP_HANDLE;
#define DAPPLE_HANDLE_TYPE_TAG_GROUP ((DAT_HANDLE_TYPE)15)

/* An EP, for its own messages, or a group, for those of all its EPs. */
typedef DAT_HANDLE DAPPLE_TAG_SOURCE;

/* ---- Completions ---- */

/*
 * The event's data is a DAT_DTO_COMPLETION_EVENT_DATA, whose operation is DAT_DTO_SEND or
 * DAT_DTO_RECEIVE. Its ep_handle is null only if a group's receive is flushed before it has
 * matched. After DAT_DTO_ERR_LOCAL_LENGTH, the buffer is full and transfered_length is the
 * message's length.
 */
#define DAPPLE_TAG_EVENT ((DAT_EVENT_NUMBER)0x2DA00)

/* Copy it from the event's event_extension_data. */
typedef struct dapple_tag_event_data {
    DAT_UINT64 tag;       /* the message's; the receive's own if that has not matched */
    DAT_UINT64 data;      /* the remote data, or 0 */
    DAT_HANDLE posted_to; /* the EP or the group */
    DAT_BOOLEAN has_data;
} DAPPLE_TAG_EVENT_DATA;

/* A message that is waiting for a receive. */
typedef struct dapple_tag_message {
    DAT_EP_HANDLE ep_handle;
    DAT_UINT64 tag;
    DAT_UINT64 data;
    DAT_UINT64 claim; /* for dapple_tag_recv_claimed; 0 after a probe */
    DAT_SEG_LENGTH length;
    DAT_BOOLEAN has_data;
} DAPPLE_TAG_MESSAGE;

/* ---- Calls ---- */

#pragma GCC visibility push(default)

/*
 * `data` points at the remote data, or is null for none. The only flag is
 * DAT_COMPLETION_SUPPRESS_FLAG. The completion comes on the EP's request EVD.
 */
DAT_RETURN dapple_tag_send(DAT_EP_HANDLE ep, DAT_COUNT num_segments, DAT_LMR_TRIPLET* segments,
                           DAT_DTO_COOKIE cookie, DAT_UINT64 tag, const DAT_UINT64* data,
                           DAT_COMPLETION_FLAGS flags);

/*
 * The buffer needs no LMR, and is free on return. There is no completion.
 * DAT_INSUFFICIENT_RESOURCES means that earlier messages have yet to leave: call again.
 */
DAT_RETURN dapple_tag_inject(DAT_EP_HANDLE ep, const void* buffer, DAT_SEG_LENGTH length,
                             DAT_UINT64 tag, const DAT_UINT64* data);

/*
 * Takes a message whose tag equals `tag` in every bit that is clear in `ignore`. The completion
 * comes on the EP's receive EVD, or on the group's EVD.
 */
DAT_RETURN dapple_tag_recv(DAPPLE_TAG_SOURCE source, DAT_COUNT num_segments,
                           DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie, DAT_UINT64 tag,
                           DAT_UINT64 ignore);

/* Describes the message that such a receive would take now, or returns DAT_QUEUE_EMPTY. */
DAT_RETURN dapple_tag_probe(DAPPLE_TAG_SOURCE source, DAT_UINT64 tag, DAT_UINT64 ignore,
                            DAPPLE_TAG_MESSAGE* message);

/* The same, and then only dapple_tag_recv_claimed can take that message. */
DAT_RETURN dapple_tag_claim(DAPPLE_TAG_SOURCE source, DAT_UINT64 tag, DAT_UINT64 ignore,
                            DAPPLE_TAG_MESSAGE* message);

/* `source` is the message's EP or that EP's group. A claim serves once. */
DAT_RETURN dapple_tag_recv_claimed(DAPPLE_TAG_SOURCE source, DAT_COUNT num_segments,
                                   DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                   DAT_UINT64 claim);

/*
 * Flushes the earliest receive with that cookie that was posted to `source` and has not matched.
 * Returns DAT_QUEUE_EMPTY if there is none.
 */
DAT_RETURN dapple_tag_cancel(DAPPLE_TAG_SOURCE source, DAT_DTO_COOKIE cookie);

/* `evd` takes DTO completions. The two limits are for the group's own receives. */
DAT_RETURN dapple_tag_group_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE evd,
                                   DAT_COUNT max_recv_dtos, DAT_COUNT max_recv_iov,
                                   DAPPLE_TAG_GROUP_HANDLE* group);

/*
 * The EP has not begun to connect, and has no tagged receives. It has the group's PZ, and at least
 * the group's max_recv_iov. It stays in the group until it is freed.
 */
DAT_RETURN dapple_tag_group_add(DAPPLE_TAG_GROUP_HANDLE group, DAT_EP_HANDLE ep);

/* Its EPs have been freed. Its receives are flushed. */
DAT_RETURN dapple_tag_group_free(DAPPLE_TAG_GROUP_HANDLE group);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
