#pragma once

#include <dat2/dat_ib_extensions.h>

#include "test/soak/ledger.h"
#include "test/soak/options.h"
#include "test/soak/script.h"

namespace dapple::soak {

// What the threads of one process have in common.
struct Site {
    const Options& options;
    Ledger& ledger;
    Identity self;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_PZ_HANDLE pz = DAT_HANDLE_NULL;
    DAT_SOCK_ADDR address{};
    Abilities abilities{};

    Dice dice(unsigned purpose) const {
        return Dice(options.seed).branch(self.worker).branch(self.life).branch(purpose);
    }
    DAT_TIMEOUT timeout() const { return std::chrono::microseconds(options.patience).count(); }
};

// An open IA with one PZ. The close is graceful, and so fails if any object remains.
struct OpenSite : Site {
    explicit OpenSite(const Site& blank);
    OpenSite(const OpenSite&) = delete;
    ~OpenSite();
};

}  // namespace dapple::soak
