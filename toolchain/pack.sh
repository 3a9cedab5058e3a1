#!/usr/bin/env bash
# Builds a runtime and puts it, with its C library, where beamc looks: in runtime/PACK of the profile's directory.
#
#   pack.sh PACK PROFILE
set -euo pipefail

name=$1 profile=$2
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
toolchain=${LLVM_SYS_221_PREFIX:?must name the toolchain}
# shellcheck source=toolchain/activate.sh
. "$root/toolchain/activate.sh"
cd "$root"

case $name in
x86_64-linux | aarch64-linux) triple=${name%-linux}-unknown-linux-musl ;;
armv7-linux) triple=armv7-unknown-linux-musleabihf ;;
armv7-linux-glibc) triple=armv7-unknown-linux-gnueabihf ;;
x86_64-linux-glibc | aarch64-linux-glibc) triple=${name%-linux-glibc}-unknown-linux-gnu ;;
*) echo "x: there is nothing called '$name' to build; see ./x help" >&2 && exit 2 ;;
esac
libc=$(toolchain/sysroot.sh "$triple")
# OpenSSL takes minutes to build, so BEAMC_NO_CROSS_CRYPTO leaves it out of the packs for other CPUs.
if [[ $triple != x86_64-* && -n ${BEAMC_NO_CROSS_CRYPTO:-} ]]; then
    openssl=$(toolchain/openssl.sh "$triple" --if-built)
else
    openssl=$(toolchain/openssl.sh "$triple")
fi

cargo=(cargo build --profile "$profile" --package beamc-runtime)
[[ -t 2 ]] || cargo+=(--quiet)
if [[ $triple == x86_64-*-gnu ]]; then
    # Without --target, the crates that beamc also uses are built once.
    "${cargo[@]}"
    archive=$CARGO_TARGET_DIR/$profile/libbeamc_runtime.a
else
    # cargo does not notice that sysroot.sh has built Rust's library again, and would link stale crates.
    built=$CARGO_TARGET_DIR/$triple/$profile
    if [[ ${libc%/*}/lib/recipe -nt $built/.started ]]; then
        rm -rf "$built" && mkdir -p "$built" && touch "$built/.started"
    fi
    [[ $profile != release ]] || cargo+=(--config toolchain/release-runtime.toml)
    "${cargo[@]}" --target "$triple"
    archive=$built/libbeamc_runtime.a
fi

# A new version goes into a directory of its own and a symbolic link is then moved, so running builds are not disturbed.
mkdir -p "$CARGO_TARGET_DIR/$profile/runtime"
cd "$CARGO_TARGET_DIR/$profile/runtime"
exec 9>".$name.lock"
flock 9
notices=.$name-notices
if [[ ! $notices -nt $root/Cargo.lock || ! $notices -nt $root/toolchain/notices.sh ]]; then
    (cd "$root" && toolchain/notices.sh beamc-runtime "$triple") >"$notices.new"
    mv "$notices.new" "$notices"
fi
version=.$name.$(stat -c '%i %s %y' "$archive" "$notices" "$libc/recipe" ${openssl:+"$openssl"} "$root"/toolchain/*.sh | cksum | cut -d' ' -f1)
[[ $(readlink "$name") != "$version" ]] || exit 0

rm -rf "$version"
mkdir "$version"
cp "$libc"/*.* "$version"
cp "$notices" "$version/notices.txt"
# Without debug information and bitcode, links take half the time. Debuggers and profilers need the unwind tables.
llvm-objcopy --strip-debug --regex --keep-section '(\.rela?)?\.debug_frame' -R .llvmbc -R .llvmcmd "$archive" "$version/runtime.a"
"$root/runtime/entry/boot-order.sh" resolve "$version"/*.a >"$version/boot-order.txt"
[[ -z $openssl ]] || cp "$openssl/libcrypto.a" "$version"

[[ ! -d $name ]] || touch "$name"
ln -sfn "$version" "$version.link"
mv -T "$version.link" "$name"
# A version that was replaced a while ago has no build left that reads it.
find . -maxdepth 1 -type d -name ".$name.*" -mmin +10 -exec rm -r {} +
