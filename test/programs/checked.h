// DAT calls that end the program if they go wrong.
#pragma once

#include <arpa/inet.h>
#include <dat2/udat.h>
#include <stdio.h>
#include <stdlib.h>

enum { kQueueLength = 8, kPatienceMicroseconds = 20000000 };

static inline void check(DAT_RETURN status, const char* call) {
    if (status == DAT_SUCCESS) return;
    printf("%s failed: %#x\n", call, status);
    exit(1);
}
#define CHECK(call) check(call, #call)

static inline DAT_EVD_HANDLE create_evd(DAT_IA_HANDLE ia, DAT_EVD_FLAGS flags) {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    CHECK(dat_evd_create(ia, kQueueLength, DAT_HANDLE_NULL, flags, &evd));
    return evd;
}

static inline DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    CHECK(dat_evd_wait(evd, kPatienceMicroseconds, 1, &event, &more));
    if (event.event_number != number) {
        printf("unexpected event %#x\n", event.event_number);
        exit(1);
    }
    return event.event_data;
}

// Says when it listens, and prints the caller's private data.
static inline DAT_CR_HANDLE await_caller(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier) {
    DAT_EVD_HANDLE evd = create_evd(ia, DAT_EVD_CR_FLAG);
    DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
    CHECK(dat_psp_create(ia, qualifier, evd, DAT_PSP_CONSUMER_FLAG, &psp));
    puts("listening");

    DAT_CR_HANDLE cr = await(evd, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle;
    DAT_CR_PARAM request;
    CHECK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
    printf("asked: %.*s\n", request.private_data_size, (const char*)request.private_data);
    return cr;
}

static inline void dial(DAT_EP_HANDLE ep, const char* server, DAT_CONN_QUAL qualifier) {
    struct sockaddr_storage address = {.ss_family = AF_INET};
    inet_pton(AF_INET, server, &((struct sockaddr_in*)&address)->sin_addr);
    char question[] = "may I come in";
    CHECK(dat_ep_connect(ep, (DAT_IA_ADDRESS_PTR)&address, qualifier, kPatienceMicroseconds,
                         sizeof question, question, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}
