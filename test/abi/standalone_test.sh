#!/bin/bash
# Each public header compiles without warnings as strict C and C++: alone, and ahead of the rest.
# Run from the root of the repository.
set -euo pipefail

# -I, since the compiler would hide warnings in a directory given with -isystem.
compile() {
    gcc -x "${standard%%[0-9]*}" -std="$standard" -pedantic -Wall -Wextra -Wundef -Werror \
        -I include -fsyntax-only "$@" || {
        echo "FAILED as $standard: $what" >&2
        exit 1
    }
}

# check FOLDER USAGE STANDARD...
check() {
    local headers usage=test/abi/$2
    mapfile -t headers < <(cd include && ls "$1"/*.h)
    for standard in "${@:3}"; do
        for header in "${headers[@]}"; do
            what="$header alone"
            printf '#include <%s>\n' "$header" | compile -
            what="$header first"
            printf '#include <%s>\n' "$header" "${headers[@]}" | compile -
        done
        what=$usage
        compile "$usage"
        compile -DDAT_THREADSAFE=DAT_TRUE -DEXPECT_THREADSAFE "$usage"
    done
}

check dat2 usage.c c99 c++98 c++20
check dat dat1_usage.c c89 c99 c++98 c++20
