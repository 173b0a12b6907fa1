/*
 * What the examples share: two processes, each with an IA, some registered memory and an endpoint.
 * It uses only standard DAT 2.0, and ends the program at the first error.
 */
#pragma once

#include <dat2/udat.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BUFFER_SIZE = 1 << 20, QUEUE_LENGTH = 8, TIMEOUT_US = 20 * 1000 * 1000 };

/* What each process holds. */
struct side {
    DAT_IA_HANDLE ia; /* the interface adapter, which owns all the rest */
    DAT_IA_ATTR attr;
    DAT_EVD_HANDLE requests;    /* event queue for callers, */
    DAT_EVD_HANDLE connections; /* for the connection coming and going, */
    DAT_EVD_HANDLE transfers;   /* and for finished sends, receives and writes */
    DAT_PZ_HANDLE zone;
    DAT_EP_HANDLE endpoint;
    char* buffers[2];
    DAT_LMR_CONTEXT key; /* names both buffers to the adapter */
    int pipe;            /* from the server to the client */
};

/* Where the server listens. DAT leaves it to programs to pass this on: here, through the pipe. */
struct address {
    struct sockaddr_in ia;
    DAT_CONN_QUAL qualifier;
};

/* ---- Errors and events ---- */

static inline void require(bool condition, const char* otherwise) {
    if (condition) return;
    fprintf(stderr, "%s\n", otherwise);
    exit(EXIT_FAILURE);
}

static inline void check(DAT_RETURN status, const char* call) {
    if (status == DAT_SUCCESS) return;
    const char* type = "unknown error";
    const char* subtype = "";
    dat_strerror(status, &type, &subtype);
    fprintf(stderr, "%s: %s %s\n", call, type, subtype);
    exit(EXIT_FAILURE);
}
#define CALL(function, ...) check(function(__VA_ARGS__), #function)

static inline DAT_EVENT await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected) {
    DAT_EVENT event;
    DAT_COUNT more;
    CALL(dat_evd_wait, evd, TIMEOUT_US, 1, &event, &more);
    require(event.event_number == expected, "the connection failed");
    return event;
}

/* ---- Messages ---- */

/* A message needs a receive to be waiting for it, so post one before the peer can send. */
static inline void post_receive(const struct side* side, char* buffer) {
    DAT_LMR_TRIPLET into = {(DAT_VADDR)buffer, BUFFER_SIZE, side->key};
    CALL(dat_ep_post_recv, side->endpoint, 1, &into, (DAT_DTO_COOKIE){.as_ptr = buffer},
         DAT_COMPLETION_DEFAULT_FLAG);
}

/* The answer to a message proves that it was sent, so a send raises an event only if it fails. */
static inline void post_send(const struct side* side, const char* buffer, DAT_SEG_LENGTH size) {
    DAT_LMR_TRIPLET from = {(DAT_VADDR)buffer, size, side->key};
    CALL(dat_ep_post_send, side->endpoint, 1, &from, (DAT_DTO_COOKIE){0},
         DAT_COMPLETION_SUPPRESS_FLAG);
}

