#pragma once

#include <dat2/udat.h>

namespace dapple::test {

// While it lives, this thread's clock stands still, an hour ahead. So its calls seem to follow each
// other at once, and no timer that they start goes off during the test.
struct StoppedClock {
    StoppedClock();
    StoppedClock(const StoppedClock&) = delete;
    ~StoppedClock();
};

// Polls so hard that a software IA leaves all traffic to the program's polls, for that hour.
void poll_until_trusted(DAT_EVD_HANDLE evd);

}  // namespace dapple::test
