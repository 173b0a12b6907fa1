# shellcheck shell=bash
# Turns the tree that packaging/tree.sh makes into a Debian package.

# Off the compiler's and the loader's paths, where Debian's DAPL has files of the same names.
deb_home=/usr/lib/dapple

# add_entry_points ROOT: lets the shell, pkg-config and CMake find what is in $deb_home.
add_entry_points() {
    local root=$1 file
    mkdir -p "$root"/usr/{bin,lib/cmake,lib/pkgconfig}
    ln -sr "$root$deb_home/bin/dapple" "$root/usr/bin"
    ln -sr "$root$deb_home/lib/cmake/Dapple" "$root/usr/lib/cmake"
    # Copies, since pkg-config would take a link's folder for the file's.
    for file in "$root$deb_home"/lib/pkgconfig/*.pc; do
        sed "s|^prefix=.*|prefix=$deb_home|" "$file" >"$root/usr/lib/pkgconfig/${file##*/}"
    done
}

# add_shared_files ROOT
add_shared_files() {
    local share=$1/usr/share
    mv "$1$deb_home/share" "$share"
    # Debian's DAPL has a dat.conf.5.
    mv "$share"/man/man5/dat.conf.5{,dapple}
    gzip -9n "$share"/man/*/*
    cp "$share"/doc/dapple/{LICENSE,copyright}
}

# dependencies WORK: dpkg-shlibdeps wants a source package's layout, if only an empty one.
dependencies() (
    cd "$1" && touch debian/control &&
        dpkg-shlibdeps -O --warnings=0 "debian/dapple$deb_home"/{bin/*,lib/*.so*} |
        sed 's/^shlibs:Depends=//'
)

# make_deb TREE WORK FILE: WORK is an empty folder.
make_deb() {
    local tree=$1 work=$2 file=$3 depends
    local root=$work/debian/dapple
    mkdir -p "$root/DEBIAN" "$root${deb_home%/*}"
    cp -a "$tree" "$root$deb_home"
    add_entry_points "$root"
    add_shared_files "$root"

    depends=$(dependencies "$work")
    fill packaging/control.in "ARCHITECTURE=$(dpkg --print-architecture)" "DEPENDS=$depends" \
        "SIZE=$(du -sk --apparent-size "$root" | cut -f 1)" >"$root/DEBIAN/control"
    # Where Dapple is the system's default, the loader's cache must follow an upgrade or a removal.
    echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
    (cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$file" >/dev/null
}
