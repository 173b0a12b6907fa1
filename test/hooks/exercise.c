// A program for hooks to watch. It opens an IA, takes the steps that it is given, and prints what
// it sees. It runs on any provider, and with DAT1 defined it is a DAT 1.2 program. usage: exercise
// IA STEP...
#ifdef DAT1
#include <dat/udat.h>
#else
#include <dat2/dat_ib_extensions.h>
#endif
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kMessages = 10, kRoom = 1024, kQueueLength = 32, kQualifier = 45400 };
enum { kPatience = 20000000, kMoment = 20000 };  // microseconds

typedef struct {
    DAT_EP_HANDLE ep;
    DAT_EVD_HANDLE receives, requests, connections;
} End;

static char* ia_name;
static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_CNO_HANDLE cno;
static int merged;
static End client, server;
static _Alignas(8) char memory[(kMessages + 1) * kRoom];
static DAT_LMR_CONTEXT local_key;
static DAT_RMR_CONTEXT remote_key;

static const char* name_of(DAT_RETURN status) {
    const char *type = "", *subtype = "";
    dat_strerror(status, &type, &subtype);
    return type;
}

static void check(DAT_RETURN status, const char* call) {
    if (status == DAT_SUCCESS) return;
    printf("%.*s: %s\n", (int)strcspn(call, "("), call, name_of(status));
    exit(1);
}
#define CHECK(call) check(call, #call)

static DAT_EVD_HANDLE create_evd(DAT_EVD_FLAGS flags, DAT_CNO_HANDLE notified) {
    DAT_EVD_HANDLE evd;
    CHECK(dat_evd_create(ia, kQueueLength, notified, flags, &evd));
    return evd;
}

static DAT_EVENT await(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    DAT_COUNT more;
    CHECK(dat_evd_wait(evd, kPatience, 1, &event, &more));
    return event;
}

static DAT_DTO_COOKIE cookie(int number) { return (DAT_DTO_COOKIE){.as_64 = number}; }

static DAT_LMR_TRIPLET slot(int number, int length) {
    return (DAT_LMR_TRIPLET){.virtual_address = (uintptr_t)&memory[number * kRoom],
                             .segment_length = length,
                             .lmr_context = local_key};
}

static DAT_RMR_TRIPLET remote_slot(int length) {
#ifdef DAT1
    DAT_RMR_TRIPLET remote = {.target_address = (uintptr_t)memory};
#else
    DAT_RMR_TRIPLET remote = {.virtual_address = (uintptr_t)memory};
#endif
    remote.segment_length = length;
    remote.rmr_context = remote_key;
    return remote;
}

static DAT_LMR_HANDLE register_memory(void) {
    DAT_LMR_HANDLE lmr;
    DAT_VLEN size;
    DAT_VADDR address;
    const DAT_REGION_DESCRIPTION region = {.for_va = memory};
#ifdef DAT1
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof memory, pz, DAT_MEM_PRIV_ALL_FLAG,
                         &lmr, &local_key, &remote_key, &size, &address));
#else
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof memory, pz,
                         DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC, DAT_VA_TYPE_VA,
                         &lmr, &local_key, &remote_key, &size, &address));
#endif
    return lmr;
}

static End create_end(DAT_CNO_HANDLE notified) {
    End end = {.receives = create_evd(DAT_EVD_DTO_FLAG, notified)};
    end.requests = merged ? end.receives : create_evd(DAT_EVD_DTO_FLAG, DAT_HANDLE_NULL);
    end.connections = create_evd(DAT_EVD_CONNECTION_FLAG, DAT_HANDLE_NULL);
    CHECK(dat_ep_create(ia, pz, end.receives, end.requests, end.connections, NULL, &end.ep));
    return end;
}

// Prints its cookie, and an x unless it succeeded.
static void print_completion(const DAT_EVENT* event) {
    const DAT_DTO_COMPLETION_EVENT_DATA* dto = &event->event_data.dto_completion_event_data;
    printf(" %d%s", (int)dto->user_cookie.as_64, dto->status == DAT_DTO_SUCCESS ? "" : "x");
}

