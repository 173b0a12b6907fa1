/* DAT reserves this header for a vendor's additions. Dapple puts none here. */
#ifndef _DAT_VENDOR_SPECIFIC_H_
#define _DAT_VENDOR_SPECIFIC_H_

/* Included so that this header is a translation unit of its own in ISO C. */
#include <dat2/dat_platform_specific.h>

#endif
