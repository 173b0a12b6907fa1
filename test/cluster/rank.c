// One process of a job. It obeys a line of its input at a time, and answers each with a line. With
// DAT1 defined it is a DAT 1.2 program. usage: rank [USER]

#define _GNU_SOURCE
#ifdef DAT1
#include <dat/udat.h>
#else
#include <dat2/dat_ib_extensions.h>
#endif
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { kEvents = 8192, kBytes = 1 << 20, kPatience = 20000000, kHeader = 40 };

static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE requests, connections, completions;
static _Atomic DAT_EP_HANDLE latest;
static char memory[kBytes];
static DAT_LMR_CONTEXT local_key;
static DAT_RMR_TRIPLET own_memory, peers_memory;
static _Atomic char manner = 'a';  // of answering requests: accept, reject or ignore

static const char* name_of(DAT_RETURN status) {
    const char *type = "", *subtype = "";
    dat_strerror(status, &type, &subtype);
    return type;
}

static void check(DAT_RETURN status, const char* call) {
    if (status == DAT_SUCCESS) return;
    printf("%s: %s\n", call, name_of(status));
    exit(1);
}
#define CHECK(call) check(call, #call)

static const char* name_of_event(DAT_EVENT_NUMBER number) {
    static const char* const names[] = {"ESTABLISHED",  "PEER_REJECTED", "NON_PEER_REJECTED",
                                        "ACCEPT_ERROR", "DISCONNECTED",  "BROKEN",
                                        "TIMED_OUT",    "UNREACHABLE"};
    const unsigned index = number - DAT_CONNECTION_EVENT_ESTABLISHED;
#ifndef DAT1
    if ((int)number == DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED) return "UD_ESTABLISHED";
    if ((int)number == DAT_IB_UD_CONNECTION_ERROR_EVENT) return "UD_ERROR";
#endif
    return index < sizeof names / sizeof *names ? names[index] : "OTHER";
}

static DAT_EVENT await(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout) {
    DAT_EVENT event;
    DAT_COUNT more;
    CHECK(dat_evd_wait(evd, timeout, 1, &event, &more));
    return event;
}

static DAT_LMR_TRIPLET segment(int length) {
    return (DAT_LMR_TRIPLET){
        .virtual_address = (uintptr_t)memory, .segment_length = length, .lmr_context = local_key};
}

// With one receive posted, for 64 bytes.
static DAT_EP_HANDLE new_endpoint(int for_datagrams) {
    DAT_EP_ATTR attributes = {.service_type = DAT_SERVICE_TYPE_RC,
                              .max_recv_dtos = 4,
                              .max_request_dtos = 4,
                              .max_recv_iov = 1,
                              .max_request_iov = 1};
#ifndef DAT1
    if (for_datagrams) attributes.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
#endif
    DAT_EP_HANDLE ep;
    CHECK(dat_ep_create(ia, pz, completions, completions, connections, &attributes, &ep));
    DAT_LMR_TRIPLET sink = segment(64 + (for_datagrams ? kHeader : 0));
    CHECK(dat_ep_post_recv(ep, 1, &sink, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_DEFAULT_FLAG));
    return latest = ep;
}

static void* answer_requests(void* unused) {
    DAT_EVENT event;
    DAT_COUNT more;
    while (dat_evd_wait(requests, DAT_TIMEOUT_INFINITE, 1, &event, &more) == DAT_SUCCESS) {
        DAT_CR_HANDLE cr = event.event_data.cr_arrival_event_data.cr_handle;
        const int for_datagrams = event.event_number != DAT_CONNECTION_REQUEST_EVENT;
        if (manner == 'a') {
            dat_cr_accept(cr, new_endpoint(for_datagrams), sizeof own_memory, &own_memory);
        }
#ifdef DAT1
        if (manner == 'r') dat_cr_reject(cr);
#else
        if (manner == 'r') dat_cr_reject(cr, 0, NULL);
#endif
    }
    return unused;
}

static void register_memory(void) {
    DAT_LMR_HANDLE lmr;
    DAT_VLEN size;
    DAT_VADDR address;
    const DAT_REGION_DESCRIPTION region = {.for_va = memory};
#ifdef DAT1
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, kBytes, pz, DAT_MEM_PRIV_ALL_FLAG, &lmr,
                         &local_key, &own_memory.rmr_context, &size, &address));
    own_memory.target_address = (uintptr_t)memory;
#else
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, kBytes, pz, DAT_MEM_PRIV_ALL_FLAG,
                         DAT_VA_TYPE_VA, &lmr, &local_key, &own_memory.rmr_context, &size,
                         &address));
    own_memory.virtual_address = (uintptr_t)memory;
#endif
    own_memory.segment_length = kBytes;
}

// Answers with its address as text, and then in hex.
static void open_ia(char* name) {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    const DAT_RETURN status = dat_ia_open(name, 8, &async, &ia);
    if (status != DAT_SUCCESS) return (void)puts(name_of(status));
    CHECK(dat_pz_create(ia, &pz));
    CHECK(dat_evd_create(ia, kEvents, DAT_HANDLE_NULL, DAT_EVD_CR_FLAG, &requests));
    CHECK(dat_evd_create(ia, kEvents, DAT_HANDLE_NULL, DAT_EVD_CONNECTION_FLAG, &connections));
    CHECK(dat_evd_create(ia, kEvents, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &completions));
    register_memory();
    pthread_t thread;
    pthread_create(&thread, NULL, answer_requests, NULL);

    DAT_IA_ATTR attributes;
    CHECK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
    const struct sockaddr_in6* six = (const void*)attributes.ia_address_ptr;
    const void* host = &((const struct sockaddr_in*)six)->sin_addr;
    if (six->sin6_family == AF_INET6) host = &six->sin6_addr;
    char text[INET6_ADDRSTRLEN];
    printf("%s ", inet_ntop(six->sin6_family, host, text, sizeof text));
    for (size_t i = 0; i < sizeof *six; ++i) printf("%02x", ((const unsigned char*)six)[i]);
    puts("");
}

