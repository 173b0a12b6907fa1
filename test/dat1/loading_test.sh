#!/bin/bash
# libdat.so.1 exports DAT 1.2, finds its own libdat2.so.2, and shares a process with either libdat2.
# Run from the root of the repository.
set -euo pipefail
root=$PWD
cd "$TEST_TMPDIR"
export DAT_OVERRIDE=/dev/null

# expect OUTPUT COMMAND...
expect() {
    local expected=$1 actual
    shift
    actual=$("$@" 2>&1) || actual+=" (failed)"
    # shellcheck disable=SC2053  # a pattern on purpose
    [[ $actual == $expected ]] && return
    printf 'FAILED: %s\nexpected: %s\nactual: %s\n' "$*" "$expected" "$actual" >&2
    exit 1
}

mkdir lib
cp "$root/dapl/dat1/libdat.so.1" "$root/dapl/registry/libdat2.so.2" lib

declared=$(sed -n 's/^DAT_RETURN \(dat_[a-z_]*\)(.*/\1/p' "$root"/include/dat/*.h)
exported=$(nm -D --defined-only lib/libdat.so.1 | awk '$2 != "A" { print $3 }' | sort)
expect 73 wc -l <<<"$exported"
diff <(printf '%s\n' "$declared" dats_get_ia_handle | sed 's/$/@@DAT_1.2/' | sort) - <<<"$exported"
expect '*soname: \[libdat.so.1\]*' readelf -d lib/libdat.so.1

# user NAME FUNCTION FOLDER LIBRARY
user() {
    gcc -shared -fPIC -I "$root/include" -DUSE="$2" -DHEADER="<$3/udat.h>" \
        "$root/test/dat1/user.c" "lib/$4" -o "lib/$1"
}
user libone.so use dat libdat.so.1
user libtwo.so use dat2 libdat2.so.2
user libuse_one.so use_one dat libdat.so.1
user libuse_two.so use_two dat2 libdat2.so.2
gcc "$root/test/dat1/loader.c" -o loader
one="1.2 DAT_INVALID_PARAMETER DAT_INVALID_ARG2"
two="2.0 DAT_INVALID_PARAMETER DAT_INVALID_ARG2"
nl=$'\n'

echo "Both in one process, in either order"
with_path=(env LD_LIBRARY_PATH=lib)
for order in "-luse_one -luse_two" "-luse_two -luse_one"; do
    # shellcheck disable=SC2086  # two words
    gcc -x c - -o linked -Llib -Wl,-rpath-link,lib $order \
        <<<'int use_one(void), use_two(void); int main(void) { return use_one() || use_two(); }'
    expect "$one$nl$two" "${with_path[@]}" ./linked
done
for scope in local global; do
    expect "$one$nl$two" "${with_path[@]}" ./loader $scope libone.so libtwo.so
    expect "$two$nl$one" "${with_path[@]}" ./loader $scope libtwo.so libone.so
    expect "1.2 no CSPs${nl}2.0 CSPs" "${with_path[@]}" ./loader $scope libdat.so.1 libdat2.so.2
    expect "2.0 CSPs${nl}1.2 no CSPs" "${with_path[@]}" ./loader $scope libdat2.so.2 libdat.so.1
done

echo "In a moved tree, by a link, and with Debian's libdat2 on the path or loaded"
mv lib "moved here"
mkdir elsewhere
ln -s "../moved here/libdat.so.1" elsewhere
debian=$(gcc -print-file-name=libdat2.so.2)
cp "$debian" elsewhere
expect "1.2 no CSPs" ./loader local "moved here/libdat.so.1"
expect "$one" env LD_LIBRARY_PATH=elsewhere ./loader global "moved here/libone.so"
expect "$one" env LD_LIBRARY_PATH=elsewhere LD_PRELOAD="$debian" ./loader local "moved here/libone.so"

echo "Apart from its libdat2"
cp --remove-destination "moved here/libdat.so.1" elsewhere
complaint="dapple: \[$HOSTNAME\] libdat.so.1 needs Dapple's libdat2.so.2 in the same folder:"
refusal="0.0 DAT_PROVIDER_NOT_FOUND  (failed)"
expect "$complaint \"*/elsewhere/libdat2.so.2\" is not Dapple's$nl$refusal" \
    env LD_LIBRARY_PATH=elsewhere ./loader local "moved here/libone.so"
rm elsewhere/libdat2.so.2
expect "$complaint \"*/elsewhere/libdat2.so.2: *No such file or directory\"$nl$refusal" \
    env LD_LIBRARY_PATH=elsewhere ./loader local "moved here/libone.so"
