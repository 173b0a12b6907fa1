/* DAT's scalar and socket types, as they are on Linux. */
#ifndef _DAT_PLATFORM_SPECIFIC_H_
#define _DAT_PLATFORM_SPECIFIC_H_

#ifndef __linux__
#error "Dapple's DAT headers support only Linux"
#endif

/* Existing programs count on getting all of these through <dat/udat.h>. */
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

typedef int DAT_COUNT;
typedef uint32_t DAT_UINT32;
typedef uint64_t DAT_UINT64;
typedef DAT_UINT64 DAT_PADDR; /* a physical address */
typedef void* DAT_PVOID;

/* C89 and C++98 have long long only as an extension. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
typedef unsigned long long DAT_UVERYLONG;
#pragma GCC diagnostic pop

typedef struct sockaddr DAT_SOCK_ADDR;
typedef struct sockaddr_in6 DAT_SOCK_ADDR6; /* complete after <netinet/in.h> */

#define DAT_AF_INET AF_INET
#define DAT_AF_INET6 AF_INET6

/* A buffer alignment, in bytes, that suits any provider. */
#ifndef DAT_OPTIMAL_ALIGNMENT
#define DAT_OPTIMAL_ALIGNMENT 256
#endif

/* Annotations that programs and providers put on their own declarations. */
#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif
#ifndef INOUT
#define INOUT
#endif

#endif
