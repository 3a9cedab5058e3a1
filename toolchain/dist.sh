#!/usr/bin/env bash
# Makes the tarball of a release from beamc and packs that are already built.
#
#   dist.sh PROFILE_DIRECTORY DESTINATION PACK...
set -euo pipefail

built=$1 destination=$2
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
cd "$here/.."
name=beamc-$("$built/beamc" --version | cut -d' ' -f2)-x86_64-linux
stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
top=$stage/$name
umask 022
mkdir -p "$destination" "$top"/{bin,lib/beamc} \
    "$top"/share/{doc/beamc,man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}

llvm-strip -o "$top/bin/beamc" "$built/beamc"
# The toolchain's C compiler has written its own directory there.
patchelf --remove-rpath "$top/bin/beamc"
foreign=$(patchelf --print-needed "$top/bin/beamc" | grep -vE '^(lib[cm]\.so\.6|ld-linux.*)$' || true)
[[ -z $foreign ]] || { echo "x: beamc needs more than the C library: $foreign" >&2 && exit 1; }
for pack in "${@:3}"; do
    cp -rL "$built/runtime/$pack" "$top/lib/beamc/$pack"
done

"$top/bin/beamc" completions bash >"$top/share/bash-completion/completions/beamc"
"$top/bin/beamc" completions zsh >"$top/share/zsh/site-functions/_beamc"
"$top/bin/beamc" completions fish >"$top/share/fish/vendor_completions.d/beamc.fish"
"$top/bin/beamc" manual "$top/share/man/man1"
cp -r README.md docs "$top/share/doc/beamc"
"$here/notices.sh" beamc x86_64-unknown-linux-gnu | tr '\035\036' '\n' >"$top/share/doc/beamc/NOTICES"

# The same files give the same bytes.
tar --create --directory "$stage" --sort=name --mtime="@${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}" \
    --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX "$name" | gzip --no-name >"$destination/$name.tar.gz"
(cd "$destination" && sha256sum "$name.tar.gz" >SHA256SUMS)
echo "$destination/$name.tar.gz"
