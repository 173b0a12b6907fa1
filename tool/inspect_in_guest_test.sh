#!/bin/bash
# `dapple doctor` and the library on an RDMA device, with each fault really there. It takes the
# device's link and permissions away, so it runs in the guest and nowhere else.
set -euo pipefail
[[ -e /run/guest-command ]] || { echo "this test runs only in the guest" >&2 && exit 1; }

ia=$DAT_TEST_IA
prefix=$(mktemp -d)
chmod 755 "$prefix"
install -D -t "$prefix/bin" tool/dapple
install -D -t "$prefix/lib" dapl/registry/libdat2.so.2 dapl/dat1/libdat.so.1
export DAT_OVERRIDE=$prefix/dat.conf DAPPLE_TCP_INTERFACE=lo
echo 'old u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "rdma0 0" ""' >"$DAT_OVERRIDE"

as=()
output=

# dapple STATUS ARGUMENT...
dapple() {
    local status=0
    output=$("${as[@]}" "$prefix/bin/dapple" "${@:2}" 2>&1) || status=$?
    ((status == $1)) || { printf 'status %s, not %s:\n%s\n' "$status" "$1" "$output" && exit 1; }
}

says() {
    [[ $output =~ $1 ]] || { printf 'expected %s in:\n%s\n' "$1" "$output" && exit 1; }
    echo "ok: ${BASH_REMATCH[0]}"
}

# fault IA PATTERN: a program that uses the IA is told this.
fault() {
    dapple 1 bench register --ia "$1" --size 1M --iterations 1
    says "^dapple: .$HOSTNAME. $2"
}

# lists NAMES: a program is offered just these, and `dapple info` still shows the software IAs.
lists() {
    dapple 0 info
    says $'\nlisted +'"$1"$'\n'
    says $'\ndapple-shm\n'
    says $'\ndapple-tcp\n'
}

rest=$'[^\n]*'
transferred='two processes sent, wrote and read checked data'
nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

lists "dapple, $ia, old"
DAPPLE_ADAPTER=dapple-tcp lists "dapple-tcp, old"

# The loader stops at the first file of the right name, even an empty one.
mkdir "$prefix"/without-{verbs,rdmacm}
touch "$prefix"/without-{verbs/libibverbs.so.1,rdmacm/librdmacm.so.1}
echo 'sockets u2.0 nonthreadsafe default libdaploscm.so.2 dapl.2.0 "rdma0 0" ""' >"$prefix/sockets"

as=(env "LD_LIBRARY_PATH=$prefix/without-verbs")
remedy="cannot use port 1 ${rest}libibverbs.so.1 cannot be loaded${rest}Install libibverbs1"
for name in "$ia" old; do
    fault "$name" "$remedy"
    [[ $(grep -c libibverbs <<<"$output") == 1 ]]
done
dapple 0 bench register --ia dapple --size 1M --iterations 1
says "dapple: .$HOSTNAME. warning: $remedy$rest\"dapple\" uses shared memory and TCP"
dapple 1 doctor
says "FAILED +$ia: $remedy"
says "ok +dapple-shm: $transferred"

as=(env "LD_LIBRARY_PATH=$prefix/without-rdmacm")
remedy="cannot use port 1 ${rest}librdmacm.so.1 cannot be loaded${rest}Install librdmacm1"
fault "$ia" "$remedy"
if [[ $ia == *siw* ]]; then
    DAT_OVERRIDE=$prefix/sockets fault sockets "$remedy"
else
    DAT_OVERRIDE=$prefix/sockets dapple 1 doctor
    says "ok +sockets: $transferred on \"rxe0\""
fi

# Even beside a device, the software IAs load none of rdma-core.
as=(env LD_DEBUG=files)
for name in dapple-shm dapple-tcp; do
    dapple 0 bench register --ia "$name" --size 1M --iterations 1
    if grep -E 'file=lib(ib|rdmacm)' <<<"$output"; then exit 1; fi
done
dapple 0 bench register --ia "$ia" --size 1M --iterations 1
says "file=libibverbs.so.1"
as=()

coproc "$prefix/bin/dapple" bench serve
read -r -u "${COPROC[0]}" _
dapple 0 doctor 10.77.0.1
says "ok +$ia to $ia at 10.77.0.1: ${rest}set DAPPLE_ADAPTER=$ia on every host"
says "ok +TCP to 10.77.0.1 on rdma0: ${rest}set DAPPLE_ADAPTER=dapple-tcp and "
wait

# tried MANAGER EXERCISE...
tried() {
    local exercise
    for exercise in "${@:2}"; do says "ok +$ia, $1, $exercise: checked"; done
}

