# shellcheck shell=bash
# Turns the tree that packaging/tree.sh makes into an RPM package.

# make_rpm TREE WORK FILE: WORK is a folder that does not exist yet.
make_rpm() {
    local tree=$1 work=$2 file=$3
    lay_out_system "$tree" "$work/root" /usr/lib64
    fill packaging/dapple.spec.in "GLIBC=$(glibc_needed_by "$tree")" >"$work/dapple.spec"
    rpmbuild -bb --quiet --buildroot "$work/root" --define "_topdir $work" --dbpath "$work/db" \
        --define "_rpmfilename dapple.rpm" "$work/dapple.spec" >&2
    mv "$work/RPMS/dapple.rpm" "$file"
}
