// Asks for tagged messages if its provider has them, and exchanges private data and an ordinary
// message with a peer that may know nothing of them. It runs on any libdat2.
// usage: offer_tags IA [SERVER-ADDRESS]
#define _GNU_SOURCE
#include <dapple/tagged.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "test/programs/checked.h"

enum { kQualifier = 45301 };

static int has_tags(DAT_IA_HANDLE ia) {
    DAT_PROVIDER_ATTR provider;
    CHECK(dat_ia_query(ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &provider));
    for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; ++i) {
        const DAT_NAMED_ATTR* attribute = &provider.provider_specific_attr[i];
        if (strcmp(attribute->name, DAPPLE_ATTR_TAGGED) == 0)
            return strcmp(attribute->value, "TRUE") == 0;
    }
    return 0;
}

static void accept_call(DAT_IA_HANDLE ia, DAT_EP_HANDLE ep, DAT_EVD_HANDLE connections) {
    DAT_CR_HANDLE cr = await_caller(ia, kQualifier);
    char answer[] = "come in";
    CHECK(dat_cr_accept(cr, ep, sizeof answer, answer));
    await(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void call(const char* server, DAT_EP_HANDLE ep, DAT_EVD_HANDLE connections) {
    dial(ep, server, kQualifier);
    const DAT_CONNECTION_EVENT_DATA answer =
        await(connections, DAT_CONNECTION_EVENT_ESTABLISHED).connect_event_data;
    printf("answered: %.*s\n", answer.private_data_size, (const char*)answer.private_data);
}

static void try_tags(DAT_EP_HANDLE ep) {
    __typeof__(&dapple_tag_inject) inject = dlsym(RTLD_DEFAULT, "dapple_tag_inject");
    if (inject == NULL) {
        puts("tags: not in this library");
    } else if (DAT_GET_TYPE(inject(ep, "tagged", 6, 1, NULL)) == DAT_MODEL_NOT_SUPPORTED) {
        puts("tags: not supported");
    } else {
        puts("tags: taken");
    }
}

int main(int argc, char** argv) {
    if (argc != 2 && argc != 3) {
        fputs("usage: offer_tags IA [SERVER-ADDRESS]\n", stderr);
        return 2;
    }
    const int is_server = argc == 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    CHECK(dat_ia_openv(argv[1], kQueueLength, &async, &ia, 2, 0, DAT_FALSE));
    DAT_PZ_HANDLE pz = DAT_HANDLE_NULL;
    CHECK(dat_pz_create(ia, &pz));
    static char memory[2][16] = {"ordinary"};
    DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
    DAT_LMR_CONTEXT key = 0;
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = memory},
                         sizeof memory, pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &key, NULL,
                         NULL, NULL));
    DAT_LMR_TRIPLET out = {(DAT_VADDR)memory[0], sizeof memory[0], key};
    DAT_LMR_TRIPLET in = {(DAT_VADDR)memory[1], sizeof memory[1], key};

    DAT_EVD_HANDLE receives = create_evd(ia, DAT_EVD_DTO_FLAG);
    DAT_EVD_HANDLE requests = create_evd(ia, DAT_EVD_DTO_FLAG);
    DAT_EVD_HANDLE connections = create_evd(ia, DAT_EVD_CONNECTION_FLAG);
    const DAT_EP_ATTR attributes = {
        .service_type = has_tags(ia) ? DAPPLE_SERVICE_TYPE_TAGGED : DAT_SERVICE_TYPE_RC,
        .max_message_size = sizeof memory[0],
        .max_recv_dtos = 2,
        .max_request_dtos = 2,
        .max_recv_iov = 1,
        .max_request_iov = 1};
    DAT_EP_HANDLE ep = DAT_HANDLE_NULL;
    CHECK(dat_ep_create(ia, pz, receives, requests, connections, &attributes, &ep));
    CHECK(dat_ep_post_recv(ep, 1, &in, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_DEFAULT_FLAG));
    is_server ? accept_call(ia, ep, connections) : call(argv[2], ep, connections);
    try_tags(ep);

    // On iWARP the caller must speak first.
    if (is_server) await(receives, DAT_DTO_COMPLETION_EVENT);
    CHECK(dat_ep_post_send(ep, 1, &out, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_SUPPRESS_FLAG));
    if (!is_server) {
        await(receives, DAT_DTO_COMPLETION_EVENT);
        CHECK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    }
    printf("received: %s\n", memory[1]);
    DAT_EVENT end;
    DAT_COUNT more = 0;
    CHECK(dat_evd_wait(connections, kPatienceMicroseconds, 1, &end, &more));
    // Debian's DAPL can crash if its IA is closed just after a disconnect.
    _exit(0);
}
