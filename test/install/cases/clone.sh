# shellcheck shell=bash
# A fresh clone installs, and the installation needs neither the clone nor its first place.
# shellcheck source=test/install/checks.sh
source "$CHECKOUT/test/install/checks.sh"

git clone -q "$URL" clone
use_private_bazel "$PWD/clone"
(umask 077 && clone/scripts/install --prefix "first place")
[[ -z $(git -C clone status --porcelain) ]]
[[ -z $(find "first place" ! -type l ! -perm -o=r) ]]

# Installing again must not disturb a program that is running.
coproc running { exec "first place/bin/dapple" run -- env LD_PRELOAD=libdat2.so.2 cat; }
echo before >&"${running[1]}"
read -r _ <&"${running[0]}"
ln "first place/lib/libdat2.so.2" old-library
echo mine >"first place/lib/not-dapples"
clone/scripts/install --prefix="first place"
[[ ! old-library -ef "first place/lib/libdat2.so.2" ]]
echo after >&"${running[1]}"
read -r _ <&"${running[0]}"
# shellcheck disable=SC2154  # coproc sets it
kill "$running_PID"
rm "first place/lib/not-dapples"
[[ $(ls -A "first place") == $'bin\ninclude\nlib\nshare' ]]

touch a-file
fails_with usage: clone/scripts/install
fails_with usage: clone/scripts/install --prefix ''
fails_with 'cannot be made' clone/scripts/install --prefix a-file/below
fails_with 'cannot search' clone/scripts/install --prefix a:b
fails_with 'source tree' clone/scripts/install --prefix clone

(cd clone && tools/bazel clean --expunge)
trap - EXIT
rm -rf clone
mv "first place" "second place"
check_tree "$PWD/second place"