// ---- The steps ----

static void step_open(void) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    CHECK(
        dat_ia_openv(ia_name, 8, &async_evd, &ia, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_FALSE));
    CHECK(dat_pz_create(ia, &pz));
}

static void step_close(void) { CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG)); }
static void step_close_at_exit(void) { atexit(step_close); }
static void step_die(void) { raise(SIGKILL); }
static void step_merge(void) { merged = 1; }
static void step_cno(void) { CHECK(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno)); }
static void step_register(void) { CHECK(dat_lmr_free(register_memory())); }

static void step_limit_files(void) {
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){3000, 3000});
}

// The client is ep1, with evd2 to evd4, and the server is ep2, with evd5 to evd7.
static void step_connect(void) {
    register_memory();
    client = create_end(DAT_HANDLE_NULL);
    server = create_end(cno);
    DAT_IA_ATTR attributes;
    CHECK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
    DAT_EVD_HANDLE listener = create_evd(DAT_EVD_CR_FLAG, DAT_HANDLE_NULL);
    DAT_PSP_HANDLE psp;
    DAT_CONN_QUAL qualifier = kQualifier;
    CHECK(dat_psp_create_any(ia, &qualifier, listener, DAT_PSP_CONSUMER_FLAG, &psp));
    char greeting[] = "\x1b[2J\"hi\"\n\\\xff";
    CHECK(dat_ep_connect(client.ep, attributes.ia_address_ptr, qualifier, kPatience,
                         sizeof greeting, greeting, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    DAT_CR_HANDLE cr = await(listener).event_data.cr_arrival_event_data.cr_handle;
    DAT_CR_PARAM request;
    CHECK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
    CHECK(dat_cr_accept(cr, server.ep, sizeof greeting, request.private_data));
    if (await(client.connections).event_number == DAT_CONNECTION_EVENT_ESTABLISHED &&
        await(server.connections).event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
        puts("connected");
    }
}

// Message n has 2^n bytes, and both its send and its receive have the cookie n.
static void step_post(void) {
    for (int i = 0; i < kMessages; ++i) {
        DAT_LMR_TRIPLET sink = slot(i, kRoom);
        CHECK(dat_ep_post_recv(server.ep, 1, &sink, cookie(i), DAT_COMPLETION_DEFAULT_FLAG));
    }
    for (int i = 0; i < kMessages; ++i) {
        DAT_LMR_TRIPLET source = slot(kMessages, 1 << i);
        CHECK(dat_ep_post_send(client.ep, 1, &source, cookie(i), DAT_COMPLETION_DEFAULT_FLAG));
    }
}

// Until all the messages' completions are queued. Waits for one too many take none.
static void step_settle(void) {
    const DAT_EVD_HANDLE evds[] = {server.receives, client.requests};
    for (int i = 0; i < 2; ++i) {
        DAT_COUNT queued = 0;
        for (int tries = 0; queued < kMessages; ++tries) {
            DAT_EVENT event;
            const DAT_RETURN status = dat_evd_wait(evds[i], 1000, kMessages + 1, &event, &queued);
            if (DAT_GET_TYPE(status) != DAT_TIMEOUT_EXPIRED || tries > kPatience / 1000) {
                check(status, "settle");
            }
        }
    }
}

static void step_await_receives(void) {
    printf("received:");
    for (int i = 0; i < kMessages; ++i) {
        DAT_EVENT event = await(server.receives);
        print_completion(&event);
    }
    puts("");
}

static void step_poll_sends(void) {
    printf("sent:");
    for (int i = 0; i < kMessages;) {
        DAT_EVENT event;
        const DAT_RETURN status = dat_evd_dequeue(client.requests, &event);
        if (DAT_GET_TYPE(status) == DAT_QUEUE_EMPTY) continue;
        check(status, "dat_evd_dequeue");
        print_completion(&event);
        ++i;
    }
    puts("");
}

// Each trigger must be good for an event.
static void step_notified_receives(void) {
    printf("notified:");
    for (int i = 0; i < kMessages; ++i) {
        DAT_EVD_HANDLE evd;
        DAT_EVENT event;
        CHECK(dat_cno_wait(cno, kPatience, &evd));
        CHECK(dat_evd_dequeue(evd, &event));
        print_completion(&event);
    }
    puts("");
}

// Takes the receives that are there, and then tries to wait for another.
static void step_glance(void) {
    printf("there:");
    DAT_EVENT event;
    DAT_COUNT more;
    while (dat_evd_dequeue(server.receives, &event) == DAT_SUCCESS) print_completion(&event);
    printf(", then %s\n", name_of(dat_evd_wait(server.receives, kMoment, 1, &event, &more)));
}

static void* wait_for_ever(void* evd) {
    DAT_EVENT event;
    DAT_COUNT more;
    DAT_RETURN status;
    do {
        status = dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
    } while (status == DAT_SUCCESS);
    printf("woken: %s\n", name_of(status));
    return NULL;
}

// Closes the IA under a thread that waits for a receive.
static void step_close_under_waiter(void) {
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_for_ever, server.receives);
    DAT_EVENT event;
    while (DAT_GET_TYPE(dat_evd_dequeue(server.receives, &event)) != DAT_INVALID_STATE)
        usleep(1000);
    step_close();
    pthread_join(waiter, NULL);
}

// 300 bytes with no completion, then 200 written and 100 read.
static void step_rdma(void) {
    DAT_LMR_TRIPLET local[] = {slot(1, 100), slot(2, 100), slot(3, 100)};
    DAT_RMR_TRIPLET remote = remote_slot(kRoom);
    CHECK(dat_ep_post_rdma_write(client.ep, 3, local, cookie(20), &remote,
                                 DAT_COMPLETION_SUPPRESS_FLAG));
    CHECK(dat_ep_post_rdma_write(client.ep, 2, local, cookie(20), &remote,
                                 DAT_COMPLETION_DEFAULT_FLAG));
    CHECK(dat_ep_post_rdma_read(client.ep, 1, local, cookie(21), &remote,
                                DAT_COMPLETION_DEFAULT_FLAG));
    printf("rdma:");
    for (int i = 0; i < 2; ++i) {
        DAT_EVENT event = await(client.requests);
        print_completion(&event);
    }
    puts("");
}

// A send of 7 bytes overtakes a receive with its cookie, which is left waiting.
static void step_twins(void) {
    DAT_LMR_TRIPLET sink = slot(0, kRoom), other = slot(1, kRoom), source = slot(2, 7);
    CHECK(dat_ep_post_recv(client.ep, 1, &sink, cookie(0), DAT_COMPLETION_DEFAULT_FLAG));
    CHECK(dat_ep_post_recv(server.ep, 1, &other, cookie(0), DAT_COMPLETION_DEFAULT_FLAG));
    CHECK(dat_ep_post_send(server.ep, 1, &source, cookie(0), DAT_COMPLETION_DEFAULT_FLAG));
    await(server.requests);
    await(client.receives);
}

static void step_disconnect(void) { CHECK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG)); }

