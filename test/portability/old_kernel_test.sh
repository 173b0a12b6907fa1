#!/bin/bash
# Dapple does without each newer feature of the kernel, or names the one that it cannot.
set -euxo pipefail
old_kernel=test/portability/old_kernel

# transfers COMMAND...: two processes check what they send, write and read, small and large.
transfers() {
    "$@" tool/dapple bench bandwidth --op send,write,read --size 8,300K --iterations 20 --check
}

# The filter bites.
memfd=(/usr/bin/python3 -c 'import os; os.memfd_create("x")')
"$old_kernel" --only getrandom "${memfd[@]}"
if "$old_kernel" --only memfd_create "${memfd[@]}"; then exit 1; fi
if "$old_kernel" "${memfd[@]}"; then exit 1; fi

for feature in $("$old_kernel" --list); do
    for setting in DAPPLE_ADAPTER=dapple-{shm,tcp} DAPPLE_SHM_MAP_REGIONS=1; do
        transfers env "$setting" "$old_kernel" --only "$feature"
    done
done

output=$(transfers env DAPPLE_SHM_MAP_REGIONS=1 DAPPLE_LOG_LEVEL=warning "$old_kernel" 2>&1)
[[ $output == *"DAPPLE_SHM_MAP_REGIONS has no effect: this kernel has no memfd_create"* ]]

# in_private COMMAND PROGRAM...: the command prepares a mount namespace.
in_private() { unshare --map-root-user --mount bash -ec "$1"' && exec "$@"' - "${@:2}"; }

# Nothing stays in /dev/shm, and without it one line says what is needed.
# shellcheck disable=SC2016  # for the inner shell
in_private 'mount -t tmpfs tmpfs /dev/shm' \
    bash -ec '"$@"; [[ -z $(ls -A /dev/shm) ]]' - "$old_kernel" examples/ping_pong dapple-shm
output=$(in_private 'mount -t tmpfs -o ro tmpfs /dev/shm' \
    "$old_kernel" examples/ping_pong dapple-shm 2>&1) && exit 1
[[ $(grep ^dapple: <<<"$output" | sort -u) == \
    "dapple: ["*"] this kernel has no memfd_create, so /dev/shm must be mounted and writable: Read-only file system" ]]
