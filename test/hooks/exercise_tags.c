// A program for hooks to watch, which makes every tagged call and prints each completion.
// usage: exercise_tags IA
#include <dapple/tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kQueueLength = 16, kPatience = 20000000 };

static void check(DAT_RETURN status, const char* call) {
    if (status == DAT_SUCCESS) return;
    const char *type = "", *subtype = "";
    dat_strerror(status, &type, &subtype);
    printf("%.*s: %s\n", (int)strcspn(call, "("), call, type);
    exit(1);
}
#define CHECK(call) check(call, #call)

static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;

static DAT_EVD_HANDLE create_evd(DAT_EVD_FLAGS flags) {
    DAT_EVD_HANDLE evd;
    CHECK(dat_evd_create(ia, kQueueLength, DAT_HANDLE_NULL, flags, &evd));
    return evd;
}

static DAT_EVENT await(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    DAT_COUNT more;
    CHECK(dat_evd_wait(evd, kPatience, 1, &event, &more));
    return event;
}

static DAT_EP_HANDLE create_ep(DAT_EVD_HANDLE transfers, DAT_EVD_HANDLE connections) {
    const DAT_EP_ATTR attributes = {.service_type = DAPPLE_SERVICE_TYPE_TAGGED,
                                    .max_message_size = 1024,
                                    .max_recv_dtos = 4,
                                    .max_request_dtos = 4,
                                    .max_recv_iov = 1,
                                    .max_request_iov = 1};
    DAT_EP_HANDLE ep;
    CHECK(dat_ep_create(ia, pz, transfers, transfers, connections, &attributes, &ep));
    return ep;
}

static void connect_pair(DAT_EP_HANDLE client, DAT_EP_HANDLE server, DAT_EVD_HANDLE connections) {
    DAT_IA_ATTR attributes;
    CHECK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
    DAT_EVD_HANDLE listener = create_evd(DAT_EVD_CR_FLAG);
    DAT_PSP_HANDLE psp;
    DAT_CONN_QUAL qualifier = 0;
    CHECK(dat_psp_create_any(ia, &qualifier, listener, DAT_PSP_CONSUMER_FLAG, &psp));
    CHECK(dat_ep_connect(client, attributes.ia_address_ptr, qualifier, kPatience, 0, NULL,
                         DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    CHECK(
        dat_cr_accept(await(listener).event_data.cr_arrival_event_data.cr_handle, server, 0, NULL));
    await(connections);
    await(connections);
}

// Its cookie, and an x unless it succeeded.
static void print_completion(DAT_EVD_HANDLE evd) {
    const DAT_DTO_COMPLETION_EVENT_DATA dto = await(evd).event_data.dto_completion_event_data;
    printf("%d%s ", (int)dto.user_cookie.as_64, dto.status == DAT_DTO_SUCCESS ? "" : "x");
}

static DAT_DTO_COOKIE cookie(int number) { return (DAT_DTO_COOKIE){.as_64 = number}; }

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    CHECK(dat_ia_open(argv[1], kQueueLength, &async_evd, &ia));
    CHECK(dat_pz_create(ia, &pz));
    static char memory[2][100];
    DAT_LMR_HANDLE lmr;
    DAT_LMR_CONTEXT key;
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = memory},
                         sizeof memory, pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &key, NULL,
                         NULL, NULL));
    DAT_LMR_TRIPLET source = {(DAT_VADDR)memory[0], 60, key};
    DAT_LMR_TRIPLET sink = {(DAT_VADDR)memory[1], 100, key};

    DAT_EVD_HANDLE sends = create_evd(DAT_EVD_DTO_FLAG);
    DAT_EVD_HANDLE receives = create_evd(DAT_EVD_DTO_FLAG);
    DAT_EVD_HANDLE connections = create_evd(DAT_EVD_CONNECTION_FLAG);
    DAT_EP_HANDLE client = create_ep(sends, connections);
    DAT_EP_HANDLE server = create_ep(receives, connections);
    DAPPLE_TAG_GROUP_HANDLE group;
    CHECK(dapple_tag_group_create(ia, pz, receives, 4, 1, &group));
    CHECK(dapple_tag_group_add(group, server));
    connect_pair(client, server, connections);

    // The injection has arrived by the time that the send after it has.
    const DAT_UINT64 data = 0xda7a;
    CHECK(dapple_tag_recv(group, 1, &sink, cookie(1), 0xa0, 0xf));
    CHECK(dapple_tag_inject(client, "injected", 8, 0xb1, NULL));
    CHECK(dapple_tag_send(client, 1, &source, cookie(2), 0xa1, &data, DAT_COMPLETION_DEFAULT_FLAG));
    print_completion(sends);
    print_completion(receives);

    DAPPLE_TAG_MESSAGE message;
    if (dapple_tag_probe(server, 0xc1, 0, &message) == DAT_SUCCESS) return 1;
    CHECK(dapple_tag_probe(server, 0xb1, 0, &message));
    CHECK(dapple_tag_claim(group, 0xb1, 0, &message));
    CHECK(dapple_tag_recv_claimed(server, 1, &sink, cookie(3), message.claim));
    print_completion(receives);

    CHECK(dapple_tag_recv(server, 1, &sink, cookie(4), 0xc1, 0));
    CHECK(dapple_tag_cancel(server, cookie(4)));
    print_completion(receives);

    CHECK(dat_ep_free(server));
    CHECK(dapple_tag_group_free(group));
    CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    puts("done");
    return 0;
}