static void step_await_end(void) {
    const DAT_EVENT_NUMBER number = await(client.connections).event_number;
    printf("ended: %s\n", number == DAT_CONNECTION_EVENT_BROKEN         ? "broken"
                          : number == DAT_CONNECTION_EVENT_DISCONNECTED ? "disconnected"
                                                                        : "otherwise");
    const DAT_EVENT_NUMBER peers = await(server.connections).event_number;
    if (peers == DAT_CONNECTION_EVENT_BROKEN || peers == DAT_CONNECTION_EVENT_DISCONNECTED) {
        puts("the peer knows");
    }
}

// Prints a dot for each that it gets, and an x for each that it does not.
static void step_zones(void) {
    printf("zones: ");
    for (int i = 0; i < 200; ++i) {
        DAT_PZ_HANDLE zone;
        const DAT_RETURN status = dat_pz_create(ia, &zone);
        putchar(status == DAT_SUCCESS ? '.' : 'x');
        if (status == DAT_SUCCESS) CHECK(dat_pz_free(zone));
    }
    puts("");
}

// A thousand polls in vain. Then five events, of which one is taken.
static void step_software(void) {
    DAT_EVD_HANDLE evd = create_evd(DAT_EVD_SOFTWARE_FLAG, DAT_HANDLE_NULL);
    DAT_EVENT event;
    for (int i = 0; i < 1000; ++i) dat_evd_dequeue(evd, &event);
    event = (DAT_EVENT){.event_number = DAT_SOFTWARE_EVENT};
    event.event_data.software_event_data.pointer = (void*)0xabc;
    for (int i = 0; i < 5; ++i) CHECK(dat_evd_post_se(evd, &event));
    CHECK(dat_evd_dequeue(evd, &event));
}

