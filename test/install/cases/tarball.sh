# shellcheck shell=bash
# The tarball works wherever it is unpacked, and needs only the C library.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"

unpack_tarball "some where"

"$CHECKOUT/test/portability/needs_only_libc" "$prefix"/{bin/*,lib/*.so*}
for file in "$prefix"/bin/* "$prefix"/lib/*.so*; do
    dynamic=$(readelf -d "$file")
    # shellcheck disable=SC2016  # $ORIGIN is for the dynamic loader
    case $(sed -n 's/.*(R\(UN\)\?PATH).*\[\(.*\)\]/\2/p' <<<"$dynamic") in
        '' | '$ORIGIN' | '$ORIGIN/../lib') ;;
        *) exit 1 ;;
    esac
    if grep 'NEEDED.*libdat2' <<<"$dynamic"; then loads "$file" "$prefix/lib/libdat2.so.2"; fi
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
