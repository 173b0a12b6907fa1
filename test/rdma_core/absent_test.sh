#!/bin/bash
# Without rdma-core, all that needs no RDMA device works, and the rest names the package.
set -euo pipefail
export DAT_OVERRIDE=/dev/null DAPPLE_TCP_INTERFACE=lo

prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
install -D -t "$prefix/bin" tool/dapple
install -D -t "$prefix/lib" dapl/registry/libdat2.so.2 dapl/dat1/libdat.so.1
cache=topology/cache_fuzz_seeds/two_switches.cache
rdma_core='lib(ibverbs|rdmacm|ibumad|ibnetdisc|ibmad)'
rest=$'[^\n]*'
output=

# dapple STATUS ARGUMENT...: STATUS is a pattern.
dapple() {
    local status=0
    output=$("$prefix/bin/dapple" "${@:2}" 2>&1) || status=$?
    [[ $status =~ ^$1$ ]] || { printf 'status %s, not %s:\n%s\n' "$status" "$1" "$output" && exit 1; }
}

says() {
    [[ $output =~ $1 ]] || { printf 'expected %s in:\n%s\n' "$1" "$output" && exit 1; }
    echo "ok: ${BASH_REMATCH[0]}"
}

never_says() {
    if grep -E "$1" <<<"$output"; then echo "did not expect $1" && exit 1; fi
}

# The loader stops at the first file of the right name, even an empty one.
hide() {
    LD_LIBRARY_PATH=$(mktemp -d -p "$prefix")
    export LD_LIBRARY_PATH
    (cd "$LD_LIBRARY_PATH" && touch "$@")
}

output=$(readelf -d tool/dapple dapl/registry/libdat2.so.2 dapl/plugin/libdapple.so.2)
says "NEEDED${rest}libc.so"
never_says "$rdma_core"

# The doctor's status is left open, since this host may have a port that cannot be used.
LD_DEBUG=files dapple '[01]' doctor
says "file=libibverbs.so.1"
dapple '[01]' doctor
says "ok +rdma-core: "
for ia in dapple-shm dapple-tcp; do
    LD_DEBUG=files dapple 0 bench latency --ia "$ia" --size 64 --iterations 2 --check
    never_says "file=$rdma_core"
done

hide libibverbs.so.1 librdmacm.so.1 libibumad.so.3 libibnetdisc.so.5 libibmad.so.5
DAPPLE_FABRIC_CACHE=$cache dapple '[01]' doctor
for ia in dapple-shm dapple-tcp dapple; do
    says "ok +$ia: two processes sent, wrote and read checked data"
done
says "ok +DAPPLE_FABRIC_CACHE: [0-9]+ nodes"
says "warning +rdma-core: libibverbs.so.1 cannot be loaded${rest}Install libibverbs1 "
says "Debian, or libibverbs on Enterprise Linux"
says "warning +rdma-core: libibumad.so.3 cannot be loaded${rest}Install libibumad3 "
dapple 0 topo show "$cache"
says 'switch "a" 0x0000000000200000'
dapple 1 topo discover "$prefix/cache"
says "libibnetdisc.so.5 cannot be loaded${rest}Install libibnetdisc5 ${rest}infiniband-diags"

hide librdmacm.so.1
dapple '[01]' doctor
says "warning +rdma-core: librdmacm.so.1 cannot be loaded${rest}Install librdmacm1 "

# A library that loads, but lacks a call.
cc -shared -x c /dev/null -o "$LD_LIBRARY_PATH/librdmacm.so.1"
dapple '[01]' doctor
says "warning +rdma-core: librdmacm.so.1 has no rdma_accept. Install a newer librdmacm1 "
