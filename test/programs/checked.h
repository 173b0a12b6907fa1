// DAT calls that end the program if they go wrong.
#pragma once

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
