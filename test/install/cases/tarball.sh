# shellcheck shell=bash
# The tarball works wherever it is unpacked, and needs few libraries.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"

mkdir "some where"
tar -C "some where" -xf "$DIST/dapple-$version-linux-$(uname -m).tar.gz"
prefix="$PWD/some where/dapple-$version"

from_toolchain='ld-linux-x86-64|libc|libm|libstdc\+\+|libgcc_s'
from_rdma_core='libibverbs|librdmacm|libibumad|libibnetdisc|libibmad'
for file in "$prefix"/bin/* "$prefix"/lib/*.so*; do
    dynamic=$(readelf -d "$file")
    needed=$(sed -n 's/.*(NEEDED).*\[\(.*\)\.so\..*/\1/p' <<<"$dynamic")
    grep -x libc <<<"$needed"
    if grep -vxE "$from_toolchain|$from_rdma_core|libdat2" <<<"$needed"; then exit 1; fi

    # shellcheck disable=SC2016  # $ORIGIN is for the dynamic loader
    case $(sed -n 's/.*(R\(UN\)\?PATH).*\[\(.*\)\]/\2/p' <<<"$dynamic") in
        '' | '$ORIGIN' | '$ORIGIN/../lib') ;;
        *) exit 1 ;;
    esac
    if grep -x libdat2 <<<"$needed"; then loads "$file" "$prefix/lib/libdat2.so.2"; fi
done

check_tree "$prefix"

# CMake takes no release that is too old, or of another major version.
mkdir picky
cat >picky/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(picky NONE)
find_package(Dapple ${WANTED} REQUIRED)
END
for wanted in "${version%%.*}.9999" 0.9; do
    fails_with 'considered but not accepted' \
        cmake -S picky -B picky/build -DCMAKE_PREFIX_PATH="$prefix" -DWANTED="$wanted"
done
