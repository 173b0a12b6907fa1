/* usage: dat2_peer IA ADDRESS QUALIFIER. The DAT 2.0 end of a case in transfer_test.cc. */
#include <dat2/dat_ib_extensions.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))
#define OK(call) REQUIRE((call) == DAT_SUCCESS)

static const DAT_TIMEOUT patience = 20000000;

static void fail(const char* what) {
    fprintf(stderr, "dat2_peer: failed: %s\n", what);
    _Exit(1);
}

static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT more;
    OK(dat_evd_wait(evd, patience, 1, &event, &more));
    REQUIRE(event.event_number == number);
    return event.event_data;
}

int main(int argc, char** argv) {
    static char memory[16] = "2.0 here";
    const DAT_DTO_COOKIE cookie = {0};
    const DAT_COMPLETION_FLAGS quiet = DAT_COMPLETION_SUPPRESS_FLAG;
    DAT_HANDLE ia, pz, lmr, ep, evd, async = DAT_HANDLE_NULL;
    REQUIRE(argc == 4);
    OK(dat_ia_open(argv[1], 8, &async, &ia));
    OK(dat_pz_create(ia, &pz));
    OK(dat_evd_create(ia, 16, NULL, DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, &evd));
    OK(dat_ep_create(ia, pz, evd, evd, evd, NULL, &ep));

    DAT_LMR_TRIPLET text = {(DAT_VADDR)memory, 8, 0};
    DAT_RMR_TRIPLET ours = {(DAT_VADDR)memory, 8, 0}, theirs;
    OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){memory}, sizeof memory, pz,
                      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &text.lmr_context,
                      &ours.rmr_context, NULL, NULL));
    DAT_LMR_TRIPLET inbox = {(DAT_VADDR)memory + 8, 8, text.lmr_context};
    OK(dat_ep_post_recv(ep, 1, &inbox, cookie, 0));

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {strtoul(argv[2], NULL, 10)}};
    OK(dat_ep_connect(ep, (DAT_IA_ADDRESS_PTR)&address, strtoull(argv[3], NULL, 10), patience,
                      sizeof ours, &ours, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    memcpy(&theirs, expect(evd, DAT_CONNECTION_EVENT_ESTABLISHED).connect_event_data.private_data,
           sizeof theirs);

    const DAT_RETURN status = dat_ib_post_rdma_write_immed(ep, 1, &text, cookie, &theirs, 7, quiet);
    if (DAT_GET_TYPE(status) == DAT_MODEL_NOT_SUPPORTED) {
        OK(dat_ep_post_rdma_write(ep, 1, &text, cookie, &theirs, quiet));
        OK(dat_ep_post_send(ep, 0, NULL, cookie, quiet));
    } else {
        OK(status);
    }
    text.segment_length = 3;
    OK(dat_ep_post_send(ep, 1, &text, cookie, quiet));

    REQUIRE(expect(evd, DAT_DTO_COMPLETION_EVENT).dto_completion_event_data.transfered_length == 3);
    REQUIRE(strcmp(memory, "1.2 here1.2") == 0);
    OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect(evd, DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    return 0;
}
