#!/usr/bin/env bash
# Prints what others wrote in a program, with their notices, as linker/src/pack/notices.rs reads it.
#
#   notices.sh beamc|beamc-runtime RUST_TRIPLE
set -euo pipefail
shopt -s nullglob nocaseglob
export LC_ALL=C

package=$1 triple=$2
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
toolchain=$(rustc --print sysroot)
zig=$toolchain/lib/zig
standard=$toolchain/share/doc/rust/licenses

# component NAME VERSION SPDX [PURL]
component() { printf '\035%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "${4:-pkg:generic/$1${2:+@$2}}"; }
notice() { printf '\036' && tr -d '\035\036'; }
files() { for file; do notice <"$file"; done; }
header() { sed '/^ *# *ifndef/Q' "$1" | notice; }
# version HEADER MACRO...: their values, joined with dots.
version() { for macro in "${@:2}"; do awk -v name="$macro" '$0 ~ "^# *define +" name " " { gsub(/# *define|"/, ""); print $2 }' "$1"; done | paste -sd.; }

# The C library that a crate holds a copy of. It runs in the crate's directory.
bundled_with() {
    case $1 in
    libmimalloc-sys) files mimalloc/LICENSE ;;
    libz-sys)
        component zlib "$(version src/zlib/zlib.h ZLIB_VERSION)" Zlib
        files src/zlib/LICENSE
        ;;
    zstd-sys)
        component zstd "$(version zstd/lib/zstd.h ZSTD_VERSION_{MAJOR,MINOR,RELEASE})" BSD-3-Clause
        files zstd/LICENSE
        ;;
    pcre2-sys)
        component pcre2 "$(version upstream/include/pcre2.h PCRE2_{MAJOR,MINOR})" "BSD-3-Clause AND BSD-2-Clause"
        header upstream/include/pcre2.h
        header upstream/deps/sljit/sljit_src/sljitLir.h
        ;;
    openssl-sys)
        # The crate's version ends in that of the source that it holds.
        component openssl "$(sed -n 's/^version = ".*+\(.*\)"/\1/p' "$root/toolchain/openssl/Cargo.lock")" Apache-2.0
        header "$toolchain/include/openssl/opensslv.h"
        files "$standard/Apache-2.0.txt"
        ;;
    esac
}

crates() {
    local name version license sources
    # A crate of the workspace is followed by its path.
    cargo tree --quiet --package "$package" --target "$triple" --edges normal,no-proc-macro \
        --prefix none --format '{p} {l}' | sed 's/ (\*)$//' | grep -v '^[^ ]* [^ ]* (/' | sort -u |
        while read -r name version license; do
            version=${version#v}
            component "$name" "$version" "${license//\// OR }" "pkg:cargo/$name@${version//+/%2B}"
            sources=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-$version"/Cargo.toml)
            cd "$(dirname "${sources[0]:?cargo has not unpacked $name}")"
            for file in licen[cs]e* copying* copyright* notice*; do [[ -d $file ]] || files "$file"; done
            bundled_with "$name"
        done
}

rust_library() {
    component rust-std "$(rustc --version | cut -d' ' -f2)" "(MIT OR Apache-2.0) AND Unicode-3.0"
    # The page has each text in an element of its own, so repeated ones can be told apart.
    printf '\036'
    sed -E -e 's/<\/?pre>/\x1e/g; s/<[^>]*>//g' \
        -e "s/&#34;/\"/g; s/&#39;/'/g; s/&#60;/</g; s/&#62;/>/g; s/&#38;/\&/g; s/[[:space:]]+$//" \
        "$toolchain/share/doc/rust/COPYRIGHT-library.html" | cat -s
    files "$standard/Unicode-3.0.txt"
}

llvm() {
    component "$1" "$2" "Apache-2.0 WITH LLVM-exception"
    files "$zig/libunwind/LICENSE.TXT"
}

if [[ $package == beamc ]]; then
    llvm llvm "$(llvm-config --version)"
else
    # Which version goes into an executable depends on the build.
    component erlang-otp "" Apache-2.0
    sed -n '/Copyright Ericsson/,/limitations under/s/^%% \?//p' "$OTP"/lib/kernel-*/src/kernel.erl | notice
    files "$standard/Apache-2.0.txt"
    if [[ $triple == *-musl* ]]; then
        component musl "$(version "$zig/libc/musl/src/internal/version.h" VERSION)" MIT
        files "$zig/libc/musl/COPYRIGHT"
    fi
    component zig "$(x86_64-conda-linux-gnu-zig version)" MIT
    sed 's/<year> <copyright holders>/Zig contributors/' "$standard/MIT.txt" | notice
    llvm libunwind "$(x86_64-conda-linux-gnu-zig clang -dumpversion)"
fi
crates
rust_library