/* Returns the message's size. */
static inline DAT_SEG_LENGTH await_message(const struct side* side) {
    const DAT_DTO_COMPLETION_EVENT_DATA done =
        await(side->transfers, DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data;
    require(done.status == DAT_DTO_SUCCESS, "a transfer failed");
    return done.transfered_length;
}

/* ---- Connecting ---- */

static inline void listen_for_client(const struct side* side) {
    struct address address;
    memcpy(&address.ia, side->attr.ia_address_ptr, sizeof address.ia);
    DAT_PSP_HANDLE listener;
    CALL(dat_psp_create_any, side->ia, &address.qualifier, side->requests, DAT_PSP_CONSUMER_FLAG,
         &listener);
    require(write(side->pipe, &address, sizeof address) == sizeof address, "the client has gone");
}

/* A few bytes of private data can go along with the accept. */
static inline void accept_client(const struct side* side, void* data, DAT_COUNT size) {
    listen_for_client(side);
    const DAT_EVENT request = await(side->requests, DAT_CONNECTION_REQUEST_EVENT);
    CALL(dat_cr_accept, request.event_data.cr_arrival_event_data.cr_handle, side->endpoint, size,
         data);
    await(side->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* The result has the server's private data. */
static inline DAT_CONNECTION_EVENT_DATA connect_to_server(const struct side* side) {
    struct address address;
    require(read(side->pipe, &address, sizeof address) == sizeof address, "the server has gone");
    CALL(dat_ep_connect, side->endpoint, (struct sockaddr*)&address.ia, address.qualifier,
         TIMEOUT_US, 0, NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
    return await(side->connections, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
}

static inline void await_hang_up(const struct side* side) {
    await(side->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

static inline void hang_up(const struct side* side) {
    CALL(dat_ep_disconnect, side->endpoint, DAT_CLOSE_GRACEFUL_FLAG);
    await_hang_up(side);
}

/* ---- The two processes ---- */

typedef void role(const struct side* side);

static inline void run_side(role* play, char* ia_name, int pipe) {
    struct side side = {.pipe = pipe};
    DAT_EVD_HANDLE errors = DAT_HANDLE_NULL;
    CALL(dat_ia_open, ia_name, QUEUE_LENGTH, &errors, &side.ia);
    CALL(dat_ia_query, side.ia, NULL, DAT_IA_FIELD_ALL, &side.attr, 0, NULL);
    CALL(dat_evd_create, side.ia, QUEUE_LENGTH, NULL, DAT_EVD_CR_FLAG, &side.requests);
    CALL(dat_evd_create, side.ia, QUEUE_LENGTH, NULL, DAT_EVD_CONNECTION_FLAG, &side.connections);
    CALL(dat_evd_create, side.ia, QUEUE_LENGTH, NULL, DAT_EVD_DTO_FLAG, &side.transfers);

    /* An endpoint reaches only the memory that is registered in its own protection zone. */
    CALL(dat_pz_create, side.ia, &side.zone);
    CALL(dat_ep_create, side.ia, side.zone, side.transfers, side.transfers, side.connections, NULL,
         &side.endpoint);
    static char memory[2][BUFFER_SIZE];
    side.buffers[0] = memory[0];
    side.buffers[1] = memory[1];
    DAT_LMR_HANDLE region;
    CALL(dat_lmr_create, side.ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = memory},
         sizeof memory, side.zone, DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
         DAT_VA_TYPE_VA, &region, &side.key, NULL, NULL, NULL);

    play(&side);

    /* An abrupt close frees all that the IA owns. */
    CALL(dat_ia_close, side.ia, DAT_CLOSE_ABRUPT_FLAG);
}

/* Runs the server in a child and the client here, on the IA that the argument names. */
static inline int run_pair(int argc, char** argv, role* server, role* client) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(stderr, "usage: %s [IA]\n", argv[0]);
        return 2;
    }
    char* ia_name = argc == 2 ? argv[1] : "dapple";

    /* An open IA does not survive fork, so this comes before any DAT call. */
    int ends[2];
    require(pipe(ends) == 0, "cannot make a pipe");
    const pid_t child = fork();
    require(child >= 0, "cannot start the server");
    if (child == 0) {
        close(ends[0]);
        run_side(server, ia_name, ends[1]);
        return EXIT_SUCCESS;
    }
    close(ends[1]);

    /* A server that fails says why, and closes the pipe with nothing in it. */
    struct pollfd address = {.fd = ends[0], .events = POLLIN};
    if (poll(&address, 1, -1) == 1 && (address.revents & POLLIN))
        run_side(client, ia_name, ends[0]);
    int status;
    return waitpid(child, &status, 0) == child && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
