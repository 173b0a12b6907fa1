#!/bin/bash
# usage: sabotage_test.sh ISOLATED SOAK SABOTAGE.SO
# The soak must fail, for the right reason, whenever the promise is broken.
set -uo pipefail
isolated=$1 soak=$2 library=$(realpath "$3")

# expect SABOTAGE COMPLAINT SECONDS PATIENCE [PART]
expect() {
    local output
    if output=$("$isolated" env "LD_PRELOAD=$library" "SABOTAGE=$1" \
        "$soak" --seed 7 --seconds "$3" --patience "$4" --parts "${5-conversations}" 2>&1) ||
        ! grep -Eq "$2" <<<"$output" || [[ $output != *'FAILED with --seed 7'* ]]; then
        printf 'The sabotage "%s" was not reported as "%s":\n%s\n' "$1" "$2" "$output"
        exit 1
    fi
}

expect corrupt 'a wrong byte at [0-9]+ of [0-9]+ in a receive' 60 60
expect overrun 'a stray byte' 60 60
expect double 'a doubled or late completion' 60 60
# If nothing follows the completion that is lost, it shows as a stall.
expect lose 'a lost completion|has stalled' 60 5
expect leak 'left behind by the connections: 1 descriptors' 0 5
expect discard 'a message succeeded and was never received' 60 60
expect hollow 'a write was announced before it was in place' 60 60 announcements
expect flush 'message 2 of [0-9]+ was never received' 60 60 exits
expect pretend 'a read took bytes from the program|though its peer had execed' 60 60 execs
expect trespass 'a write has landed here' 60 60 execs
expect lose 'out of order|has stalled' 60 2 domains
expect hollow 'a wrong byte at [0-9]+ of [0-9]+ in a write' 60 60 domains
expect mismatch 'a receive took the wrong message' 60 60 tags
