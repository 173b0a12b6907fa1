/*
 * Tagged messages, which are Dapple's own: the client sends three, and the server takes the last
 * one first.
 *
 *     cc tagged.c -ldat2 -o tagged && ./tagged [IA]
 */
#include <dapple/tagged.h>

#include "pair.h"

static const DAT_UINT64 ANY_TAG = ~(DAT_UINT64)0;

/* Both ends ask before they connect. dat_ep_create takes the same attribute. */
static void ask_for_tags(const struct side* side) {
    DAT_EP_PARAM wish = {.ep_attr.service_type = DAPPLE_SERVICE_TYPE_TAGGED};
    CALL(dat_ep_modify, side->endpoint, DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &wish);
}

/* Prints the earliest message whose tag is `tag`, apart from the bits in `ignore`. */
static void receive(const struct side* side, DAT_UINT64 tag, DAT_UINT64 ignore) {
    DAT_LMR_TRIPLET into = {(DAT_VADDR)side->buffers[0], BUFFER_SIZE, side->key};
    CALL(dapple_tag_recv, side->endpoint, 1, &into, (DAT_DTO_COOKIE){0}, tag, ignore);

    const DAT_EVENT event = await(side->transfers, DAPPLE_TAG_EVENT);
    const DAT_DTO_COMPLETION_EVENT_DATA* done = &event.event_data.dto_completion_event_data;
    require(done->status == DAT_DTO_SUCCESS, "a transfer failed");
    DAPPLE_TAG_EVENT_DATA envelope;
    memcpy(&envelope, event.event_extension_data, sizeof envelope);
    printf("tag %d: %.*s\n", (int)envelope.tag, (int)done->transfered_length, side->buffers[0]);
}

static void server(const struct side* side) {
    ask_for_tags(side);
    /* No receive need come first: a tagged message waits for one. */
    accept_client(side, NULL, 0);
    receive(side, 3, 0);

    DAPPLE_TAG_MESSAGE next;
    CALL(dapple_tag_probe, side->endpoint, 0, ANY_TAG, &next);
    printf("next is tag %d, of %d bytes\n", (int)next.tag, (int)next.length);
    receive(side, 0, ANY_TAG);
    receive(side, 0, ANY_TAG);
    await_hang_up(side);
}

static void client(const struct side* side) {
    ask_for_tags(side);
    connect_to_server(side);

    /* A short message can be injected from any memory, and has no completion. */
    CALL(dapple_tag_inject, side->endpoint, "first", 5, 1, NULL);
    CALL(dapple_tag_inject, side->endpoint, "second", 6, 2, NULL);

    DAT_LMR_TRIPLET from = {(DAT_VADDR)strcpy(side->buffers[1], "third"), 5, side->key};
    CALL(dapple_tag_send, side->endpoint, 1, &from, (DAT_DTO_COOKIE){0}, 3, NULL,
         DAT_COMPLETION_DEFAULT_FLAG);
    await(side->transfers, DAPPLE_TAG_EVENT);
    hang_up(side);
}

int main(int argc, char** argv) { return run_pair(argc, argv, server, client); }
