# shellcheck shell=bash
# What an installation holds. Source this at the root of the repository.

version=$(<VERSION)
libraries=(dapl/registry/libdat2.so.2 dapl/dat1/libdat.so.1 dapl/plugin/libdapple.so.2
    tool/run/libdapple-run.so)
targets=(//tool:dapple)
for file in "${libraries[@]}"; do targets+=("//${file%/*}:${file##*/}"); done

# fill TEMPLATE [NAME=VALUE...]: prints it with each @NAME@, and @VERSION@, replaced.
fill() {
    local text setting
    text=$(<"$1")
    for setting in "${@:2}" "VERSION=$version"; do
        text=${text//"@${setting%%=*}@"/"${setting#*=}"}
    done
    printf '%s\n' "$text"
}

# add_binary FILE FOLDER RUN_PATH: Bazel's run paths lead into its output tree, so they must go.
add_binary() {
    local copy=$2/${1##*/}
    install -D -m 755 "$1" "$copy"
    case $(readelf -d "$copy") in
        *'(RUNPATH)'*) patchelf --set-rpath "$3" "$copy" ;;
        *'(RPATH)'*) patchelf --force-rpath --set-rpath "$3" "$copy" ;;
    esac
}

# add_files FOLDER FILE...: each keeps its relative path.
add_files() {
    local file
    for file in "${@:2}"; do install -D -m 644 "$file" "$1/$file"; done
}

# make_tree FOLDER BAZEL...: builds Dapple and lays it out there. No file names the folder.
# shellcheck disable=SC2016  # $ORIGIN is for the dynamic loader
make_tree() {
    local tree=$1 bin file
    "${@:2}" build --show_result=0 "${targets[@]}"
    bin=$("${@:2}" info bazel-bin)

    add_binary "$bin/tool/dapple" "$tree/bin" '$ORIGIN/../lib'
    for file in "${libraries[@]}"; do add_binary "$bin/$file" "$tree/lib" '$ORIGIN'; done
    ln -s libdat2.so.2 "$tree/lib/libdat2.so"
    ln -s libdat.so.1 "$tree/lib/libdat.so"
    add_files "$tree" include/*/*.h

    mkdir -p "$tree/lib/pkgconfig" "$tree/lib/cmake/Dapple"
    fill packaging/library.pc.in NAME=dat2 API=2.0 >"$tree/lib/pkgconfig/dat2.pc"
    fill packaging/library.pc.in NAME=dat API=1.2 >"$tree/lib/pkgconfig/dat.pc"
    install -m 644 packaging/DappleConfig.cmake "$tree/lib/cmake/Dapple"
    fill packaging/DappleConfigVersion.cmake.in >"$tree/lib/cmake/Dapple/DappleConfigVersion.cmake"

    install -D -m 644 -t "$tree/share/bash-completion/completions" share/bash-completion/dapple
    for file in share/man/*.[1-9]; do
        install -D -m 644 -t "$tree/share/man/man${file##*.}" "$file"
    done
    add_files "$tree/share/doc/dapple" LICENSE README.md docs/*.md docs/charts/* \
        examples/*.[ch] examples/*/*.c examples/CMakeLists.txt
}
