#!/bin/bash
# rdma_cm's connections and datagrams on the IA that DAT_TEST_IA names, with only those calls of
# rdma-core that Enterprise Linux 7 has.
set -euo pipefail
export LD_PRELOAD=$PWD/test/rdma_core/old_release.so DAT_OVERRIDE=/dev/null

# The warning also shows that the newer calls are hidden.
output=$(DAPL_ACK_TIMER=18 DAT_TEST_CHECK_TIMER=1 \
    tool/dapple bench latency --ia "$DAT_TEST_IA" --size 64 --iterations 2 --check 2>&1) ||
    { echo "$output" && exit 1; }
grep 'DAPL_ACK_TIMER has no effect with this librdmacm' <<<"$output"

# The cases that are left out must not be counted as disabled ones.
test/api/api_test --test-case='connect:*,disconnect:*,reset:*,handoff:*,datagrams:*' |
    sed -E 's/ +[0-9]+ skipped$//'
