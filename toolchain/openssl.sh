#!/usr/bin/env bash
# Builds OpenSSL's libcrypto for a target, once, and prints the directory that holds libcrypto.a.
#
#   openssl.sh RUST_TRIPLE [--if-built]
#
# A build takes minutes. With --if-built, nothing is printed in place of starting one.
set -euo pipefail

triple=$1
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
toolchain=${LLVM_SYS_221_PREFIX:?must name the toolchain}

case $triple in
# On x86-64, musl and glibc agree on every type and constant that libcrypto uses.
x86_64-*) triple=x86_64-unknown-linux-musl platform=(linux-x86_64 enable-ec_nistp_64_gcc_128) ;;
aarch64-*) platform=(linux-aarch64 enable-ec_nistp_64_gcc_128) ;;
armv7-*) platform=(linux-armv4) ;;
*) echo "$0: there is no libcrypto for '$triple'" >&2 && exit 2 ;;
esac

options=(
    "${platform[@]}" --openssldir=/etc/ssl
    # Nothing is loaded at run time: no provider, engine or configuration file.
    no-shared no-module no-dso no-engine no-autoload-config no-atexit
    # What the crypto module cannot reach.
    no-apps no-docs no-tests no-deprecated no-err no-filenames no-async no-thread-pool no-sock
    no-ui-console no-secure-memory no-cmp no-cms no-comp no-ct no-http no-ocsp no-rfc3779 no-srp no-ts
    no-argon2 no-aria no-camellia no-cast no-idea no-mdc2 no-ocb no-scrypt no-seed no-siphash no-siv
    no-sm2 no-whirlpool no-multiblock
)
flags="-O2 -fPIE -ffunction-sections -fdata-sections -w"

recipe=$(echo "${options[@]}" "$flags" "$(grep -A1 '"openssl-src"$' "$here/openssl/Cargo.lock")" | cksum)
directory=$toolchain/openssl/$triple-${recipe%% *}
if [[ ! -d $directory ]]; then
    [[ ${2:-} != --if-built ]] || exit 0
    mkdir -p "$toolchain/openssl"
    exec 9>"$directory.lock"
    flock 9
fi
if [[ ! -d $directory ]]; then
    echo "x: building OpenSSL for $triple, once" >&2
    work=$(mktemp -d "$directory.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cargo vendor --quiet --locked --respect-source-config --manifest-path "$here/openssl/Cargo.toml" \
        "$work/vendor" >/dev/null
    cd "$work/vendor/openssl-src/openssl"
    # The compiler's name and the date are recorded in the library, so neither may vary.
    mkdir "$work/bin" "$work/result"
    ln -s "$here/cc" "$work/bin/beamc-cc"
    export PATH=$work/bin:$PATH SOURCE_DATE_EPOCH=0
    {
        CC="beamc-cc --target=$triple" CFLAGS=$flags AR=llvm-ar RANLIB=llvm-ranlib \
            perl Configure "${options[@]}" &&
            make -j"$(nproc)" build_generated &&
            make -j"$(nproc)" libcrypto.a
    } >"$work/log" 2>&1 || { tail -n 30 "$work/log" >&2 && exit 1; }
    cp libcrypto.a LICENSE.txt VERSION.dat "$work/result"
    mv "$work/result" "$directory"
fi
echo "$directory"
