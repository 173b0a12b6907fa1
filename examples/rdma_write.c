/*
 * An RDMA write: the client puts bytes straight into the server's memory. The server posts nothing
 * for them, and gets no event.
 *
 *     cc rdma_write.c -ldat2 -o rdma_write && ./rdma_write [IA]
 */
#include "pair.h"

static void server(const struct side* side) {
    /* Whoever has this region's address and remote key may write to it, and to nothing else. */
    static char board[64] = "nothing yet";
    DAT_RMR_TRIPLET target = {.virtual_address = (DAT_VADDR)board, .segment_length = sizeof board};
    DAT_LMR_HANDLE region;
    DAT_LMR_CONTEXT local_key;
    CALL(dat_lmr_create, side->ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = board},
         sizeof board, side->zone, DAT_MEM_PRIV_LOCAL_WRITE_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
         DAT_VA_TYPE_VA, &region, &local_key, &target.rmr_context, NULL, NULL);
    printf("before: %s\n", board);

    /* They go to the client with the accept. Hosts that differ in byte order must convert them. */
    post_receive(side, side->buffers[0]);
    accept_client(side, &target, sizeof target);

    /* A send arrives after the writes that were posted before it. */
    await_message(side);
    CALL(dat_lmr_free, region); /* Now the key is dead, and the bytes cannot change. */
    printf("after: %.*s\n", (int)sizeof board, board);
    hang_up(side);
}

static void client(const struct side* side) {
    const DAT_CONNECTION_EVENT_DATA accepted = connect_to_server(side);
    DAT_RMR_TRIPLET target;
    require(accepted.private_data_size >= (DAT_COUNT)sizeof target, "the server sent no key");
    memcpy(&target, accepted.private_data, sizeof target);

    char* text = strcpy(side->buffers[0], "written by the client");
    DAT_LMR_TRIPLET from = {(DAT_VADDR)text, strlen(text) + 1, side->key};
    CALL(dat_ep_post_rdma_write, side->endpoint, 1, &from, (DAT_DTO_COOKIE){0}, &target,
         DAT_COMPLETION_SUPPRESS_FLAG);

    /* An empty message tells the server to look. */
    CALL(dat_ep_post_send, side->endpoint, 0, NULL, (DAT_DTO_COOKIE){0},
         DAT_COMPLETION_SUPPRESS_FLAG);
    await_hang_up(side);
}

int main(int argc, char** argv) { return run_pair(argc, argv, server, client); }
