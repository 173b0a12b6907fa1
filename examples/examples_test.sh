#!/bin/bash
# Runs each example on each software IA, and checks all that it prints.
set -euxo pipefail
cd examples

# prints TEXT COMMAND...
prints() {
    local output
    output=$("${@:2}")
    [[ $output == "$1" ]]
}

for ia in dapple-shm dapple-tcp; do
    prints "$(printf "pong to 'ping %d'\n" 1 2 3)" ./ping_pong "$ia"
    prints $'before: nothing yet\nafter: written by the client' ./rdma_write "$ia"
    prints "$(printf '%s\n' 'a client calls' 'it says: '{one,two,three} 'it hangs up')" \
        ./event_loop "$ia"
    prints "$(printf '%s\n' 'tag 3: third' 'next is tag 1, of 5 bytes' 'tag 1: first' 'tag 2: second')" \
        ./tagged "$ia"
done

output=$(./hello dapple-shm)
grep -qx 'IA: *dapple-shm' <<<"$output"
grep -qE '^Latency: +[0-9.]+ us' <<<"$output"
grep -qE '^Bandwidth: +[0-9]+ MiB/s' <<<"$output"
grep -q 'came back intact' <<<"$output"

# With no argument it opens `dapple`.
./hello | grep 'came back intact'

output=$(./hello no-such-ia 2>&1) && exit 1
grep -q DAT_PROVIDER_NOT_FOUND <<<"$output"
output=$(./hello --help 2>&1) && exit 1
grep -q usage: <<<"$output"
