# shellcheck shell=bash
# The .deb installs beside Debian's DAPL, can take its place, and goes without a trace.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"

# All of it happens on overlays in a mount namespace, so the host's own files never change.
if [[ ${1-} != --inside ]]; then
    if ((EUID != 0)) || ! unshare --mount true; then skip "dpkg's overlays need root"; fi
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
# Indexing all the host's manual pages takes long.
rm -f /var/lib/man-db/auto-update
sudo() { "$@"; }

deb=$DIST/dapple_${version}_$(dpkg --print-architecture).deb
ours=/usr/lib/dapple/lib/libdat2.so.2
debians=$(dpkg -L libdapl2 | grep 'libdat2.so.2$')
dtest=$(command -v dtest)

depends=$(dpkg-deb -f "$deb" Depends | sed 's/ ([^)]*)//g; s/, /\n/g' | LC_ALL=C sort | xargs)
[[ $depends == 'libc6 libgcc-s1 libibnetdisc5 libibumad3 libibverbs1 librdmacm1 libstdc++6' ]]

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

# An overlay keeps each file that was added, changed or deleted.
[[ $(find layers/{usr,etc}/upper ! -type d ! -name ld.so.cache) == '' && ! -e /usr/lib/dapple ]]
