# shellcheck shell=bash disable=SC2034  # the lists are for the scripts that source this file
# Every package that the scripts need, and the installers. Lists are of Debian 12 unless they say.

build_packages=(bazel-bootstrap g++ libboost-dev libibverbs-dev librdmacm-dev ibverbs-providers
    libcli11-dev libibumad-dev libibmad-dev libibnetdisc-dev patchelf)
# For scripts/package.
packer_packages=(rpm)
# From conda-forge: a compiler for Enterprise Linux 7's C library.
conda_system=linux-$(uname -m | sed s/x86_64/64/)
old_glibc_conda_packages=("gxx_impl_$conda_system=14" "sysroot_$conda_system=2.17")
aarch64_packages=(g++-aarch64-linux-gnu qemu-user)
# Debian's DAPL is the reference for the ABI, and supplies the programs that are run on Dapple.
test_packages=(doctest-dev libdapl-dev dapl2-utils python3 iproute2 tshark)
# The model checker.
test_packages+=(spin)
# For finding lost memory in the libraries as they are installed.
test_packages+=(valgrind)
# For checking the manual pages.
test_packages+=(groff-base)
# For installing Dapple in each way, and building against it.
test_packages+=("${packer_packages[@]}" git pkgconf cmake make)
# For simulated fabrics. Debian starts OpenSM as it installs it, and on a host with InfiniBand that
# would be a second manager for a real subnet. There it is left out, and its tests are skipped.
test_packages+=(ibsim-utils infiniband-diags)
grep -qsx InfiniBand /sys/class/infiniband/*/ports/*/link_layer || test_packages+=(opensm)
# libelf1 and make are for building the siw module.
guest_packages=(qemu-system-x86 busybox-static cpio kmod xz-utils zstd make libelf1)
# The peers that scripts/compare measures against.
compare_packages=(python3 libdapl2 ucx-utils libfabric-bin valgrind)
# Newer releases of two of them, from conda-forge.
compare_conda_packages=(ucx libfabric)
# This clang-tidy skips system headers, which makes it several times faster than Debian's default.
lint_packages=(git clang-format-14 clang-22 clang-tidy-22 shellcheck mypy pyflakes3)
fuzz_packages=(clang-14 libclang-rt-14-dev)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dapple
old_glibc_toolchain=$cache/gcc-14-glibc-2.17

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "Not root, and there is no sudo. As root, run: $*" >&2
        return 1
    fi
}

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
    local package status missing=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so nothing is installed. Needed are the equivalents of: $*" >&2
        return 0
    fi
    for package; do
        status=$(dpkg-query -W -f '<${db:Status-Status}>' "$package" 2>/dev/null) || :
        [[ $status == *'<installed>'* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing missing packages: ${missing[*]}" >&2
    as_root apt-get -qq update >&2 &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
            install --no-install-recommends "${missing[@]}" >/dev/null
}

# can_have FOLDER: it has been installed from conda-forge, or could be.
can_have() { [[ -e $1 ]] || command -v micromamba >/dev/null; }

# install_conda_packages FOLDER PACKAGE...: installs the newest from conda-forge, unless the folder
# exists. A failure leaves no folder.
install_conda_packages() {
    local folder=$1
    shift
    [[ ! -e $folder ]] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "There is no micromamba, so these are not installed from conda-forge: $*" >&2
        return 1
    fi
    echo "Installing from conda-forge into $folder: $*" >&2
    micromamba create --yes --quiet --prefix "$folder" --override-channels -c conda-forge \
        "$@" >&2 && return 0
    rm -rf -- "$folder"
    return 1
}