static void step_misuse(void) {
    DAT_PZ_HANDLE zone;
    CHECK(dat_pz_create(ia, &zone));
    CHECK(dat_pz_free(zone));
    printf("misuse: %s", name_of(dat_pz_free(zone)));
    printf(" %s", name_of(dat_pz_free(DAT_HANDLE_NULL)));
    printf(" %s\n", name_of(dat_pz_create(ia, NULL)));
}

// The child opens an IA of its own, and exits without closing it.
static void step_fork(void) {
    const pid_t child = fork();
    if (child == 0) {
        step_open();
        step_register();
        exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    printf("child %d: %d\n", child, status);
}

#ifndef DAT1
static void step_atomic(void) {
    DAT_LMR_TRIPLET result = slot(1, 8);
    DAT_RMR_TRIPLET word = remote_slot(8);
    const uint64_t before = 1000;
    memcpy(memory, &before, sizeof before);
    CHECK(dat_ib_post_fetch_and_add(client.ep, 234, &result, cookie(30), &word, 0));
    await(client.requests);
    CHECK(dat_ib_post_cmp_and_swap(client.ep, 1234, 77, &result, cookie(31), &word, 0));
    await(client.requests);
    uint64_t old, now;
    memcpy(&old, memory + kRoom, sizeof old);
    memcpy(&now, memory, sizeof now);
    printf("atomic: %d, then %d\n", (int)old, (int)now);
}
#endif

#define STEP(name) \
    { #name, step_##name }
static const struct {
    const char* name;
    void (*take)(void);
} kSteps[] = {
    STEP(open),
    STEP(close),
    STEP(close_at_exit),
    STEP(die),
    STEP(merge),
    STEP(cno),
    STEP(register),
    STEP(connect),
    STEP(post),
    STEP(settle),
    STEP(await_receives),
    STEP(poll_sends),
    STEP(notified_receives),
    STEP(glance),
    STEP(close_under_waiter),
    STEP(rdma),
    STEP(twins),
    STEP(disconnect),
    STEP(await_end),
    STEP(zones),
    STEP(software),
    STEP(misuse),
    STEP(fork),
    STEP(limit_files),
#ifndef DAT1
    STEP(atomic),
#endif
};

static void take(const char* name) {
    for (size_t i = 0; i < sizeof kSteps / sizeof kSteps[0]; ++i) {
        if (strcmp(kSteps[i].name, name) != 0) continue;
        kSteps[i].take();
        return;
    }
    printf("there is no step %s\n", name);
    exit(2);
}

int main(int argc, char** argv) {
    if (argc < 2) {
        fputs("usage: exercise IA STEP...\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    ia_name = argv[1];
    step_open();
    for (int i = 2; i < argc; ++i) take(argv[i]);
    return 0;
}
