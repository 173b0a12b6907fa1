# shellcheck shell=bash
# Turns the tree that packaging/tree.sh makes into a Debian package.

# make_deb TREE WORK FILE: WORK is a folder that does not exist yet.
make_deb() {
    local tree=$1 root=$2 file=$3
    lay_out_system "$tree" "$root" /usr/lib
    cp "$root"/usr/share/doc/dapple/{LICENSE,copyright}

    mkdir "$root/DEBIAN"
    fill packaging/control.in "ARCHITECTURE=$(dpkg --print-architecture)" \
        "GLIBC=$(glibc_needed_by "$tree")" \
        "SIZE=$(du -sk --apparent-size "$root" | cut -f 1)" >"$root/DEBIAN/control"
    # Where Dapple is the system's default, the loader's cache must follow an upgrade or a removal.
    echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
    (cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$file" >/dev/null
}
