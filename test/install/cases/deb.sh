# shellcheck shell=bash
# The .deb installs beside Debian's DAPL, can take its place, and goes without a trace.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"
work_on_overlays "$@"

# Indexing all the host's manual pages takes long.
rm -f /var/lib/man-db/auto-update
sudo() { "$@"; }

deb=$DIST/dapple_${version}_$(dpkg --print-architecture).deb
ours=/usr/lib/dapple/lib/libdat2.so.2
debians=$(dpkg -L libdapl2 | grep 'libdat2.so.2$')
dtest=$(command -v dtest)

[[ $(dpkg-deb -f "$deb" Depends) =~ ^libc6\ \(\>=\ ([0-9.]+)\)$ ]]
if can_have "$old_glibc_toolchain"; then [[ ${BASH_REMATCH[1]} == 2.17 ]]; fi

# A container's dpkg may be set to leave the manual out.
dpkg --path-include='*' -i "$deb"
loads "$dtest" "$debians"
[[ $(command -v dapple) -ef /usr/lib/dapple/bin/dapple ]]
check_builds /usr/lib/dapple /usr/share/doc/dapple/examples
check_dtest dapple run --adapter dapple-shm --
[[ -f /usr/share/man/man5/dat.conf.5dapple.gz && -f /usr/share/bash-completion/completions/dapple ]]
(cd / && md5sum --quiet -c /var/lib/dpkg/info/dapple.md5sums)

# scripts/install leaves a package's files alone.
fails_with 'the package dapple owns' "$CHECKOUT/scripts/install" --prefix /usr/lib/dapple

make_default=$(code_after "make Dapple the default")
undo=$(code_after "To undo that")
eval "$make_default"
loads "$dtest" "$ours"
check_dtest env DAPPLE_ADAPTER=dapple-shm
eval "$undo"
loads "$dtest" "$debians"

# Removing it while it is the default gives programs Debian's library back.
eval "$make_default"
dpkg --purge dapple
loads "$dtest" "$debians"
if ldconfig -p | grep /usr/lib/dapple; then exit 1; fi
eval "$undo"

check_nothing_is_left
