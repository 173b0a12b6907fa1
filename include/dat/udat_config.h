/* What a program asks of the provider when it calls dat_ia_open. */
#ifndef _UDAT_CONFIG_H_
#define _UDAT_CONFIG_H_

/* Included so that this header is a translation unit of its own in ISO C. */
#include <dat/dat_platform_specific.h>

#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

/* Predefine as DAT_TRUE to ask for a thread-safe provider. Dapple's is one either way. */
#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE
#endif

#endif