// 0 is for any qualifier. Answers with the one that it has.
static void listen_on(DAT_CONN_QUAL qualifier) {
    DAT_PSP_HANDLE psp;
    const DAT_RETURN status =
        qualifier != 0 ? dat_psp_create(ia, qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp)
                       : dat_psp_create_any(ia, &qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp);
    status == DAT_SUCCESS ? printf("%llu\n", (unsigned long long)qualifier) : puts(name_of(status));
}

// An IP address, or the first bytes of a socket address in hex, with rubbish for the rest.
static struct sockaddr_in6 parse_address(const char* text) {
    struct sockaddr_in6 address = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET6, text, &address.sin6_addr) == 1) return address;
    address.sin6_family = AF_INET;
    if (inet_pton(AF_INET, text, &((struct sockaddr_in*)&address)->sin_addr) == 1) return address;
    memset(&address, 0x5a, sizeof address);
    for (unsigned char* byte = (void*)&address; *text != '\0'; text += 2) {
        *byte++ = strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return address;
}

// Makes `count` endpoints, and then as many attempts at once. Answers with the last outcome that is
// not a success, if there is one.
static void connect_to(const char* peer, DAT_CONN_QUAL qualifier, long milliseconds, long count,
                       int for_datagrams) {
    static DAT_EP_HANDLE endpoints[kEvents];
    struct sockaddr_in6 address = parse_address(peer);
    const char* outcome = NULL;
    long started = 0;
    for (long i = 0; i < count; ++i) endpoints[i] = new_endpoint(for_datagrams);
    for (long i = 0; i < count; ++i) {
        const DAT_RETURN status =
            dat_ep_connect(endpoints[i], (struct sockaddr*)&address, qualifier, 1000 * milliseconds,
                           0, NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
        started += status == DAT_SUCCESS;
        if (status != DAT_SUCCESS) outcome = name_of(status);
    }
    while (started-- > 0) {
        const DAT_EVENT event = await(connections, 2 * kPatience);
        const DAT_CONNECTION_EVENT_DATA* data = &event.event_data.connect_event_data;
        if (event.event_number != DAT_CONNECTION_EVENT_ESTABLISHED) {
            if (outcome == NULL) outcome = name_of_event(event.event_number);
        } else if (data->private_data_size == sizeof peers_memory) {
            memcpy(&peers_memory, data->private_data, sizeof peers_memory);
        }
    }
    puts(outcome != NULL ? outcome : "ESTABLISHED");
}

static void report_completion(void) {
    const DAT_EVENT event = await(completions, kPatience);
    puts(event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS ? "done" : "failed");
}

static void write_with(DAT_RMR_CONTEXT key_error) {
    DAT_LMR_TRIPLET source = segment(kBytes);
    DAT_RMR_TRIPLET sink = peers_memory;
    sink.rmr_context ^= key_error;
    CHECK(dat_ep_post_rdma_write(latest, 1, &source, (DAT_DTO_COOKIE){0}, &sink,
                                 DAT_COMPLETION_DEFAULT_FLAG));
    report_completion();
}

static void send_bytes(int length) {
    DAT_LMR_TRIPLET source = segment(length);
    CHECK(dat_ep_post_send(latest, 1, &source, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_DEFAULT_FLAG));
    puts("posted");
}

// Answers with the soft limit, the number of a new CNO's descriptor, and how many below 1,024 are
// free.
static void report_descriptors(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int of_cno = -1;
#ifndef DAT1
    DAT_CNO_HANDLE cno;
    dat_cno_fd_create(ia, &of_cno, &cno);
#endif
    int unused = 0;
    for (int fd = 0; fd < FD_SETSIZE; ++fd) unused += fcntl(fd, F_GETFD) < 0;
    printf("%lu %d %d\n", (unsigned long)limit.rlim_cur, of_cno, unused);
}

static void obey(char** words) {
    const char* verb = words[0];
    const long number = strtol(words[1], NULL, 0);
    if (strcmp(verb, "open") == 0) return open_ia(words[1]);
    if (strcmp(verb, "listen") == 0) return listen_on(number);
    if (strcmp(verb, "connect") == 0 || strcmp(verb, "resolve") == 0) {
        return connect_to(words[1], strtol(words[2], NULL, 0), strtol(words[3], NULL, 0),
                          strtol(words[4], NULL, 0), verb[0] == 'r');
    }
    if (strcmp(verb, "write") == 0) return write_with(number);
    if (strcmp(verb, "send") == 0) return send_bytes((int)number);
    if (strcmp(verb, "descriptors") == 0) return report_descriptors();
    if (strcmp(verb, "event") == 0) {
        return (void)puts(name_of_event(await(connections, kPatience).event_number));
    }
    if (strcmp(verb, "answer") == 0) manner = words[1][0];
    if (strcmp(verb, "disconnect") == 0) CHECK(dat_ep_disconnect(latest, number));
    if (strcmp(verb, "close") == 0) CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    puts("ok");
}

int main(int argc, char** argv) {
    // Not sooner: the library may lie where only root can read.
    const uid_t user = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (user != 0 && (setgid(user) != 0 || setuid(user) != 0)) return 2;
    prctl(PR_SET_DUMPABLE, 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    char line[256];
    while (fgets(line, sizeof line, stdin) != NULL) {
        char* words[5];
        char* rest = line;
        for (int i = 0; i < 5; ++i) words[i] = rest != NULL ? strsep(&rest, " \n") : "";
        obey(words);
    }
    return 0;
}
