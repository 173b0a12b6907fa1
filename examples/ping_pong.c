/*
 * Sends and receives: the client says "ping", and the server answers "pong". Read this one first,
 * with pair.h beside it.
 *
 *     cc ping_pong.c -ldat2 -o ping_pong && ./ping_pong [IA]
 */
#include "pair.h"

enum { ROUNDS = 3 };

static void server(const struct side* side) {
    char* in = side->buffers[0];
    char* out = side->buffers[1];

    /* The client may send the moment that it is accepted, so the first receive comes before. */
    post_receive(side, in);
    accept_client(side, NULL, 0);

    for (int round = 1; round <= ROUNDS; ++round) {
        const int size = (int)await_message(side);
        const int length = snprintf(out, BUFFER_SIZE, "pong to '%.*s'", size, in);
        /* From here until its message has come, `in` belongs to the adapter. */
        post_receive(side, in);
        post_send(side, out, length);
    }
    await_hang_up(side);
}

static void client(const struct side* side) {
    char* in = side->buffers[0];
    char* out = side->buffers[1];
    connect_to_server(side);

    for (int round = 1; round <= ROUNDS; ++round) {
        post_receive(side, in);
        post_send(side, out, snprintf(out, BUFFER_SIZE, "ping %d", round));
        printf("%.*s\n", (int)await_message(side), in);
    }
    hang_up(side);
}

int main(int argc, char** argv) { return run_pair(argc, argv, server, client); }
