# shellcheck shell=bash
# Another Bazel workspace depends on Dapple by a git URL, whatever its own compiler options.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"

mkdir user
use_private_bazel "$PWD/user"
cd user || exit

commit=$(git ls-remote "$URL" HEAD | cut -f 1)
code_after "In \`WORKSPACE\`" | sed "s|\"URL\"|\"$URL\"|; s|\"COMMIT\"|\"$commit\"|" >WORKSPACE
code_after "in \`BUILD\`" >BUILD
cat >>BUILD <<'END'
cc_binary(name = "dat1", srcs = ["dat1.c"], deps = ["@dapple//:dat"])
END
cp "$CHECKOUT"/{examples/{ping_pong.c,pair.h},test/install/dat1.c} .

"$CHECKOUT/tools/bazel" build --spawn_strategy=processwrapper-sandbox --cxxopt=-std=c++11 \
    --cxxopt=-fno-exceptions --copt=-Werror //:ping_pong //:dat1
check_ping_pong bazel-bin/ping_pong bazel-bin/external/dapple/libdat2.so.2
loads bazel-bin/dat1 bazel-bin/external/dapple/libdat.so.1
bazel-bin/dat1
