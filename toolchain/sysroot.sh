#!/usr/bin/env bash
# Builds what conda-forge lacks for a target, once, and prints the directory of its C library.
#
#   sysroot.sh RUST_TRIPLE
#
# For musl that is the C library and Rust's standard library, which goes where rustc looks for it.
# For glibc it is the start files and stubs that name the symbols of the real libraries, and on armv7
# Rust's library too.
set -euo pipefail

triple=$1
toolchain=$(rustc --print sysroot)
home=$toolchain/lib/rustlib/$triple
zig=x86_64-conda-linux-gnu-zig
export ZIG_GLOBAL_CACHE_DIR=$toolchain/var/cache/zig ZIG_LOCAL_CACHE_DIR=$toolchain/var/cache/zig

# zig builds a C library when it links a program, and names the files in the linker's command.
build_libc() {
    local target file
    case $triple in
    armv7-*-musl*) target=(-target arm-linux-musleabihf -mcpu=generic+v7a+vfp3d16-neon-d32) ;;
    armv7-*) target=(-target arm-linux-gnueabihf.2.34 -mcpu=generic+v7a+vfp3d16-neon-d32) ;;
    *-musl) target=(-target "${triple/-unknown/}") ;;
    *-gnu) target=(-target "${triple/-unknown/}.2.34") ;;
    esac
    echo 'int main(void) { return 0; }' >main.c
    ZIG_VERBOSE_LINK=1 "$zig" cc -O2 -s -fno-PIE "${target[@]}" main.c -lunwind -o main 2>log ||
        { cat log >&2 && exit 1; }
    for file in $(tail -n 1 log); do
        case ${file##*/} in
        *crt1.o) cp "$file" "$1/crt1.o" ;;
        libc.a | libzigc.a | libunwind.a | libc_nonshared.a | lib[cm].so.6) cp "$file" "$1" ;;
        libld*.so.*) cp "$file" "$1/ld.so" ;;
        # On ARM, for PCRE2's JIT and for thread-locals. Rust has the other helpers, and musl a better libm.
        libcompiler_rt.a) llvm-objcopy -G __clear_cache -G __aeabi_read_tp "$file" "$1/libhelpers.a" ;;
        esac
    done
}

build_std() {
    cargo init --quiet --lib --name empty --vcs none
    # Bitcode lets link-time optimisation reach into it, as with the libraries that Rust ships. As in
    # release-runtime.toml, unwind tables are debug information, so a panic can print no backtrace.
    local flags=(-Cembed-bitcode=yes -Cforce-unwind-tables=no -Cdebuginfo=line-directives-only
        "--remap-path-prefix=$toolchain/lib/rustlib/src/=")
    RUSTC_BOOTSTRAP=1 CARGO_PROFILE_RELEASE_PANIC=abort CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        cargo build --quiet --release --target-dir target --target "$triple" -Zbuild-std=std,panic_abort -Zbuild-std-features=
    rm target/"$triple"/release/deps/libempty-*
    cp target/"$triple"/release/deps/*.rlib "$1"
}

# provide DIRECTORY FUNCTION VERSION: fills the directory, unless this function and version already have.
provide() {
    local recipe
    recipe=$(declare -f "$2" && echo "$3")
    [[ -f $1/recipe && $(<"$1/recipe") == "$recipe" ]] && return
    echo "x: running ${2//_/ } for $triple, once" >&2
    rm -rf "$1" "$home/scratch"
    mkdir -p "$1" "$home/scratch"
    (cd "$home/scratch" && "$2" "$1")
    rm -r "$home/scratch"
    echo "$recipe" >"$1/recipe"
}

mkdir -p "$home"
# Without truncating: any newer file in the toolchain makes cargo build llvm-sys, and so beamc, again.
exec 9>>"$home/lock"
flock 9
provide "$home/libc" build_libc "$("$zig" version)"
[[ $triple == *-gnu ]] || provide "$home/lib" build_std "$(rustc --version)"
echo "$home/libc"
