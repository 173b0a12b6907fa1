/*
 * Two processes connect, bounce checked messages off each other, and time them.
 *
 *     cc hello.c -ldat2 -o hello && ./hello [IA]
 *
 * For careful measurements there is `dapple bench`.
 */
#include <time.h>

#include "pair.h"

enum { SMALL = 8, SMALL_ROUNDS = 5000, LARGE = BUFFER_SIZE, LARGE_ROUNDS = 50 };

/* Sends each message back, while its other buffer waits for the next. */
static void server(const struct side* side) {
    post_receive(side, side->buffers[0]);
    accept_client(side, NULL, 0);
    for (int round = 0; round < SMALL_ROUNDS + LARGE_ROUNDS; ++round) {
        const DAT_SEG_LENGTH size = await_message(side);
        post_receive(side, side->buffers[(round + 1) % 2]);
        post_send(side, side->buffers[round % 2], size);
    }
    await_hang_up(side);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int by_value(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

/* Returns the median time that a message takes one way, in seconds. */
static double bounce(const struct side* side, DAT_SEG_LENGTH size, int rounds) {
    static double times[SMALL_ROUNDS + LARGE_ROUNDS];
    char* sent = side->buffers[0];
    char* echo = side->buffers[1];
    for (int round = 0; round < rounds; ++round) {
        for (DAT_SEG_LENGTH i = 0; i < size; ++i) sent[i] = (char)((round + i) % 251);
        post_receive(side, echo);
        const double start = now();
        post_send(side, sent, size);
        const DAT_SEG_LENGTH echoed = await_message(side);
        times[round] = (now() - start) / 2;
        require(echoed == size && memcmp(sent, echo, size) == 0, "the data is wrong");
    }
    qsort(times, rounds, sizeof *times, by_value);
    return times[rounds / 2];
}

static void client(const struct side* side) {
    connect_to_server(side);
    printf("IA:        %s\n", side->attr.adapter_name);
    printf("Latency:   %.2f us one way, for 8 B\n", bounce(side, SMALL, SMALL_ROUNDS) * 1e6);
    printf("Bandwidth: %.0f MiB/s, for 1 MiB at a time\n", 1 / bounce(side, LARGE, LARGE_ROUNDS));
    printf("All %d messages came back intact.\n", SMALL_ROUNDS + LARGE_ROUNDS);
    hang_up(side);
}

int main(int argc, char** argv) { return run_pair(argc, argv, server, client); }
