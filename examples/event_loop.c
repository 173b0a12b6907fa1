/*
 * DAT inside an ordinary event loop. A CNO gathers the server's three event queues behind one file
 * descriptor, which it gives to poll() as it would a socket.
 *
 *     cc event_loop.c -ldat2 -o event_loop && ./event_loop [IA]
 */
#include "pair.h"

/* Returns false once the client has gone. */
static bool handle(const struct side* side, const DAT_EVENT* event) {
    const DAT_EVENT_DATA* data = &event->event_data;
    switch (event->event_number) {
        case DAT_CONNECTION_REQUEST_EVENT:
            puts("a client calls");
            post_receive(side, side->buffers[0]);
            CALL(dat_cr_accept, data->cr_arrival_event_data.cr_handle, side->endpoint, 0, NULL);
            return true;

        case DAT_CONNECTION_EVENT_ESTABLISHED:
            /* Queues are not ordered with each other, so a message may be handled before this. */
            return true;

        case DAT_DTO_COMPLETION_EVENT: {
            const DAT_DTO_COMPLETION_EVENT_DATA* done = &data->dto_completion_event_data;
            /* The receive that is still posted when the connection ends comes back like this. */
            if (done->status == DAT_DTO_ERR_FLUSHED) return true;
            require(done->status == DAT_DTO_SUCCESS, "a transfer failed");
            char* buffer = done->user_cookie.as_ptr;
            printf("it says: %.*s\n", (int)done->transfered_length, buffer);
            post_receive(side, buffer);
            post_send(side, side->buffers[1], 1); /* Any byte means "go on". */
            return true;
        }

        default:
            require(event->event_number == DAT_CONNECTION_EVENT_DISCONNECTED, "the link broke");
            puts("it hangs up");
            return false;
    }
}

static void server(const struct side* side) {
    /* A real program would have its sockets, timers and signalfd in here too. */
    struct pollfd watched = {.events = POLLIN};
    DAT_CNO_HANDLE cno;
    CALL(dat_cno_fd_create, side->ia, &watched.fd, &cno);
    CALL(dat_evd_modify_cno, side->requests, cno);
    CALL(dat_evd_modify_cno, side->connections, cno);
    CALL(dat_evd_modify_cno, side->transfers, cno);
    listen_for_client(side);

    for (bool serving = true; serving;) {
        require(poll(&watched, 1, TIMEOUT_US / 1000) == 1, "nothing happened for too long");

        /* The descriptor stays readable until each queue that triggered has been taken. */
        DAT_EVD_HANDLE evd;
        CALL(dat_cno_trigger, cno, &evd);
        if (evd == DAT_HANDLE_NULL) continue;
        DAT_EVENT event;
        while (serving && dat_evd_dequeue(evd, &event) == DAT_SUCCESS) {
            serving = handle(side, &event);
        }
    }
}

static void client(const struct side* side) {
    connect_to_server(side);
    const char* words[] = {"one", "two", "three"};
    for (size_t i = 0; i < sizeof words / sizeof *words; ++i) {
        post_receive(side, side->buffers[0]);
        post_send(side, strcpy(side->buffers[1], words[i]), strlen(words[i]));
        await_message(side);
    }
    hang_up(side);
}

int main(int argc, char** argv) { return run_pair(argc, argv, server, client); }