if [[ $ia == *siw* ]]; then
    dapple 0 doctor --fabric
    says "ok +$ia: ${rest}driver siw"
    tried rdma_cm connect reject send write read SRQ
    says "skipped +$ia, rdma_cm, fetch-add: the device has no atomics"
    says "skipped +$ia, sockets, connect: it needs a port with InfiniBand or RoCE"

    ip address flush dev rdma0
    remedy="cannot use port 1 ${rest}no IP address${rest}ip address add ADDRESS dev rdma0"
    dapple 1 doctor
    says "FAILED +$ia: $remedy"
    fault "$ia" "$remedy"
    exit
fi

dapple 0 doctor
says "ok +$ia: $transferred on \"rxe0\" at 10.77.0.1"
says "ok +old: $transferred on \"rxe0\""
says "ok +process_vm_writev: allowed"
DAPPLE_ADAPTER=dapple-rxe-1 fault "$ia" "${rest}the nearest is \"$ia\""

# A device such as EFA is passed over.
echo '7: unspecified' >"$prefix/node_type"
mount --bind "$prefix/node_type" /sys/class/infiniband/rxe0/node_type
remedy="the device has no reliable connections"
dapple 0 bench register --ia dapple --size 1M --iterations 1
says "dapple: .$HOSTNAME. warning: cannot use port 1 $rest$remedy$rest\"dapple\" uses shared memory and TCP"
fault "$ia" "cannot use port 1 $rest$remedy"
dapple 0 doctor
says "warning +$ia: $rest$remedy"
umount /sys/class/infiniband/rxe0/node_type

# A device is taken for hardware if its folder is not among the kernel's virtual ones.
ip link add spare type dummy
ip address add 10.78.0.1/24 dev spare
ip link set spare up
rdma link add rxe1 type rxe netdev spare
lists "dapple, $ia, dapple-rxe1-1, old"
mount -t tmpfs none /sys/class/infiniband
ln -s /sys/devices/virtual/infiniband/rxe0 /sys/class/infiniband/
mkdir /sys/class/infiniband/rxe1
mount --bind /sys/devices/virtual/infiniband/rxe1 /sys/class/infiniband/rxe1
lists "dapple, dapple-rxe1-1, old"
umount --recursive /sys/class/infiniband
rdma link delete rxe1
ip link delete spare

# An ordinary user, under Yama and with little locked memory.
echo 1 >/proc/sys/kernel/yama/ptrace_scope
as=(prlimit --memlock=262144 "${nobody[@]}")
remedy="this process may lock only 256 KiB. Raise the limit with 'ulimit -l unlimited'"
dapple 1 doctor
says "warning +process_vm_writev: ${rest}sysctl kernel.yama.ptrace_scope=0"
says "warning +locked memory: $rest$remedy"
says "FAILED +$ia: a transfer$rest$remedy"
says "ok +dapple-shm: $transferred"
fault "$ia" "ibv_reg_mr $rest$remedy"
as=(prlimit --memlock=0 "${nobody[@]}")
fault "$ia" "cannot use port 1 ${rest}may lock only 0 KiB"
dapple 0 bench register --ia dapple --size 1M --iterations 1
says "dapple: .$HOSTNAME. warning: cannot use port 1 ${rest}0 KiB$rest\"dapple\" uses shared memory and TCP"

as=("${nobody[@]}")
for node in /dev/infiniband/{uverbs0,rdma_cm}; do
    chmod 600 "$node"
    fault old "cannot use port 1 $rest$node is closed to this user${rest}chmod"
done
dapple 1 doctor
says "FAILED +$ia: cannot use port 1 ${rest}is closed to this user${rest}chmod"
says "warning +dat.conf: $rest\"old\"${rest}is closed to this user"
chmod 666 /dev/infiniband/*
as=()

mv /dev/infiniband/uverbs0 /dev/hidden
fault "$ia" "${rest}/dev/infiniband/uverbs0 is missing${rest}container"
mv /dev/hidden /dev/infiniband/uverbs0

ip -4 address flush dev rdma0
remedy="no IP address${rest}ip address add ADDRESS dev rdma0"
dapple 0 doctor
says "warning +$ia: $rest$remedy"
says "warning +dat.conf: $rest\"old\"$rest$remedy"
says "ok +$ia: $transferred"
fault old "cannot use port 1 $rest$remedy"

DAPPLE_GID_INDEX=9 fault "$ia" "${rest}no usable GID 9. Set DAPPLE_GID_INDEX to one of: 0"

ip -6 address flush dev rdma0
remedy="it has no usable GID${rest}ip address add ADDRESS dev rdma0"
dapple 1 doctor
says "FAILED +$ia: $rest$remedy"
fault "$ia" "$rest$remedy"

ip link set rdma0 down
remedy="its link is down${rest}ip link set rdma0 up"
dapple 1 doctor
says "FAILED +$ia: $rest$remedy"
says "ok +dapple: $transferred on \"dapple\""
fault old "$rest$remedy"
lists "dapple, old"
