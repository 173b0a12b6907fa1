# shellcheck shell=bash
# The .rpm needs only glibc, installs beside Enterprise Linux's dapl and compat-dapl, and goes
# without a trace. Stand-ins with the same names and files take the place of those three packages.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"
work_on_overlays "$@"

package=$DIST/dapple-$version-1.$(uname -m).rpm
rpm() { command rpm --dbpath "$PWD/database" "$@"; }

# stand_in NAME VERSION PROVIDES FILE...: enters it in the database, and installs no file.
stand_in() {
    local root=$PWD/$1/root file
    for file in "${@:4}"; do install -D /dev/stdin "$root$file" <<<"$1"; done
    printf '%s\n' "Name: $1" "Version: $2" "Provides: $3" Release:\ 1 Summary:\ x License:\ x \
        AutoReqProv:\ no %description %files "${@:4}" >"$1/spec"
    rpmbuild -bb --quiet --dbpath "$PWD/database" --buildroot "$root" --define "_topdir $PWD/$1" \
        "$1/spec"
    rpm --install --justdb "$1"/RPMS/*/*.rpm
}

glibc=2.17
can_have "$old_glibc_toolchain" || glibc=$(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)
fails_with 'glibc >= ' rpm --install "$package"
stand_in glibc "$glibc" /sbin/ldconfig /sbin/ldconfig
stand_in dapl 2.1.5 'libdat2.so.2()(64bit)' /etc/rdma/dat.conf /usr/share/man/man5/dat.conf.5.gz \
    /usr/lib64/{libdat2.so{,.2},libdaplo{fa,scm,ucm}.so.2} /usr/include/dat2/udat.h \
    /usr/bin/{dtest,dapltest}
stand_in compat-dapl 1.2.19 'libdat.so.1()(64bit)' /etc/rdma/compat-dapl/dat.conf \
    /usr/lib64/{libdat.so{,.1},libdapl{cma,scm}.so.1} /usr/include/dat/udat.h

# Enterprise Linux 7's rpm must be able to read it.
[[ $(rpm -qp --requires "$package" | grep -o '^rpmlib([A-Za-z]*' | cut -c 8- | xargs) == \
    'CompressedFileNames FileDigests PayloadFilesHavePrefix' ]]
[[ $(rpm -qp --qf '%{PAYLOADCOMPRESSOR}' "$package") == gzip ]]

rpm --install "$package"
rpm --verify dapple
[[ $(rpm -q --whatprovides 'libdat2.so.2()(64bit)' --qf '%{NAME}') == dapl ]]
[[ $(command -v dapple) -ef /usr/lib/dapple/bin/dapple ]]
# Where Enterprise Linux's pkg-config and CMake look.
PKG_CONFIG_PATH=/usr/lib64/pkgconfig Dapple_DIR=/usr/lib64/cmake/Dapple \
    check_builds /usr/lib/dapple /usr/share/doc/dapple/examples
check_dtest dapple run --adapter dapple-shm --
echo "%_dbpath $PWD/database" >.rpmmacros
fails_with 'the package dapple owns' env HOME="$PWD" "$CHECKOUT/scripts/install" --prefix /usr/lib/dapple

rpm --erase dapple
check_nothing_is_left
