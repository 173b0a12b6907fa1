#pragma once

#include <dat2/udat.h>

namespace dapple {

// What every post of a request is given.
struct PostArguments {
    DAT_EP_HANDLE ep;
    DAT_COUNT count;
    const DAT_LMR_TRIPLET* segments;
    DAT_DTO_COOKIE cookie;
    unsigned flags;
};

}  // namespace dapple
