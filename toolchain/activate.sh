# shellcheck shell=bash
# Sourced with $root and $toolchain set: makes cargo use the toolchain, and nothing of the system's.
# shellcheck disable=SC2154

export PATH=$toolchain/bin:$PATH OTP=$toolchain/lib/erlang
export LLVM_SYS_221_PREFIX=$toolchain AR=llvm-ar PCRE2_SYS_STATIC=1
# Only OpenSSL's headers: libcrypto is a file of its own in each pack.
export OPENSSL_DIR=$toolchain OPENSSL_LIBS=
# This checkout's packs are put beside beamc, so linker/build.rs need not embed any.
export BEAMC_CHECKOUT=$root

# For this machine's glibc: beamc itself, the tests, and the runtime that shares crates with them.
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=x86_64-conda-linux-gnu-cc
export CC_x86_64_unknown_linux_gnu=x86_64-conda-linux-gnu-cc
export CXX_x86_64_unknown_linux_gnu=x86_64-conda-linux-gnu-c++

for cross in {x86_64,aarch64}_unknown_linux_musl armv7_unknown_linux_{musl,gnu}eabihf aarch64_unknown_linux_gnu; do
    # -fPIE makes mimalloc's thread-locals direct. pcre2-sys would leave out the JIT on ARM with musl.
    # mimalloc's fork handlers would allocate before the runtime has set its first arena up.
    # Unwind tables are written as debug information, which strip removes.
    export "CC_$cross=$root/toolchain/cc" "CFLAGS_$cross=-fPIE -DSUPPORT_JIT=1 -DMI_NO_PTHREAD_ATFORK=1 \
        -fno-asynchronous-unwind-tables -fno-unwind-tables -fforce-dwarf-frame"
done
# Times and file offsets of 64 bits.
export CARGO_TARGET_ARMV7_UNKNOWN_LINUX_MUSLEABIHF_RUSTFLAGS=--cfg=libc_unstable_musl_v1_2
export CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_RUSTFLAGS='--cfg=libc_unstable_gnu_time_bits="64"'
