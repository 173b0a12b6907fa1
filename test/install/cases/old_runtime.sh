# shellcheck shell=bash
# The tarball works in programs that bring libstdc++ 9, on a host with no rdma-core.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"
runtime=$cache/libstdc++-9
install_conda_packages "$runtime" lib{stdcxx,gcc}-ng=9.5 ||
    skip "libstdc++ 9 comes from conda-forge, with micromamba"
work_on_overlays "$@"

unpack_tarball .
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
read -ra flags < <(pkg-config --cflags --libs dat2)
mkdir examples
for name in event_loop hello ping_pong rdma_write tagged; do
    cc "$prefix/share/doc/dapple/examples/$name.c" "${flags[@]}" -o "examples/$name"
done
cc -I "$prefix/include" "$CHECKOUT/test/portability/c_program.c" -o c_program
c++ -std=c++17 "$CHECKOUT/test/portability/cxx_program.cc" "${flags[@]}" -o cxx_program

rm /usr/lib/*/lib{ibverbs,rdmacm,ibumad,ibnetdisc,ibmad}.so*
"$prefix/bin/dapple" doctor | grep libibverbs

# This has glibc cancel a thread with the old unwinder.
export LD_LIBRARY_PATH=$runtime/lib
./c_program "$prefix/lib/libdat2.so.2"
loads ./cxx_program "$runtime/lib/libstdc++.so.6"
./cxx_program

export LD_PRELOAD=$runtime/lib/libstdc++.so.6
"$CHECKOUT/examples/examples_test.sh"
for ia in dapple-shm dapple-tcp; do check_dtest "$prefix/bin/dapple" run --adapter "$ia" --; done
