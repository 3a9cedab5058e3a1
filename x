#!/usr/bin/env bash
# The one entry point of a checkout: installs the toolchain, builds what is out of date, and runs a task.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: ./x TASK

  demo               Build the release in examples/ into one executable, and run it.
  test               Run the lints and every test.
  test NAME          Run the tests of executables whose names contain NAME (--help for options).
  lint               Run rustfmt, clippy, shellcheck, actionlint and Dialyzer.
  sanitize [NAME]    Run the tests of the unsafe core under AddressSanitizer.
  bench [NAME]...    Measure executables against the stock VM (--help for options).
  conformance DIR    Compare beamc with the stock VM on Common Test suites (--help for options).
  build [PART]...    Build beamc, or a runtime: x86_64-linux, aarch64-linux, armv7-linux,
                     each also with -glibc added. The default is beamc and x86_64-linux.
  dist               Make the tarball of a release, in target/dist.
  exec COMMAND...    Run a command here, with beamc and the toolchain on PATH.

Environment:
  BEAMC_PROFILE      The cargo profile: release, ci (the default of test) or quick, for working on beamc.
  BEAMC_TOOLCHAIN    Where the toolchain lives (default: ~/.cache/beamc-toolchain/env).
  BEAMC_OTP          27 or 29: use that OTP in place of the toolchain's 28. It is installed beside it.
  BEAMC_ARM          If set, test also runs a few programs on both ARM targets, under qemu.
  BEAMC_TARGET       aarch64-linux or armv7-linux: run all the tests' programs under qemu.
  BEAMC_NO_CROSS_CRYPTO  If set, as by test, OpenSSL is not built for ARM runtimes.
  BEAMC_NO_BUILD     If set, use beamc and the runtimes as they were last built.
EOF
}

root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
toolchain=$(realpath -m "${BEAMC_TOOLCHAIN:-${XDG_CACHE_HOME:-$HOME/.cache}/beamc-toolchain/env}")
task=${1:-}
profile=release
[[ $task != test ]] || profile=ci
profile=${BEAMC_PROFILE:-$profile}
target_dir=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
out=$target_dir/$profile

fail() {
    echo "x: $*" >&2
    exit 1
}

# provision FILE DIRECTORY SIZE: makes an environment match its file, of which it keeps a copy.
provision() (
    local wanted=$1 prefix=$2 installed=$2/beamc-environment.yml installer
    cmp -s "$wanted" "$installed" && return
    [[ $(uname -sm) == "Linux x86_64" ]] || fail "the toolchain runs on x86-64 Linux only"
    mkdir -p "$(dirname "$prefix")"
    exec 9>"$prefix.lock"
    flock 9
    cmp -s "$wanted" "$installed" && return

    installer=$(type -P micromamba || type -P mamba || type -P conda) ||
        fail "micromamba, mamba or conda must be on PATH to install the toolchain; see" \
            "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    echo "x: installing the toolchain in $prefix (about $3)" >&2
    local action=(env create)
    if [[ -d $prefix/conda-meta ]]; then
        action=(env update)
        [[ $installer != */micromamba ]] || action=(install)
    fi
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
        "$installer" "${action[@]}" --quiet --prefix "$prefix" --file "$wanted" >&2
    cp "$wanted" "$installed"
)

activate() {
    # shellcheck source=toolchain/activate.sh
    . "$root/toolchain/activate.sh"
    export PATH=$out:$PATH CARGO_TARGET_DIR=$target_dir
}

