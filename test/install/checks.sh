# shellcheck shell=bash
# What the cases share. They run under `bash -euxo pipefail`, each in an empty folder, with:
#   CHECKOUT  the source tree    DIST  what scripts/package made    URL  a git repository of Dapple
shopt -s inherit_errexit

# shellcheck source=scripts/lib/packages.sh
source "$CHECKOUT/scripts/lib/packages.sh"
version=$(<"$CHECKOUT/VERSION")

# skip REASON: in CI, a case that cannot run is a failure.
skip() {
    echo "skipped: $1"
    [[ ${CI-} == true ]] && exit 1
    exit 77
}

# fails_with TEXT COMMAND...
fails_with() {
    local output
    output=$("${@:2}" 2>&1) && return 1
    [[ $output == *"$1"* ]]
}

# loads PROGRAM LIBRARY: the loader finds that very file for it.
loads() {
    local found
    found=$(ldd "$1" | sed -n "s/^\t${2##*/} => \(.*\) (0x.*/\1/p")
    [[ $found -ef $2 ]]
}

# code_after TEXT: the first block of code after those words in docs/install.md.
code_after() {
    awk -v text="$1" 'index($0, text) { found = 1 }
        found && /^```/ { if (inside) exit; inside = 1; next }
        inside' "$CHECKOUT/docs/install.md" | grep ''
}

# work_on_overlays "$@": runs the case again in a mount namespace, where it can change the system's
# files and the host's stay as they are.
work_on_overlays() {
    local folder layer
    if [[ ${1-} != --inside ]]; then
        if ((EUID != 0)) || ! unshare --mount true; then skip "the overlays need root"; fi
        exec unshare --mount --propagation private bash -euxo pipefail "$0" --inside
    fi
    mkdir layers
    mount -t tmpfs tmpfs layers
    for folder in usr etc var/lib var/log var/cache; do
        layer=layers/$folder
        mkdir -p "$layer"/{upper,work}
        mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$layer/upper,workdir=$layer/work" \
            "/$folder"
    done
}

# An overlay keeps each file that was added, changed or deleted.
check_nothing_is_left() {
    [[ $(find layers/{usr,etc}/upper ! -type d ! -name ld.so.cache) == '' && ! -e /usr/lib/dapple ]]
}

# unpack_tarball FOLDER: sets prefix.
unpack_tarball() {
    mkdir -p "$1"
    tar -C "$1" -xf "$DIST/dapple-$version-linux-$(uname -m).tar.gz"
    prefix=$(realpath "$1/dapple-$version")
}

# A Bazel whose files and server go with the case, even if it fails.
use_private_bazel() {
    export HOME=$PWD/home
    mkdir "$HOME"
    # The JVM's optimiser would take longer than these builds do.
    cat >"$HOME/.bazelrc" <<END
startup --output_base="$HOME/output" --max_idle_secs=60
startup --host_jvm_args=-XX:+UseSerialGC --host_jvm_args=-XX:TieredStopAtLevel=1
END
    # shellcheck disable=SC2064  # the folder is meant as it is now
    trap "cd $(printf %q "$1") && $(printf %q "$CHECKOUT")/tools/bazel shutdown" EXIT
}

# check_ping_pong PROGRAM LIBDAT2
check_ping_pong() {
    loads "$1" "$2"
    [[ $("$1" dapple-shm) == *"pong to 'ping 3'" ]]
}

# check_builds PREFIX EXAMPLES: with the search paths that the environment gives.
check_builds() {
    local prefix=$1 examples=$2 flags
    [[ $(pkg-config --modversion dat2 dat) == "$version"$'\n'"$version" ]]

    # As make does, have a shell read the flags: pkg-config escapes a space.
    eval "flags=($(pkg-config --cflags --libs dat2))"
    cc -Wall -Werror -MD -MF headers "$examples/ping_pong.c" "${flags[@]}" -o ping_pong
    # Debian's headers and library would serve too.
    grep -q dat2/udat.h headers
    if grep /usr/include/dat2/ headers; then return 1; fi
    check_ping_pong ./ping_pong "$prefix/lib/libdat2.so.2"

    eval "flags=($(pkg-config --cflags --libs dat))"
    cc -Wall -Werror "$CHECKOUT/test/install/dat1.c" "${flags[@]}" -o dat1
    loads ./dat1 "$prefix/lib/libdat.so.1"
    ./dat1

    cp -r "$examples" project
    cp "$CHECKOUT/test/install/dat1.c" project
    cat >>project/CMakeLists.txt <<'END'
add_executable(dat1 dat1.c)
target_link_libraries(dat1 PRIVATE Dapple::dat)
END
    cmake -S project -B build
    cmake --build build --target ping_pong dat1
    check_ping_pong build/ping_pong "$prefix/lib/libdat2.so.2"
    build/dat1
}

# check_dtest COMMAND...: runs Debian's dtest, as server and as client, behind that command.
check_dtest() {
    # It has a fixed port, so it gets a network of its own.
    unshare --net --map-root-user true || skip "dtest needs a network namespace"
    unshare --net --map-root-user bash -eux -s -- timeout 60 "$@" dtest -b 4096 -B 100 <<'END'
ip link set lo up
echo 50000 60000 >/proc/sys/net/ipv4/ip_local_port_range
"$@" >server.log 2>&1 &
until [[ $(ss -Hltn sport 15828) ]]; do
    kill -0 $! || break
    sleep 0.05
done
"$@" -h 127.0.0.1 >client.log 2>&1 || :
wait $! && status=0 || status=$?
cat server.log client.log
exit $status
END
    # It exits with 0 after most failures.
    grep 'DAPL Test Complete. PASSED' server.log
    grep 'DAPL Test Complete. PASSED' client.log
}

# check_tree PREFIX: uses an installation as docs/install.md says.
check_tree() {
    local prefix=$1 page
    [[ $("$prefix/bin/dapple" --version) == *"$version"* ]]
    # The command must work where Debian's DAPL is in the way.
    LD_LIBRARY_PATH=/usr/lib/$(gcc -dumpmachine) \
        loads "$prefix/bin/dapple" "$prefix/lib/libdat2.so.2"
    PKG_CONFIG_PATH=$prefix/lib/pkgconfig CMAKE_PREFIX_PATH=$prefix \
        check_builds "$prefix" "$prefix/share/doc/dapple/examples"
    check_dtest "$prefix/bin/dapple" run --adapter dapple-shm --

    for page in man1/dapple.1 man7/dapple.7 man5/dat.conf.5; do
        grep -q '^\.\(TH\|Dt\) ' "$prefix/share/man/$page"
    done
    bash -ec 'source "$0"; complete -p dapple' "$prefix/share/bash-completion/completions/dapple"
    cmp "$CHECKOUT/LICENSE" "$prefix/share/doc/dapple/LICENSE"
}
