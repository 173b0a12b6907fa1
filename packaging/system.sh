# shellcheck shell=bash
# What the .deb and the .rpm share: where the tree of packaging/tree.sh goes on a system.

# Off the compiler's and the loader's paths, where the system's DAPL has files of the same names.
system_home=/usr/lib/dapple

# add_entry_points ROOT LIBDIR: lets the shell, pkg-config and CMake find what is in $system_home.
add_entry_points() {
    local root=$1 libdir=$2 file
    mkdir -p "$root/usr/bin" "$root$libdir"/{cmake,pkgconfig}
    ln -sr "$root$system_home/bin/dapple" "$root/usr/bin"
    ln -sr "$root$system_home/lib/cmake/Dapple" "$root$libdir/cmake"
    # Copies, since pkg-config would take a link's folder for the file's.
    for file in "$root$system_home"/lib/pkgconfig/*.pc; do
        sed "s|^prefix=.*|prefix=$system_home|" "$file" >"$root$libdir/pkgconfig/${file##*/}"
    done
}

# lay_out_system TREE ROOT LIBDIR
lay_out_system() {
    local tree=$1 root=$2 share=$2/usr/share
    mkdir -p "$root${system_home%/*}"
    cp -a "$tree" "$root$system_home"
    add_entry_points "$root" "$3"
    mv "$root$system_home/share" "$share"
    # The system's DAPL has a dat.conf.5.
    mv "$share"/man/man5/dat.conf.5{,dapple}
    gzip -9n "$share"/man/*/*
}

# glibc_needed_by TREE: the oldest release that has all that it uses.
glibc_needed_by() {
    readelf -V "$1"/{bin/*,lib/*.so*} | sed -n 's/.* Name: GLIBC_\([0-9.]*\) .*/\1/p' |
        sort -V | tail -n 1
}
