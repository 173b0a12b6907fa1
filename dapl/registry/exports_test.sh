#!/bin/bash
# usage: exports_test.sh LIBDAT2 LIBDAPPLE HEADER...
# Each library exports its public symbols, and nothing else.
set -euo pipefail
libdat2=$1 libdapple=$2
shift 2

exports() { nm -D --defined-only "$1" | awk '$2 != "A" { print $3 }' | sort; }

declared=$(sed -n 's/^DAT_RETURN \(dat_[a-z_]*\)(.*/\1/p' "$@")
[[ $(wc -l <<<"$declared") == 83 ]]
tagged=$(sed -n 's/^DAT_RETURN \(dapple_tag_[a-z_]*\)(.*/\1@@DAPPLE_TAGGED_1/p' "$@")
diff <({ printf '%s\n' "$declared" dats_get_ia_handle | sed 's/$/@@DAT_2.0/' && echo "$tagged"; } | sort) \
    <(exports "$libdat2" | grep -v '^dapple_dat1_.*@@DAPPLE_PRIVATE$')
diff <(printf '%s\n' dat_provider_fini dat_provider_init) <(exports "$libdapple")

for library in "$libdat2" "$libdapple"; do
    dynamic=$(readelf -d "$library")
    [[ $dynamic == *"soname: [${library##*/}]"* && $dynamic == *NODELETE* ]]
done
