#!/bin/bash
# tools/bazel runs the first Bazel that can build Dapple, or says which is needed.
set -euxo pipefail
wrapper=$PWD/tools/bazel
cd "$TEST_TMPDIR"

mkdir system
for program in dirname realpath; do ln -s "$(command -v "$program")" system; done

# fake FILE VERSION: a Bazel that prints its version and arguments.
fake() { install -D /dev/stdin "$1" <<<"#!/bin/bash"$'\n'"echo bazel $2 \"\$@\""; }

# choose FOLDER...: builds with only those on the path.
choose() {
    local folder path=$PWD/system
    for folder; do path+=:$PWD/$folder; done
    env -i PATH="$path" "$wrapper" build 'a b' 2>&1
}

fake new/bazel 9.0.0
fake seven/bazel 7.7.1
fake launcher/bazelisk 7.7.1
fake debian/bazel never
fake debian/bazel-4.2.3 unknown

[[ $(choose debian seven) == 'bazel unknown build a b' ]]
[[ $(choose new seven debian) == 'bazel 7.7.1 --bazelrc='*'/bazel/7.bazelrc build a b' ]]
[[ $(choose new launcher) == 'bazel 7.7.1 '* ]]

output=$(choose new) && exit 1
[[ $output == "Dapple needs a Bazel from 4 to 7, and $PWD/new/bazel is Bazel 9. Install "*bazel=7.* ]]
output=$(choose) && exit 1
[[ $output == 'Dapple needs a Bazel from 4 to 7. Install '* ]]
