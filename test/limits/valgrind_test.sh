#!/bin/bash
# Valgrind finds no fault and no lost memory in a program that has closed its IAs, through either
# library. It runs on the IA that DAT_TEST_IA names, or on each software one.
set -euo pipefail
export DAT_OVERRIDE=/dev/null
read -ra ias <<<"${DAT_TEST_IA:-dapple-shm dapple-tcp dapple}"
# libibverbs and librdmacm keep their devices by inner pointers, which counts as possibly lost.
kinds=definite,indirect
[[ -e /sys/class/infiniband ]] || kinds+=,possible

for library in dapl/registry/libdat2.so.2 dapl/dat1/libdat.so.1; do
    valgrind --quiet --error-exitcode=1 --leak-check=full \
        --show-leak-kinds="$kinds" --errors-for-leak-kinds="$kinds" \
        test/limits/open_and_close "$library" "${ias[@]}"
    echo "ok: $library on ${ias[*]}"
done
