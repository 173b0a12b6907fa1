# shellcheck shell=bash
# The tarball asks for no symbol that glibc 2.17 lacks, and works under that release's loader.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"
can_have "$old_glibc_toolchain" || skip "glibc 2.17 comes from conda-forge, with micromamba"

unpack_tarball .
"$CHECKOUT/test/portability/needs_only_libc" --glibc 2.17 "$prefix"/{bin/*,lib/*.so*}
fails_with GLIBC_2.17 "$CHECKOUT/test/portability/needs_only_libc" --glibc 2.16 "$prefix"/lib/*.so*

"$CHECKOUT/scripts/bazel-for" glibc-2.17 build //test/api:api_test //test/portability:{c,cxx}_program
bin=$("$CHECKOUT/scripts/bazel-for" glibc-2.17 info bazel-bin)
install -t . "$bin"/test/{api/{api_test,peer_roles},portability/c*_program}

# The programs start others, so the loader's name goes into each.
glibc=$old_glibc_toolchain/$(uname -m)-conda-linux-gnu/sysroot/lib64
for program in api_test peer_roles c_program cxx_program "$prefix/bin/dapple"; do
    patchelf --set-interpreter "$glibc/ld-2.17.so" "$program"
done
for program in api_test peer_roles cxx_program; do patchelf --remove-rpath "$program"; done

# The command gets glibc and nothing else.
on_glibc() { LD_LIBRARY_PATH=$glibc "$@"; }
[[ $(LD_TRACE_LOADED_OBJECTS=1 on_glibc "$prefix/bin/dapple") == *"$glibc/libc.so.6"* ]]
on_glibc "$prefix/bin/dapple" info | grep dapple-shm
on_glibc "$prefix/bin/dapple" doctor | grep -c 'read checked data' | grep -x 3

# The tests' own C++ runtime, and the unwinder that glibc loads to cancel a thread.
as_test() { LD_LIBRARY_PATH=$prefix/lib:$glibc:$old_glibc_toolchain/lib "$@"; }
as_test ./c_program libdat2.so.2
as_test ./cxx_program
as_test "$prefix/bin/dapple" run --adapter dapple-tcp --hooks trace -- ./cxx_program 2>calls
grep dat_ia_open calls
DAT_TEST_IA=dapple-tcp as_test ./api_test
# With Enterprise Linux 7's kernel too.
"$CHECKOUT/bazel-bin/test/portability/old_kernel" \
    env LD_LIBRARY_PATH="$prefix/lib:$glibc:$old_glibc_toolchain/lib" ./api_test