use_otp() {
    local wanted=$root/toolchain/otp$1.yml prefix=${toolchain%/*}/otp$1
    [[ -f $wanted ]] || fail "BEAMC_OTP must be 27, 28 or 29"
    provision "$wanted" "$prefix" "400 MB"
    export OTP=$prefix/lib/erlang PATH=$prefix/lib/erlang/bin:$PATH
}

in_root() (cd "$root" && "$@")

# One part at a time, so that the compiler's dependencies never turn on features in the runtime's.
build() {
    local part cargo=(in_root cargo build --profile "$profile")
    [[ -t 2 ]] || cargo+=(--quiet)
    (($#)) || set -- beamc x86_64-linux
    for part; do
        [[ $part == beamc ]] || "$root/toolchain/pack.sh" "$part" "$profile"
    done
    # Last, since a runtime's first build adds to the toolchain, which llvm-sys watches.
    [[ " $* " != *" beamc "* ]] || "${cargo[@]}" --package beamc
}

refresh() {
    [[ -n ${BEAMC_NO_BUILD:-} ]] || build "$@"
}

# tool PACKAGE PROGRAM ARGUMENT...: runs one of the workspace's own tools, in the caller's directory.
tool() {
    local package=$1 program=$2
    shift 2
    refresh beamc x86_64-linux ${BEAMC_TARGET:+"$BEAMC_TARGET"}
    in_root cargo build --quiet --package "$package"
    exec "$target_dir/debug/$program" "$@"
}

dialyze() {
    local plt=$target_dir/otp.plt sources
    mapfile -t sources < <(find cli runtime examples tests/conformance -name '*.erl' -not -name '*_SUITE.erl')
    [[ $plt -nt environment.yml ]] ||
        dialyzer --quiet -Wno_unknown --build_plt --output_plt "$plt" --apps erts kernel stdlib
    dialyzer --quiet --no_check_plt --plt "$plt" -Wno_unknown --src "${sources[@]}"
}

lint() {
    cargo fmt --all --check
    shellcheck x .ci/run tests/*.sh toolchain/cc toolchain/*.sh bench/chart bench/http/compare runtime/entry/*.sh examples/*/*.sh .github/action/*.sh
    actionlint .github/workflows/*.yml
    cargo clippy --quiet --workspace --all-targets -- -D warnings
    dialyze
}

# Sanitizers are unstable in rustc, though it ships their runtimes. Naming the target keeps the flag
# from build scripts and macros.
sanitize() {
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address cargo test --quiet --no-fail-fast --tests \
        --target x86_64-unknown-linux-gnu --target-dir "$target_dir/sanitize" \
        --package=beamc-{term,memory,sys,ets} -- "$@"
}

test_named() {
    local parts=(beamc x86_64-linux ${BEAMC_TARGET:+"$BEAMC_TARGET"})
    [[ $* != *nif* ]] || parts+=("${BEAMC_TARGET:-x86_64-linux}-glibc")
    [[ $* != *aarch64* ]] || parts+=(aarch64-linux)
    [[ $* != *armv7* ]] || parts+=(armv7-linux)
    unset BEAMC_ARM
    [[ $* != *aarch64* && $* != *armv7* ]] || export BEAMC_ARM=1
    refresh "${parts[@]}"
    exec cargo test --quiet --package beamc-tests --test executables -- --format pretty "$@"
}

test_all() {
    local failed='' parts=(beamc x86_64-linux x86_64-linux-glibc ${BEAMC_TARGET:+"$BEAMC_TARGET" "$BEAMC_TARGET-glibc"})
    if [[ -v BEAMC_ARM ]]; then
        parts+=(aarch64-linux)
        # Without its emulator, which conda-forge lacks, the tests of armv7 are ignored.
        ! type -P qemu-arm >/dev/null || parts+=(armv7-linux)
    fi
    # The lints take up the core that the builds often leave idle.
    lint &
    refresh "${parts[@]}"
    wait $! || failed=lints
    echo "x: built and linted after $SECONDS s" >&2
    cargo test --quiet --workspace --no-fail-fast || failed=${failed:+$failed and }tests
    echo "x: tested after $SECONDS s" >&2
    [[ -z $failed ]] || fail "$failed failed"
}

case $task in
demo | test | lint | sanitize | bench | conformance | build | dist | exec) shift ;;
help | -h | --help) usage && exit ;;
*) usage >&2 && exit 2 ;;
esac
provision "$root/environment.yml" "$toolchain" "4 GB"
activate
[[ ${BEAMC_OTP:-28} == 28 ]] || use_otp "$BEAMC_OTP"

case $task in
build) build "$@" ;;
lint) in_root lint ;;
sanitize) in_root sanitize "$@" ;;
bench) tool beamc-bench beamc-bench "$@" ;;
conformance) tool beamc-tests beamc-conformance "$@" ;;
exec)
    (($#)) || fail "exec needs a command"
    refresh
    exec "$@"
    ;;
demo)
    refresh
    "$root/examples/warehouse/build.sh" "$target_dir/demo"
    exec "$target_dir/demo/warehouse"
    ;;
dist)
    packs=({x86_64,aarch64,armv7}-linux{,-glibc})
    unset BEAMC_NO_CROSS_CRYPTO
    refresh beamc "${packs[@]}"
    "$root/toolchain/dist.sh" "$out" "$target_dir/dist" "${packs[@]}"
    ;;
test)
    cd "$root"
    export BEAMC_NO_CROSS_CRYPTO=1
    if (($#)); then test_named "$@"; else test_all; fi
    ;;
esac
