// A reject with private data, which none of Debian's programs sends. It runs on any libdat2.
// usage: reject IA [SERVER-ADDRESS]
#include "test/programs/checked.h"

enum { kQualifier = 45300 };

static void serve(DAT_IA_HANDLE ia) {
    DAT_CR_HANDLE cr = await_caller(ia, kQualifier);
    char answer[] = "not today, thank you";
    CHECK(dat_cr_reject(cr, sizeof answer, answer));
}

static void call(DAT_IA_HANDLE ia, const char* server) {
    DAT_PZ_HANDLE pz = DAT_HANDLE_NULL;
    CHECK(dat_pz_create(ia, &pz));
    DAT_EVD_HANDLE transfers = create_evd(ia, DAT_EVD_DTO_FLAG);
    DAT_EVD_HANDLE evd = create_evd(ia, DAT_EVD_CONNECTION_FLAG);
    DAT_EP_HANDLE ep = DAT_HANDLE_NULL;
    CHECK(dat_ep_create(ia, pz, transfers, transfers, evd, NULL, &ep));

    dial(ep, server, kQualifier);
    const DAT_CONNECTION_EVENT_DATA answer =
        await(evd, DAT_CONNECTION_EVENT_PEER_REJECTED).connect_event_data;
    printf("rejected: %.*s\n", answer.private_data_size, (const char*)answer.private_data);
}

int main(int argc, char** argv) {
    if (argc != 2 && argc != 3) {
        fputs("usage: reject IA [SERVER-ADDRESS]\n", stderr);
        return 2;
    }
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    CHECK(dat_ia_openv(argv[1], kQueueLength, &async, &ia, 2, 0, DAT_FALSE));
    argc == 2 ? serve(ia) : call(ia, argv[2]);
    CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    return 0;
}
